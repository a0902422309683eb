import pytest

from onceward_adapters.mqtt import BrokerSettings, connect
from onceward_conformance import Broker
from tests.identity.house import PHONE, START, TAG, WEATHER, WORK_PHONE, broker_table, face
from tests.support.waiting import until

pytestmark = pytest.mark.anyio


async def test_presence_has_the_fields_that_clients_read(house):
    person = await house.add("Zoë", PHONE)
    await house.track(PHONE, area_id="kitchen")

    async def has_room():
        return (await house.person(person, "/presence"))["room"]

    await until(has_room)
    assert await house.get("/presence") == {
        "generated_at": START,
        "ha_unreachable": False,
        "people": [
            {
                "id": person,
                "name": "Zoë",
                "nickname": None,
                "speak_name": "Zoë",
                "home": True,
                "room": "kitchen",
                "source": "device",
                "has_device": True,
                "has_photo": False,
                "chore_exempt": False,
                "chore_reminder_style": None,
                "chore_assignments": [],
            }
        ],
    }
    await house.track(PHONE, "not_home", area_id="kitchen")
    assert await has_room() is None
    await house.track(PHONE, area_id="kitchen")
    await house.reload('area_attribute = "area"')
    assert await has_room() is None


async def test_any_device_means_home_and_only_all_of_them_mean_away(house):
    person = await house.add("Zoë", PHONE, WORK_PHONE)
    for private, work, expected in (
        ("not_home", "home", True),
        ("not_home", "Office", False),
        ("not_home", "unavailable", None),
        ("unknown", "not_home", None),
        ("home", "unavailable", True),
    ):
        await house.track(PHONE, private)
        await house.track(WORK_PHONE, work)
        assert await house.is_home(person) is expected
    await house.cut_off()
    assert await house.is_home(person) is None
    assert (await house.get("/presence"))["ha_unreachable"]


@pytest.mark.parametrize("is_registered", [False, True])
async def test_a_tag_that_was_never_reported_is_no_evidence_until_it_is(closed, is_registered):
    async with closed.open() as house:
        person = await house.add("Zoë", PHONE, WORK_PHONE)
        if is_registered:
            await house.track(TAG, "unknown")
        await house.post(f"/people/{person}/identifiers", entity_id=TAG)
        for phone in (PHONE, WORK_PHONE):
            await house.track(phone, "not_home")
        assert await house.is_home(person) is False
        house.wait(minutes=15)
        assert await house.visits() == [("12:00", "12:00", "departed")]
        await house.track(TAG, "not_home")
        await house.track(TAG, "unavailable")
        assert await house.is_home(person) is None
    async with closed.open():
        assert await closed.is_home(person) is None


async def test_someone_with_no_device_is_unknown_until_the_toggle_is_tapped(house):
    person = await house.add("Oma")
    assert await house.is_home(person) is None
    for home in (True, False):
        await house.post("/presence/manual", person_id=person, home=home)
        assert await house.is_home(person) is home
    await house.post("/presence/manual", person_id=str(person), home=True)
    assert await house.is_home(person) is True
    await house.post("/presence/manual", 400, person_id="Oma", home=False)
    await house.post("/presence/manual", 400, person_id=person, home="false")
    await house.post("/presence/manual", 404, person_id=99, home=True)
    await house.post("/presence/manual", 409, person_id=await house.add("Zoë", PHONE), home=False)


async def test_weather_is_passed_on_in_the_same_shape(closed, publish):
    assert await closed.get("/weather") == WEATHER


async def test_weather_is_null_without_a_broker(house):
    assert await house.get("/weather") == dict.fromkeys(WEATHER)


async def test_of_several_brokers_only_the_named_one_is_heard(closed):
    async with Broker() as one, Broker() as other:
        for broker, degrees in ((one, 1), (other, 2)):
            async with connect(BrokerSettings(url=broker.url)) as link:
                message = b'{"temperature": %d}' % degrees
                await link.publish("smarthome/weather/current", message, retain=True)
        closed.configure(
            'mqtt_adapter = "other"\nfrigate_events_topic = ""',
            broker_table("one", one) + broker_table("other", other),
        )

        async def temperature():
            return (await closed.get("/weather"))["temperature"]

        async with closed.open():
            await until(lambda: closed.host.providers["one"].ready)
            await until(temperature)
            assert await temperature() == 2


async def test_a_face_corroborates_for_a_while_and_never_registers(closed, publish):
    house = closed
    oma, zoe = await house.add("Oma"), await house.add("Zoë Ann", PHONE)
    await house.track(PHONE, "not_home")
    for stray in (face("Stranger"), face("Oma", label="car"), face(None), [], {"after": 3}):
        await publish(stray)
    assert (await house.names(), await house.is_home(oma)) == (["Oma", "Zoë Ann"], None)

    await publish(face("OMA"))
    await publish(face("zoë_ann"))
    assert (await house.is_home(oma), await house.is_home(zoe)) == (True, True)
    assert (await house.post("/register", 409, name="Oma"))["reason"] == "no_candidate"
    house.wait(minutes=10)
    assert (await house.is_home(oma), await house.is_home(zoe)) == (None, False)


async def test_the_later_of_a_face_and_a_tap_on_away_wins(closed, publish):
    house = closed
    oma = await house.add("Oma")
    await house.post("/presence/manual", person_id=oma, home=False)
    await publish(face("Oma"))
    assert await house.is_home(oma) is True
    house.wait(minutes=1)
    await house.post("/presence/manual", person_id=oma, home=False)
    assert await house.is_home(oma) is False
    house.wait(minutes=15)
    assert await house.visits() == [("12:00", "12:00", "departed")]
