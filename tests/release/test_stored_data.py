import json
import shutil
from contextlib import closing, suppress
from datetime import UTC, datetime

import apsw
import pytest

from onceward.offline.export import export_sealed
from onceward.offline.verify import verify
from onceward.store.keys import Keys
from tests.core.rig import HOUR_MS, START_MS
from tests.release.write_data_folder import FOLDERS, JOB, PHOTO, answers, household
from tests.support.waiting import until

pytestmark = pytest.mark.anyio

FORMATS = sorted(FOLDERS.iterdir())
# The resident is still at home, so these go on with the clock.
ONGOING = {"last_visit_at", "last_seen_at", "duration_seconds"}


def lost(old, new, path=""):
    """What of `old` is not in `new`, which may have more fields and more items."""
    if isinstance(old, dict) and isinstance(new, dict):
        kept = old.keys() - ONGOING
        return [each for key in kept for each in lost(old[key], new.get(key), f"{path}.{key}")]
    if isinstance(old, list) and isinstance(new, list):
        return [(path, item) for item in old if all(lost(item, other) for other in new)]
    return [] if old == new else [(path, old, new)]


def versions(folder):
    with closing(apsw.Connection(str(folder / "data/onceward.db"))) as database:
        return dict(database.execute("SELECT owner, version FROM versions"))


@pytest.mark.parametrize("stored", FORMATS, ids=lambda path: path.name)
async def test_a_released_data_folder_opens_whole(stored, tmp_path):
    expected = json.loads((stored / "expected.json").read_text())
    handed_out = expected["handed_out"]
    shutil.copytree(stored / "data", tmp_path / "data")
    before = versions(tmp_path)
    async with household(tmp_path, START_MS + 60_000, {8: handed_out["code"]}) as site:

        async def lock_is_read():
            passes = (await site.admin.get("/v1/passes")).json()
            return not lost(expected["answers"]["/v1/passes"], passes)

        with suppress(TimeoutError):  # The next line says what differs.
            await until(lock_is_read)
        assert lost(expected["answers"], await answers(site)) == []
        assert (await site.admin.get("/identity/people/1/photo")).content == PHOTO
        await until(lambda: any(handed_out["offer"].encode() in each for each in site.wire))

        repeats = [("/v1/jobs", JOB), ("/v1/scripts/lamp/runs", {"run_id": "old-run"})]
        for path, body in repeats:
            assert (await site.admin.post(path, json=body)).json()["stage"] == "provider-accepted"
        spent = await site.admin.post("/v1/jobs", json=JOB | {"job_id": "new"})
        assert (spent.json()["failure_code"], site.home.count("light.turn_on")) == (
            "GRANT_USED_UP",
            0,
        )

        press = {"secret": handed_out["link"].partition("#")[2], "press_id": "new-press"}
        for client, path, body in (
            (site.admin, "/v1/scripts/lamp/runs", {"run_id": "new-run"}),
            (site.anonymous, "/guest/presses", press | {"switch": 0, "on": True}),
            (site.connect(handed_out["token"]), "/v1/jobs", JOB | {"target": "home/fan.fan"}),
        ):
            assert (await client.post(path, json=body)).json()["stage"] == "provider-accepted"
    export_sealed(tmp_path / "data", tmp_path / "audit.jsonl", START_MS + HOUR_MS)
    assert verify(tmp_path / "audit.jsonl", Keys(stored / "data").public_key).entries > 20
    if stored == FORMATS[-1]:
        assert versions(tmp_path) == before, "a new format needs a folder of its own"


async def test_a_stored_pass_can_still_be_extended_and_its_code_is_cleared(tmp_path):
    code = json.loads((FORMATS[0] / "expected.json").read_text())["handed_out"]["code"]
    shutil.copytree(FORMATS[0] / "data", tmp_path / "data")
    async with household(tmp_path, START_MS + 60_000, {8: code}) as site:
        passes = (await site.admin.get("/v1/passes")).json()["passes"]
        (held,) = [each for each in passes if any(c["state"] == "set" for c in each["codes"])]
        later = datetime.fromtimestamp((held["ends_at_ms"] + HOUR_MS) // 1000, UTC).isoformat()
        path = f"/v1/passes/{held['id']}"
        assert (await site.admin.post(f"{path}/extension", json={"ends_at": later})).is_success
        await site.admin.post(f"{path}/revocation", json={})
        await until(lambda: site.home.lock.codes == {})
