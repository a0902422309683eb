"""One invitation enrols one gateway, whose private key stays at home."""

import tomllib

import msgspec
import pytest
import trustme

from onceward import Refusal
from onceward_cloud.store.database import now_ms
from onceward_plugins.cloudlink import public_key_of
from onceward_plugins.cloudlink.wire import Invitation, JoinRequest, key_bytes
from onceward_plugins.cloudlink.wire.fleet import GatewayKey
from tests.cloud.rig import ACCEPTED, founded, grant
from tests.cloudlink.bench import command
from tests.support.waiting import until

pytestmark = pytest.mark.anyio


def altered(invitation, **changes):
    return msgspec.structs.replace(Invitation.parse(invitation), **changes).text()


async def test_joining_keeps_the_owners_file_and_key_and_lists_the_grants(site):
    home = await site.new_home("flat", "# Mine.\n" + grant("cloud:old") + "# The end.\n")
    before = home.config.read_text()
    printed = await site.run("invite", "flat")
    assert printed.split() == [printed.strip()]
    result = await home.join(f' "{printed[:70]}\r\n {printed[70:]}" ')
    assert "cloud:old  device.power.set.v1  home/light.lamp" in result.stdout
    assert home.config.read_text().startswith(before)
    assert len(tomllib.loads(home.config.read_text())["grants"]) == 1
    secret = (home.folder / "gateway.key").read_text().strip()
    assert (await site.cloud.gateway("flat")).public_key == public_key_of(secret)
    stored = b"".join(path.read_bytes() for path in site.config.parent.iterdir())
    assert secret.encode() not in stored
    assert Invitation.parse(printed).secret.encode() not in stored
    async with site.online(home):
        assert await site.outcome("a") == (422, "CAPABILITY_DENIED")


async def test_a_join_that_was_cut_short_can_be_repeated_by_that_gateway_alone(any_site):
    site = any_site
    home, other = await site.new_home("flat"), await site.new_home("other")
    invitation = (await site.cloud.invite("flat")).invitation
    invited, secret = Invitation.parse(invitation), "A" * 43
    (home.folder / "gateway.key").write_text(secret)
    key = GatewayKey.of(key_bytes(secret), invited.gateway_id)
    await site.cloud._enrol(JoinRequest(secret=invited.secret, key=key))

    assert "has been used" in (await other.join(invitation)).stderr
    borrowed = msgspec.structs.replace(
        GatewayKey.of(bytes(range(32)), invited.gateway_id), public_key=key.public_key
    )
    with pytest.raises(Refusal, match="signature"):
        await site.cloud._enrol(JoinRequest(secret=invited.secret, key=borrowed))
    assert (await home.join(invitation, "--control")).exit_code == 0
    async with site.online(home):
        assert await site.outcome("a") == ACCEPTED


async def test_an_invitation_that_cannot_be_trusted_changes_nothing(site):
    home = await site.new_home("flat")
    before = home.config.read_text()
    expiring = await site.cloud.invite("late", valid_s=1)
    withdrawn = (await site.cloud.invite("flat")).invitation
    good = (await site.cloud.invite("flat")).invitation
    for invitation, words in [
        (good[:-20], "not a whole invitation"),
        (withdrawn, "taken back"),
        (altered(good, url="http://cloud.invalid"), "is not HTTPS"),
        (altered(good, session_key="A" * 43), "not the Cloud that made the invitation"),
    ]:
        assert words in (await home.join(invitation)).stderr
    await until(lambda: now_ms() > expiring.expires_at_ms)
    assert "has expired" in (await home.join(expiring.invitation)).stderr
    assert home.config.read_text() == before


async def test_a_link_or_a_name_is_replaced_only_when_told_to(site):
    home = await site.enrol()
    async with site.online(home):
        assert await site.outcome("a") == ACCEPTED
    assert "has joined" in (await command("cloud", "invite", "flat", "-c", site.config)).stderr
    invited = await site.cloud.invite("flat", replace=True)
    assert "--replace" in (await home.join(invited.invitation)).stderr
    assert (await home.join(invited.invitation, "--control", "--replace")).exit_code == 0
    assert [each.gateway_id for each in await site.cloud.gateways()] == [invited.gateway_id]
    async with site.online(home):
        assert [await site.outcome(job_id) for job_id in "ab"] == [ACCEPTED] * 2
    assert home.devices.count() == 2


async def test_a_gateway_joins_over_https_that_it_can_verify(tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    async with founded(tmp_path) as site:
        pem = authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem
        pem.write_to_path(site.config.with_name("cloud.pem"))
        site.config.write_text(site.config.read_text().replace("# cert_file", "cert_file"))
        home, invitation = await site.new_home("flat"), await site.run("invite", "flat")
        async with site.worker():
            assert "--ca-file" in (await home.join(invitation)).stderr
            assert (await home.join(invitation, "--ca-file", tmp_path / "ca.pem")).exit_code == 0


async def test_nobody_joins_from_elsewhere_without_tls(tmp_path):
    async with founded(tmp_path, "--public-url", "http://cloud.invalid") as site:
        assert "not HTTPS" in (await command("cloud", "invite", "a", "-c", site.config)).stderr
        site.config.write_text(site.config.read_text().replace("# trusted_", "trusted_"))
        key = GatewayKey.of(bytes(32), "")
        body = msgspec.to_builtins(JoinRequest(secret="A" * 43, key=key))
        async with site.worker():
            for scheme, code in [("http", "TLS_REQUIRED"), ("https", "INVITATION_REFUSED")]:
                proxied = {"x-forwarded-for": "192.0.2.1", "x-forwarded-proto": scheme}
                answer = await site.api.post("/v1/enrolments", json=body, headers=proxied)
                assert answer.json()["failure_code"] == code


async def test_init_moves_passwords_to_files_and_replaces_nothing(tmp_path):
    urls = "--broker", "mqtts://me:p%40ss@127.0.0.1", "--database", "postgresql://u:pw@127.0.0.1/d"
    assert (await command("cloud", "init", tmp_path, *urls)).exit_code == 0
    files = {path.name: path.read_text() for path in tmp_path.iterdir()}
    assert (files["broker.password"], files["database.password"]) == ("p@ss\n", "pw\n")
    assert tomllib.loads(files["cloud.toml"])["database"]["url"] == "postgresql://u@127.0.0.1/d"
    assert {path.stat().st_mode & 0o777 for path in tmp_path.iterdir()} == {0o600}
    assert "File exists" in (await command("cloud", "init", tmp_path)).stderr
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == files
    mistaken = await command("cloud", "init", tmp_path / "b", "--broker", "localhost")
    assert "mqtt://HOST:1883" in mistaken.stderr
    assert not list((tmp_path / "b").iterdir())
