"""Keys change with no lost job, and a gateway that was removed or copied gets no offers."""

import json
import os
import shutil

import anyio
import pytest

from onceward import edit_config, open_gateway
from onceward_adapters.mqtt import connect
from onceward_cloud.store.database import now_ms
from onceward_plugins.cloudlink.wire import Signer, decode, encode, key_notice
from tests.cloud.rig import ACCEPTED, Home, sending, succeeds
from tests.cloud.test_offers import link_of
from tests.cloudlink.bench import command
from tests.support.waiting import until

pytestmark = pytest.mark.anyio


async def next_of(tap):
    with anyio.fail_after(30):
        return await anext(tap)


def copy_of(home):
    copy = Home(home.folder.with_name("copy"), home.devices, "")
    shutil.copytree(home.folder, copy.folder, dirs_exist_ok=True)
    return copy


async def test_both_keys_rotate_under_traffic_and_no_job_is_lost(any_site):
    site = any_site
    home = await site.enrol()
    if os.geteuid() == 0:  # Root often runs the commands of a gateway that has its own user.
        os.chown(home.folder / "gateway.key", 10001, 10001)
    owner = (home.folder / "gateway.key").stat().st_uid
    old, stale = await site.cloud.gateway("flat"), copy_of(home)
    async with site.online(home), sending(site, "flat") as outcomes:
        for number in (2, 3):
            await succeeds("cloudlink", "rotate-key", "-c", home.config)
            await site.run("rotate-key")
            await site.becomes(offer_key=number)
    assert outcomes == [ACCEPTED] * home.devices.count()
    new = await site.cloud.gateway("flat")
    assert old.public_key != new.public_key == (await home.status())["public_key"]
    assert [path.name for path in home.folder.glob("*.key")] == [f"{new.key_id}.key"]
    assert (home.folder / f"{new.key_id}.key").stat().st_uid == owner

    async def is_refused():
        return "AUTHENTICATION_INVALID" in (await site.api.get("/metrics")).text

    await site.becomes(online=False)
    async with stale.running():
        await until(is_refused)
        assert not (await site.cloud.gateway("flat")).online


async def test_a_home_that_was_offline_or_restored_catches_up_with_the_offer_key(site):
    home = await site.enrol()
    for job_id in "ab":
        await site.cloud.rotate_key()
        number = await site.cloud.rotate_key()
        async with site.online(home):
            await site.becomes(offer_key=number)
            assert await site.outcome(job_id) == ACCEPTED
        await site.becomes(online=False)
        shutil.rmtree(home.folder / "data")


async def test_only_the_newest_trusted_key_brings_a_new_one_and_the_old_one_then_ends(site):
    home, ahead_ms = await site.enrol(), 0
    broker, root = link_of(home)
    mine, thief, later = (Signer(name, name.encode() * 32) for name in "abc")
    edit_config(
        home.config, {"plugins.cloudlink": {"offer_keys": {"a": mine.public_key}, "resend_s": 600}}
    )
    async with connect(broker) as tap:
        await tap.subscribe(root + "up/fleet")
        async with open_gateway(home.config, wall_ms=lambda: now_ms() + ahead_ms):
            report, _ = decode((await next_of(tap)).payload, "up/fleet")

            async def tell(signer, number, newest):
                terms = {"report_sequence": 999, "number": number, "gateway_key_ids": []}
                notice = key_notice(report.binding, signer, newest=newest, **terms)
                await tap.publish(*encode(notice, root))

            async def trusted_after(*notice):
                """A valid notice that answers no report gets one new report."""
                await tell(*notice)
                return json.loads((await next_of(tap)).payload)["offer_key_ids"]

            await tell(thief, 4, thief)
            assert await trusted_after(mine, 5, later) == ["a", "c"]
            assert await trusted_after(mine, 6, thief) == ["a", "c"]
            assert await trusted_after(later, 5, thief) == ["a", "c"]
            ahead_ms = 61_000
            assert await trusted_after(later, 5, later) == ["c"]


async def test_a_rotation_needs_a_running_gateway_and_otherwise_changes_nothing(site):
    home = await site.enrol()
    before = home.config.read_text()
    assert (await command("cloudlink", "rotate-key", "-c", home.config)).exit_code == 1
    assert home.config.read_text() == before
    assert [path.name for path in home.folder.glob("*.key")] == ["gateway.key"]


async def test_a_removed_gateway_is_cut_off_and_its_jobs_stay(any_site):
    site = any_site
    home = await site.enrol()
    async with site.online(home):
        assert await site.outcome("a") == ACCEPTED
        assert (await site.api.delete("/v1/gateways/flat")).status_code == 204
        assert await site.outcome("b") == (404, "GATEWAY_NOT_FOUND")
        home.devices.set_state("light.lamp", "off")

        async def is_refused():
            return "GATEWAY_NOT_FOUND" in (await site.api.get("/metrics")).text

        await until(is_refused)
    assert await site.cloud.gateways() == []
    assert await site.outcome("a") == ACCEPTED
    assert home.devices.count() == 1


@pytest.mark.parametrize(
    "any_site", [pytest.param("postgresql", marks=pytest.mark.interop)], indirect=True
)
async def test_two_copies_are_noticed_and_restarts_are_not(any_site):
    site = any_site
    home = await site.enrol()
    for _ in range(3):
        async with site.online(home):
            assert not (await site.cloud.gateway("flat")).cloned_at_ms
        await site.becomes(online=False)
    copy = copy_of(home)

    async def is_cloned():
        return (await site.cloud.gateway("flat")).cloned_at_ms

    async with site.online(home), copy.running():
        await until(is_cloned)
        assert await site.outcome("a") == (409, "GATEWAY_CLONED")
    assert "cloned" in await site.run("gateways")
    await site.becomes(online=False)
    await site.run("trust", "flat")
    async with site.online(home):
        assert await site.outcome("a") == ACCEPTED
    assert (await site.kinds()).count("gateway.cloned") == 1
