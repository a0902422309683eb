"""Old jobs and old lines of the record are pruned, and no job id is ever free again."""

import pytest

from tests.cloud.rig import ACCEPTED, founded, new_database
from tests.support.waiting import until

pytestmark = pytest.mark.anyio


@pytest.mark.parametrize("kind", ["sqlite", pytest.param("postgresql", marks=pytest.mark.interop)])
async def test_a_pruned_jobs_id_never_runs_again_even_at_a_new_gateway(tmp_path, kind):
    options = ("--database", new_database()) if kind == "postgresql" else ()

    async def is_pruned():
        return await site.kinds() == ["gateway.invited", "gateway.joined", *["job.offered"] * 2]

    async with founded(tmp_path, *options, keep_jobs=2) as site:
        async with site.worker():
            home = await site.enrol()
            async with site.online(home):
                assert [await site.outcome(job_id) for job_id in "abcd"] == [ACCEPTED] * 4
        async with site.worker():
            await until(is_pruned)
            assert [job.job_id for job in await site.cloud.jobs("flat")] == ["d", "c"]
            invited = await site.cloud.invite("flat", replace=True)
            await home.join(invited.invitation, "--control", "--replace")
            async with site.online(home):
                assert await site.outcome("a") == (410, "JOB_PRUNED")
                assert (await site.api.get("/v1/gateways/flat/jobs/b")).status_code == 410
                assert await site.outcome("c") == ACCEPTED
        assert home.devices.count() == 4
