import os
import pty
import subprocess
import tomllib
from pathlib import Path

import pytest
from click.testing import CliRunner

from onceward.cli.main import main
from onceward_plugins.cloudlink.wire.signing import Signer, key_bytes
from tests.support.processes import ONCEWARD


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(command, **options):
    return CliRunner().invoke(main, command, catch_exceptions=False, **options)


def test_init_writes_private_secrets_and_a_valid_file():
    result = run(
        "init -c new/gateway.toml --url http://127.0.0.1:9/api/ --token-file -", input="t\n"
    )
    assert "onceward console -c new/gateway.toml" in result.stdout
    assert "1 adapter(s)" in run("check -c new/gateway.toml").stdout
    for name in ("ha.token", "admin.token", "gateway.key"):
        assert Path("new", name).stat().st_mode & 0o777 == 0o600
    for name in ("admin.token", "gateway.key"):
        assert Path("new", name).read_text().strip() not in result.output


def test_init_with_no_answers_is_valid_and_never_replaces_a_file():
    first = run("init")
    assert run("check").exit_code == 0
    assert "already exists" in run("init").stderr
    Path("gateway.toml").unlink()
    assert run("init").stdout == first.stdout, "the same key is printed"


def test_the_printed_key_is_the_one_that_cloudlink_signs_with():
    printed = run("init").stdout
    signer = Signer("gateway-1", key_bytes(Path("gateway.key").read_text().strip()))
    assert f"Public key, for a Cloud: {signer.public_key}\n" in printed


def test_a_key_file_that_holds_no_key_is_named_and_kept():
    Path("gateway.key").write_text("something else")
    assert "gateway.key holds no key" in run("init").stderr
    assert Path("gateway.key").read_text() == "something else"
    assert not Path("gateway.toml").exists()


@pytest.mark.parametrize(
    ("flags", "token", "cause"),
    [
        ("--url homeassistant.local", "t", "http://"),
        ("--listen 8470", "t", "--listen"),
        ("", "Bearer t", "only the token"),
        ("", "\n", "empty"),
        ("", "t".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_wrong_answer_names_its_cause_and_writes_nothing(flags, token, cause):
    assert cause in run(f"init --token-file - {flags}", input=token).stderr
    assert list(Path().iterdir()) == []


@pytest.mark.parametrize(
    ("pasted", "kept"),
    [
        ("http://home:8123/profile/security", "http://home:8123"),
        ("https://home/lovelace/0?edit=1", "https://home"),
        ("http://home", "http://home"),
        ("https://proxy/homeassistant", "https://proxy/homeassistant"),
    ],
)
def test_an_address_from_the_browser_loses_its_page(pasted, kept):
    run(f"init --url {pasted}")
    assert f'url = "{kept}"' in Path("gateway.toml").read_text()


def test_init_asks_on_a_terminal_and_hides_the_token():
    owner, terminal = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
    shown = b""
    with subprocess.Popen([ONCEWARD, "init"], start_new_session=True, **streams) as process:
        for prompt, answer in (
            (b"8123]: ", b"127.0.0.1:9\n"),
            (b"8123.\r\nHome", b"http://127.0.0.1:9\n"),
            (b"Security): ", b"s3cret\n"),
            (b"[yes]: ", b"\n"),
        ):
            while prompt not in shown:
                shown += os.read(owner, 1024)
            os.write(owner, answer)
    shown += os.read(owner, 4096)
    os.close(owner)
    os.close(terminal)
    assert (process.returncode, Path("ha.token").read_text()) == (0, "s3cret\n")
    assert 'url = "http://127.0.0.1:9"' in Path("gateway.toml").read_text()
    assert '\nguest_listen = "0.0.0.0:8471"' in Path("gateway.toml").read_text()
    assert b"s3cret" not in shown


@pytest.mark.parametrize(
    ("flags", "piped", "guests"),
    [
        ("", "http://127.0.0.1:9\ns3cret\n", None),
        ("", "\ufeffhttp://127.0.0.1:9\r\ns3cret\r\nYes\r\n", "0.0.0.0:8471"),
        ("", "http://127.0.0.1:9\ns3cret\nn", None),
        ("--url http://127.0.0.1:9 --guest-listen 127.0.0.1:9000", "s3cret", "127.0.0.1:9000"),
        ("--url http://127.0.0.1:9 --token-file -", "s3cret\n", None),
    ],
)
def test_piped_answers_count_and_no_guest_listener_opens_unasked(flags, piped, guests):
    result = run(f"init {flags}", input=piped)
    written = tomllib.loads(Path("gateway.toml").read_text())
    assert written["adapters"]["home"]["url"] == "http://127.0.0.1:9"
    assert written["plugins"]["http"].get("guest_listen") == guests
    assert (Path("ha.token").read_text(), "s3cret" in result.output) == ("s3cret\n", False)


@pytest.mark.parametrize("piped", ["s3cret\n", "http://127.0.0.1:9\ns3cret\nperhaps\n"])
def test_a_wrong_piped_answer_writes_nothing(piped):
    result = run("init", input=piped)
    assert "No configuration was written" in result.stderr
    assert (list(Path().iterdir()), "s3cret" in result.output) == ([], False)


def test_a_pipe_that_stays_silent_does_not_hold_init_up():
    with subprocess.Popen([ONCEWARD, "init"], stdin=subprocess.PIPE) as process:
        assert process.wait(timeout=60) == 0
