"""What a built-in plugin does across plugins, a stranger's does through public names."""

import ast
import importlib
import subprocess
import sys
from pathlib import Path

import pytest

from onceward import Grant, GrantSet, Refusal, Service, Stage, Traits, hookimpl
from onceward_plugins.cloudlink import public_key_of
from onceward_plugins.console import Card, Panel
from onceward_plugins.timeline import SlotHolders
from onceward_plugins.wording import Wording, Words
from tests.console.test_pages import text_of
from tests.http.everything import everything
from tests.http.samples import grant
from tests.release.surface_python import PUBLIC_MODULES
from tests.seams import sitter
from tests.seams.sitter import FEED, POWER, SAM, SLOT, Sitter
from tests.support.memory import MemoryHome, target
from tests.support.waiting import until
from tests.support.web import serving

pytestmark = pytest.mark.anyio

LAMP = "home/light.lamp"
YEAR_2100_MS = 4_102_488_000_000


@pytest.fixture
async def site(tmp_path):
    home = MemoryHome(
        target("light.lamp"),
        target("lock.door"),
        target("light.loose", id=None),
        target("switch.reboot", excluded="It restarts the hub."),
        target("light.inner", members=("switch.reboot",)),
        target("light.outer", members=("light.inner",)),
        target("switch.setting", traits=Traits(kind="switch", category="config")),
        target("switch.feeder"),
    )
    tables = "[plugins.sitter]\n" + grant("api:admin")
    async with serving(tmp_path, tables, plugins={"sitter": sitter}, home=home) as site:
        site.sitter = site.host.need(Sitter)
        yield site


def serving_with(folder, register, fails=False):
    """The sitter, after a plugin whose constructor calls `register(host)`."""

    class Other(Service):
        def __init__(self, host, settings):
            super().__init__(host, settings)
            register(host)

        async def start(self):
            if fails:
                raise RuntimeError

    class Package:
        onceward_api = 1

        @hookimpl
        def register_service(self):
            return Other

    plugins = {"other": Package(), "sitter": sitter}
    return serving(folder, "[plugins.other]\n[plugins.sitter]\n", plugins=plugins)


async def lines(site, **query):
    moments = (await site.admin.get("/v1/timeline", params=query)).json()["moments"]
    return [f"{each['text']} {each['detail']}".strip() for each in reversed(moments)]


def test_the_plugin_uses_only_public_names():
    tree = ast.parse(Path(sitter.__file__).read_text())
    for node in ast.walk(tree):
        assert not isinstance(node, ast.Import)
        if isinstance(node, ast.ImportFrom) and node.module.startswith("onceward"):
            assert node.module in PUBLIC_MODULES
            public = importlib.import_module(node.module).__all__
            assert {each.name for each in node.names} <= set(public)
        if isinstance(node, ast.Attribute) and node.attr.startswith("_"):
            assert node.attr == "__init__" or ast.unparse(node.value) == "self"


async def test_a_target_is_found_by_either_of_its_spellings(site):
    for written in (LAMP, "home/#light.lamp-id"):
        found = site.host.find_target(written)
        assert (found.name, found.identity) == (LAMP, "home/#light.lamp-id")
    assert site.host.find_target("home/light.loose").identity == "home/light.loose"
    for written in ("", "home", "home/", "home/#", "home/#None", "shed/light.lamp"):
        assert site.host.find_target(written) is None


@pytest.mark.parametrize(
    ("capability", "name", "code"),
    [
        (POWER, "light.none", "TARGET_NOT_FOUND"),
        (POWER, "light.loose", "TARGET_EXCLUDED"),
        (POWER, "light.outer", "TARGET_EXCLUDED"),
        (POWER, "lock.door", "CAPABILITY_DENIED"),
        (POWER, "switch.setting", "TARGET_EXCLUDED"),
        (FEED, "switch.feeder", "CAPABILITY_UNSUPPORTED"),
        ("no.such.v1", "light.lamp", "CAPABILITY_UNKNOWN"),
    ],
)
async def test_a_misfit_gets_the_refusal_that_its_granted_job_would(site, capability, name, code):
    written = f"home/{name}"
    with pytest.raises(Refusal) as refused:
        site.host.check_fit(capability, written)
    held = GrantSet(
        id="test:1", grants=(Grant(who="api:admin", capability=capability, targets=(written,)),)
    )
    await site.host.write(lambda tx: site.host.grants.put(tx, held, by="test"))
    arguments = {"value": True} if capability == POWER else {}
    receipt = await site.web.submit_as_admin("1", capability, written, arguments)
    assert (refused.value.code, receipt.failure_code) == (code, code)


async def test_a_pass_is_not_offered_a_group_that_hides_an_excluded_device(site):
    form = (await site.admin.get("/passes/new")).text
    assert LAMP in form and "light.outer" not in form


async def test_its_callers_entries_and_jobs_read_in_its_own_words(site):
    await site.sitter.hire(LAMP, YEAR_2100_MS)
    for typed in ("on", "off"):
        receipt = await site.sitter.press("home", "light.lamp-id", typed)
        assert receipt.stage is Stage.PROVIDER_ACCEPTED
    site.sitter.host.audit_refusal("OFF_DUTY", caller=SAM)
    await until(lambda: site.host.history.entries("refusals"))
    assert set(await lines(site, who=SAM)) == {
        "Sam was hired for light.lamp, until Fri 1 Jan 2100, 12:00. Paid by the hour.",
        "The key lent to Sam asked to switch light.lamp on.",
        "The key lent to Sam asked to let the dog sleep by light.lamp.",
        "Sam came on a day off.",
    }
    assert "tidied" not in " ".join(await lines(site))
    assert "Sam (sitter:1)" in await text_of(site.admin, "/jobs")
    site.sitter.people.clear()
    assert "a former sitter came on a day off." in await lines(site, who=SAM)


async def test_its_own_kind_of_grant_reads_in_its_own_words(site):
    walk = Grant(who=SAM, capability="sitter:walk", targets=(LAMP,))
    held = GrantSet(id="sitter:extra", grants=(walk,))
    await site.host.write(lambda tx: site.host.grants.put(tx, held, by="sitter"))
    assert "May walk the dog: light.lamp" in await text_of(site.admin, "/grants")
    assert "Sam may walk the dog on light.lamp." in " ".join(await lines(site))


async def test_it_keeps_its_capability_off_the_grant_form(site):
    form = {"who": SAM, "capability": FEED, "targets": "home/switch.feeder"}
    answer = await site.admin.post("/grants", data=form)
    assert (answer.status_code, "Hire a sitter instead." in answer.text) == (400, True)


def press_keypad(site, slot):
    event = {"lock": "lock.door", "lock_id": "lock.door-id", "action": "unlock", "method": "keypad"}
    site.home.host.emit("lock_event", event | {"slot": slot})


async def test_it_is_credited_with_its_slot_of_a_lock(site):
    for slot in (SLOT, 5):
        press_keypad(site, slot)

    async def both():
        told = [line for line in await lines(site) if "was used" in line]
        return len(told) == 2 and told

    assert sorted(await until(both)) == [
        "The code in slot 5 was used at lock.door.",
        "The code issued to Sam was used at lock.door. Unlock, slot 4.",
    ]


async def test_its_panel_shows_to_viewers_and_only_an_admin_moves_the_switch(site):
    site.sitter.people[SAM] = "<b/x>"
    viewer, form = await site.client("viewer"), {"panel": "sitter", "on": "false"}
    page = await text_of(viewer, "/")
    assert "Dog sitting Welcome <b/x> comes at noon." in page and "Walks this week: 3" in page
    assert "sitter Up" in page
    assert 'role="switch"' not in (await viewer.get("/")).text
    assert (await viewer.post("/panels/switch", data=form)).status_code == 403
    assert site.sitter.panel.on

    assert 'aria-checked="true"' in (await site.admin.get("/")).text
    assert (await site.admin.post("/panels/switch", data=form)).status_code == 303
    assert (site.sitter.panel.on, site.sitter.panel.by) == (False, "api:admin")
    assert 'aria-checked="false"' in (await site.admin.get("/")).text
    missing = await site.admin.post("/panels/switch", data=form | {"panel": "none"})
    assert "NOT_SUPPORTED" in missing.text


async def test_it_acts_for_the_owner_and_issues_tokens(site):
    assert (await site.sitter.switch_on_for_the_owner(LAMP)).caller == "api:admin"
    assert site.home.calls == [("light.lamp", {"on": True})]
    _, token = await site.sitter.lend_token()
    assert (await site.connect(token).get("/jobs")).status_code == 200
    hosts = ("localhost", "127.0.0.2", "::1", "192.0.2.1", "gateway.example")
    assert list(map(site.sitter.is_reachable_from_a_phone, hosts)) == [False] * 3 + [True] * 2


def test_a_gateways_public_key_is_derived_as_ed25519_says():
    # Test 1 of RFC 8032, section 7.1.
    secret = "nWGxne_9WmC6hEr0kuwsxERJxWl7MmkZcDusAxyuf2A"
    assert public_key_of(secret) == "11qYAYKxCrfVS_7TyWQHOg7hcvPapiMlrwIaaPcHURo"


def test_help_loads_no_plugins_machinery():
    command = [sys.executable, "-X", "importtime", "-m", "onceward", "--help"]
    imported = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    modules = {line.rpartition("|")[2].strip() for line in imported.splitlines()}
    assert "click" in modules
    assert not modules & {"aioesphomeapi", "anyio", "apsw", "nacl", "starlette"}


async def test_a_plugin_still_names_its_callers_through_a_control(tmp_path):
    async def names() -> dict[str, str]:
        return {"other:7": "Olga"}

    async with serving_with(tmp_path, lambda host: host.add_control("other.names", names)) as site:
        assert (await Words.now(site.host)).names == {"other:7": "Olga", SAM: "Sam"}


async def test_one_plugins_mistakes_cost_no_page_and_no_record(tmp_path, caplog):
    def fail(*_):
        raise RuntimeError("hunter" + "2")

    class Broken(Wording, Panel):
        name = "other"
        unnamed = actor = entry = is_routine = job = right = show = fail

    class Nameless(Wording):
        names = fail

        def unnamed(self, caller):
            return "somebody erased"

    def register(host):
        host.contribute(Broken())
        host.contribute(Nameless())
        host.contribute(SlotHolders(fail))

    async with serving_with(tmp_path, register) as site:
        await site.host.need(Sitter).hire(LAMP, YEAR_2100_MS)
        press_keypad(site, SLOT)
        await until(lambda: site.host.history.entries("observations"))
        page = await text_of(site.admin, "/")
        assert "other Failed" in page and "Sam comes at noon" in page
        assert "Sam was hired" in await text_of(site.admin, "/timeline")
        assert (await Words.now(site.host)).name("other:7") == "other:7"
    assert "RuntimeError" in caplog.text and "hunter2" not in caplog.text


async def test_a_plugin_that_fails_to_start_leaves_no_contribution(tmp_path):
    class Left(Panel):
        name = "other"

        async def show(self, words):
            return Card(title="Left behind")

    async with serving_with(tmp_path, lambda host: host.contribute(Left()), fails=True) as site:
        assert [each.name for each in site.host.contributions(Panel)] == ["sitter", "passes"]


async def test_the_clouds_switch_keeps_its_first_address(tmp_path):
    async with everything(tmp_path) as site:
        for paused, words in (("true", "Paused by api:admin"), ("false", "The Cloud can operate")):
            await site.admin.post("/cloud/pause", data={"paused": paused})
            assert words in await text_of(site.admin, "/")
        told = await lines(site)
        assert "Cloud control was paused. By api:admin." in told
        assert "Cloud control was resumed. By api:admin." in told
