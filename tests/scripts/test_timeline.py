import pytest

from tests.scripts.owner import LAMP, PLUG, publish, sequence

pytestmark = pytest.mark.anyio


async def test_the_timeline_tells_a_scripts_life_by_its_name(owner):
    await owner.approve(sequence(LAMP, publish("hello")), name="night")
    await owner.run(name="night")
    owner.save(sequence(PLUG), "night")
    await owner.run(name="night")
    await owner.admin.delete("/v1/scripts/night/approval")
    moments = (await owner.admin.get("/v1/timeline")).json()["moments"]
    assert sorted(each["text"] for each in moments if each["kind"] != "gap") == [
        "The approval of the script night was revoked.",
        "The script night asked to publish a message to the topic “out” (MQTT messages, "
        "secret payload, QoS 0, retain off), on behalf of api:admin.",
        "The script night asked to switch Lamp on, on behalf of api:admin.",
        "The script night changed, so its approval was paused.",
        "The script night was approved for api:admin.",
        "api:admin asked to run the script night.",
        "api:admin asked to run the script night.",
    ]
