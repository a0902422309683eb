"""What only a real broker shows: MQTT 5, ACLs, logins and TLS."""

import asyncio
from datetime import UTC, datetime, timedelta

import pytest

from onceward_adapters.mqtt import BrokerSettings, NotSent, connect, probe
from onceward_adapters.mqtt.plugin import MAX_DEVICES
from onceward_conformance.kit.proxy import Proxy
from tests.adapters.rig import ACCEPTED, ending, gateway, grant
from tests.support.mosquitto import Mosquitto
from tests.support.waiting import until

pytestmark = [pytest.mark.anyio, pytest.mark.interop]

ACL = "topic readwrite allowed\n"


def table(url, more=""):
    return f"""
[adapters.plugs]
type = "mqtt"
url = "{url}"
{more}
devices.heater.command_topic = "allowed"
devices.oven.command_topic = "denied"
{grant("plugs/heater", "plugs/oven")}"""


@pytest.mark.parametrize(
    ("version", "denied"),
    [("best", ("provider-rejected", "PROVIDER_REJECTED")), ("3.1.1", ACCEPTED)],
)
async def test_only_mqtt_5_reveals_a_denied_publish(tmp_path, version, denied):
    with Mosquitto(tmp_path / "broker", acl=ACL) as broker:
        async with gateway(tmp_path, table(broker.url, f'version = "{version}"'), "plugs") as rig:
            assert ending(await rig.power("plugs/oven")) == denied
            assert ending(await rig.power("plugs/heater")) == ACCEPTED


async def test_a_cut_handshake_never_downgrades_a_broker_that_had_mqtt_5(tmp_path):
    with Mosquitto(tmp_path / "broker") as broker:
        async with (
            Proxy(broker.port) as proxy,
            gateway(tmp_path, table(f"mqtt://127.0.0.1:{proxy.port}"), "plugs") as rig,
        ):
            proxy.freeze()
            proxy.cut()
            await until(lambda: proxy.held)
            proxy.cut()
            proxy.thaw()
            assert await rig.says("plugs", "Connected") == "Connected with MQTT 5."


async def test_a_burst_beyond_the_brokers_receive_maximum_is_all_accepted(tmp_path):
    with Mosquitto(tmp_path, tls=True, extra="max_inflight_messages 5") as broker:
        settings = BrokerSettings(url=broker.url, ca_file=broker.ca_file)
        async with connect(settings, version="5") as link:
            await link.subscribe("a")
            payloads = [b"%d" % n * 2000 for n in range(200)]
            await asyncio.gather(*(link.publish("a", each) for each in payloads))
            assert [(await anext(link)).payload for _ in payloads] == payloads


async def test_a_corrected_password_works_after_a_reload(tmp_path, caplog):
    caplog.set_level("DEBUG")
    (tmp_path / "password").write_text("wrong-493817")
    with Mosquitto(tmp_path / "broker", client_certs=True, users={"edge": "é-493817"}) as broker:
        login = f"""
ca_file = "{broker.ca_file}"
client_cert_file = "{broker.client_cert_file}"
username = "edge"
password_file = "password"
"""
        async with gateway(tmp_path, table(broker.url, login)) as rig:
            await rig.says("plugs", "refused the connection: Not authorized")
            (tmp_path / "password").write_text("\ufeffé-493817\r\n")
            await rig.reload()
            await rig.ready("plugs")
            assert ending(await rig.power("plugs/heater")) == ACCEPTED
    assert "493817" not in caplog.text


async def test_a_broker_that_is_not_trusted_gets_nothing(tmp_path):
    with Mosquitto(tmp_path / "broker", tls=True) as broker:
        wrong_name = broker.url.replace("127.0.0.1", "localhost")
        for url, more in ((broker.url, ""), (wrong_name, f'ca_file = "{broker.ca_file}"')):
            async with gateway(tmp_path, table(url, more)) as rig:
                await rig.says("plugs", "is not trusted")
                assert (await rig.power("plugs/heater")).stage == "edge-rejected"
                found = await rig.host.ask("findings", list[dict], probe=True)
                assert sum("is not trusted" in each["detail"] for each in found) == 1
        assert "New client connected" not in broker.log


@pytest.mark.parametrize(("days", "level"), [(10, "warning"), (400, "ok")])
async def test_the_doctor_tells_when_the_certificate_expires(tmp_path, days, level):
    ends = datetime.now(UTC) + timedelta(days=days)
    with Mosquitto(tmp_path, tls=True, ends=ends) as broker:
        *_, finding = await probe(BrokerSettings(url=broker.url, ca_file=broker.ca_file), "plugs")
    assert finding.level == level
    assert finding.detail == f"The broker's certificate expires on {ends:%Y-%m-%d}."


async def test_the_most_devices_allowed_are_all_heard_at_start_up(tmp_path):
    names = [f"plug{n}" for n in range(MAX_DEVICES)]
    devices = "".join(f'devices.{n} = {{ preset = "tasmota", topic = "{n}" }}\n' for n in names)
    with Mosquitto(tmp_path / "broker") as broker:
        async with connect(BrokerSettings(url=broker.url)) as link:
            for name in names:
                await link.publish(f"tele/{name}/LWT", b"Online", retain=True)
                await link.publish(f"tele/{name}/STATE", b'{"POWER":"ON"}', retain=True)
                await link.publish(f"stat/{name}/POWER", b"ON", retain=True)
        text = f'[adapters.plugs]\ntype = "mqtt"\nurl = "{broker.url}"\n{devices}'
        async with gateway(tmp_path, text, "plugs") as rig:
            await until(lambda: all(rig.seen(f"plugs/{name}").state == "on" for name in names))


@pytest.mark.parametrize(
    ("limit", "payload", "retain", "cause"),
    [
        ("max_qos 0", b"", False, "only QoS 0"),
        ("retain_available false", b"", True, "no retained"),
        ("max_packet_size 200", bytes(192), False, "at most 200 bytes"),
    ],
)
async def test_what_the_broker_would_hang_up_on_is_not_sent(
    tmp_path, limit, payload, retain, cause
):
    with Mosquitto(tmp_path / "broker", extra=limit) as broker:
        async with connect(BrokerSettings(url=broker.url), version="5") as link:
            with pytest.raises(NotSent, match=cause):
                await link.publish("t", payload, retain=retain)
            await link.subscribe("still/connected")
            if payload:
                await link.publish("t", payload[1:])


async def test_a_broker_that_takes_only_qos_0_gets_no_job_and_is_diagnosed(tmp_path):
    with Mosquitto(tmp_path / "broker", extra="max_qos 0") as broker:
        async with gateway(tmp_path, table(broker.url), "plugs") as rig:
            assert ending(await rig.power("plugs/heater")) == ("edge-rejected", "OPERATION_DENIED")
            assert any("only QoS 0" in each.detail for each in await rig.host.findings())


async def test_no_subscription_request_has_more_than_eight_filters(tmp_path):
    with Mosquitto(tmp_path / "broker", extra="log_type all") as broker:
        async with connect(BrokerSettings(url=broker.url)) as link:
            await link.subscribe(*(f"t/{number}" for number in range(17)))
    assert (tmp_path / "broker/mosquitto.log").read_text().count("Received SUBSCRIBE") == 3
