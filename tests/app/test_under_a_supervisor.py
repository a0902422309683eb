"""The app beside real Home Assistant, with Core's half of ingress and a stand-in Supervisor."""

import re
import tomllib

import pytest

from tests.app.rig import (
    CONTAINER,
    MACHINE,
    PREFIX,
    SUPERVISOR,
    client,
    command,
    through_ingress,
    write_wheel,
)
from tests.http.samples import grant
from tests.support.inbox import Inbox
from tests.support.waiting import wait_until

pytestmark = pytest.mark.interop

LAMP, TILT = "home/light.lamp", "cover.tilt.set.v1"


def csrf(user):
    return re.search(r'name="csrf" content="(\w+)"', user.get("/").text)[1]


def failure(app, capability="device.power.set.v1"):
    job = {"capability": capability, "target": LAMP, "arguments": {"value": True}}
    answer = app.owner.post("/v1/dry-runs", json=job, headers={"X-CSRF-Token": csrf(app.owner)})
    return answer.json()["failure_code"]


def test_only_an_administrator_through_ingress_gets_anything(app, lab):
    forged = {"X-Ingress-Path": PREFIX, "X-Remote-User-Id": app.owner_id}
    admin_token = (app.root / "data/secrets/admin.token").read_text().strip()
    for user_id in (app.users["plain"], "", "0" * 32):
        with through_ingress(user_id) as user:
            user.headers.update(forged | {"Authorization": f"Bearer {admin_token}"})
            for path in ("/", "/v1/health", "/sign-in", "/guest", "/openapi.json"):
                assert user.get(path).status_code == 403, (user_id, path)
    forged |= {"X-Forwarded-For": SUPERVISOR, "X-Forwarded-Prefix": PREFIX}
    with client(f"http://{CONTAINER}:8470", headers=forged) as neighbour:
        answer = neighbour.get("/")
        assert answer.headers["location"] == "/sign-in?next=%2F"
        assert "frame-ancestors 'none'" in answer.headers["content-security-policy"]
        assert neighbour.get("/v1/health").status_code == 401
    with client(f"http://{CONTAINER}:8471", SUPERVISOR, headers=forged) as guests_port:
        assert [guests_port.get(path).status_code for path in ("/", "/guest")] == [404, 200]

    made = command(lab, "config/auth/create", name="Second", group_ids=["system-admin"])["user"]
    with through_ingress(made["id"]) as second:
        assert second.get("/v1/health").status_code == 200
        command(lab, "config/auth/update", user_id=made["id"], group_ids=["system-users"])
        assert second.get("/v1/health").status_code == 403


def test_a_change_needs_the_pages_own_origin_and_token(app):
    fields = {"name": "tablet", "role": "viewer"}
    token = {"csrf": csrf(app.owner)}
    for sent, origin in ((fields, f"http://{MACHINE}:8123"), (fields | token, "null")):
        assert app.owner.post("/credentials", data=sent, headers={"Origin": origin}).is_client_error
    assert "api:tablet" not in app.owner.get("/credentials").text
    issued = app.owner.post("/credentials", data=fields | token)
    assert f"http://{MACHINE}:8470/sign-in" in issued.text
    assert "since port 8470 is closed" in app.owner.get("/").text


def test_a_notice_has_no_link_to_a_port_that_is_closed(app):
    def is_back():
        return "Send a test" in app.owner.get("/settings/plugins/notify").text

    revision = re.search(r'name="revision" value="(.*?)"', app.owner.get("/settings").text)[1]
    with Inbox() as inbox:
        form = {"csrf": csrf(app.owner), "revision": revision, "set.urls_file": inbox.url}
        app.owner.post("/settings/plugins/notify", data=form)
        wait_until(is_back, 60)
        app.owner.post("/settings/plugins/notify/test", data={"csrf": csrf(app.owner)})
        assert "Notices reach you here." in inbox.texts


def test_a_restart_takes_what_has_changed_and_is_no_restore(app):
    config = app.root / "config/gateway.toml"
    config.write_text(config.read_text() + "\n# Mine.\n")
    app.stop()
    mqtt = {"host": "127.0.0.1", "port": 1883, "ssl": False, "username": "app", "password": "pw"}
    app.tell_supervisor(is_running=False, mqtt=mqtt, ports={"8470/tcp": 18470, "8471/tcp": 8471})
    write_wheel(config.parent)
    app.start(zone="Asia/Tokyo", extra_plugins=["porch==1.0"])
    assert app.owner.get("/").status_code == 503
    wait_until(lambda: "answered 502" in app.log)
    assert app.watchdog_is_content()

    app.tell_supervisor(is_running=True)
    app.wait_for_home()

    def ready():
        parts = app.owner.get("/v1/health").json()["parts"]
        return {each["name"] for each in parts if each["ready"]}

    wait_until(lambda: {"home", "broker"} <= ready())
    overview = app.owner.get("/").text
    assert "suspended" not in overview and "is closed" not in overview
    assert "# Mine." in config.read_text()
    assert tomllib.loads(config.read_text())["time_zone"] == "Asia/Tokyo"
    assert app.supervisor["token"] not in app.log + config.read_text()

    assert failure(app, TILT) != "CAPABILITY_UNKNOWN"
    assert "porch_relay was not enabled by itself" in app.log
    app.stop()
    app.start()
    app.wait_for_home()
    assert failure(app, TILT) == "CAPABILITY_UNKNOWN"


def test_a_backup_of_a_stopped_app_is_noticed_too_and_suspends_the_files_grants(app):
    config = app.root / "config/gateway.toml"
    config.write_text(config.read_text() + grant(f"ha:{app.owner_id[:8]}"))
    app.stop()
    app.restore(app.back_up())
    app.wait_for_home()
    assert failure(app) == "GRANT_SUSPENDED"
    app.owner.post("/restore/confirm", data={"csrf": csrf(app.owner)})
    assert failure(app) is None
