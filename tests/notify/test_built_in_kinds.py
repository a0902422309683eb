"""The kinds that passes and scripts contribute, above the virtual home."""

import re
from types import ModuleType

import pytest

from onceward_conformance import VirtualHome
from tests.passes.household import HOUR_MS, Household
from tests.release.surface import ROOT
from tests.scripts.owner import LAMP, PLUG, configure, opened, sequence
from tests.support.waiting import until

pytestmark = pytest.mark.anyio


@pytest.fixture
async def home():
    async with VirtualHome() as home:
        yield home


@pytest.fixture
def table(tmp_path, inbox):
    return f'\n{inbox.table(tmp_path)}poll_s = 0.1\ndrop = ["finding"]\n'


def told(inbox, title):
    return [each["message"] for each in inbox.taken if title in each["title"]]


async def test_a_guests_first_use_is_told_once_by_link_or_by_code(tmp_path, home, inbox, table):
    house = Household(tmp_path, home)
    house.configure(extra=table)
    async with house.running():
        ana, ben = [await house.issue_and_set(name) for name in ("Ana", "Ben")]
        await house.press(ana)
        await until(lambda: told(inbox, "first use"))
    async with house.running():
        await house.press(ana, on=False)
        home.press_keypad(9)
        await until(lambda: "Ben" in told(inbox, "first use")[-1])
    first, second = told(inbox, "first use")
    assert first.startswith("The pass issued to Ana has had its first use.")
    assert second.endswith(f"/passes/{ben['id']}")


async def test_a_code_that_may_still_work_is_told_without_its_digits(tmp_path, home, inbox, table):
    house = Household(tmp_path, home)
    house.configure(extra=table)
    async with house.running():
        issued = await house.issue_and_set()
        home.lock.obeys = False
        house.offset_ms += 3 * HOUR_MS
        (text, *_) = await until(lambda: told(inbox, "door code"))
    assert text.startswith("Pass for Ana: ") and "code may still work" in text
    assert issued["code"] not in str(inbox.taken)


async def test_a_paused_approval_is_told(tmp_path, home, inbox, table):
    async with opened(configure(tmp_path, home.adapter_table(tmp_path), table), home) as owner:
        await owner.approve(sequence(LAMP))
        owner.save(sequence(PLUG))
        (text,) = await until(lambda: told(inbox, "approval is paused"))
    assert text.startswith("scripts/it: Its approval is paused")


async def test_the_manuals_own_kind_works(rig):
    (block,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/notices.md").read_text(), re.DOTALL)
    rig.plugins["stranger"] = module = ModuleType("post")
    exec(block, vars(module))
    async with rig.open():
        assert await until(lambda: told(rig.inbox, "Post has come")) == ["A parcel is in the box."]
