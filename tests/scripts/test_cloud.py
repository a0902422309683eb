"""A Cloud runs an approved script by name, through its extension."""

import anyio
import pytest

from onceward import Stage
from onceward_conformance import Broker
from tests.cloudlink.schemas import checked_cloud
from tests.scripts.owner import CODE, CODES, EXAMPLE, configure, opened

pytestmark = pytest.mark.anyio


async def test_a_cloud_user_who_is_a_caller_runs_a_script_once(tmp_path, home):
    async with Broker() as broker, checked_cloud(broker.url) as cloud:
        gateway = cloud.enrol()
        table = gateway.table(tmp_path, offer_capabilities=["script.run.v1"])
        async with opened(configure(tmp_path, home.adapter_table(tmp_path), table)) as owner:
            await owner.approve(EXAMPLE, CODES, callers=["cloud:cleaner"])
            with anyio.fail_after(60):
                await gateway.ready("scripts/it")
                stranger = gateway.action("script.run.v1", "scripts/it", {}, subject="stranger")
                assert (await gateway.run(stranger)).failure_code == "CAPABILITY_DENIED"
                offer = gateway.action("script.run.v1", "scripts/it", {}, subject="cleaner")
                gateway.send(offer)
                assert (await gateway.run(offer)).stage is Stage.PROVIDER_ACCEPTED
            (step,) = await owner.host.history.receipts(caller="script:it")
    assert step.on_behalf_of == "cloud:cleaner"
    assert (len(home.calls), home.lock.codes) == (1, {3: CODE})
