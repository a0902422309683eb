"""Addresses are secrets, and others' text in a notice stays text."""

import email
import email.policy
import logging
import subprocess
import sys

import anyio
import pytest
from anyio.streams.buffered import BufferedByteReceiveStream

from onceward import ConfigError
from onceward_plugins.notify.addresses import Address, Message, read_addresses
from tests.http.samples import run_command
from tests.support.inbox import SECRET, Inbox
from tests.support.waiting import until

pytestmark = pytest.mark.anyio

NAME = "<a href='x'>A</a> [b](c) *d* @everyone\r\nBcc: e@example.org"


async def test_a_failing_address_reaches_no_log_finding_or_row(rig, caplog):
    caplog.set_level(logging.DEBUG)
    rig.inbox.status = 401
    async with rig.open() as host:
        rig.post("A letter.")
        (finding,) = await until(host.findings)
    assert (
        finding.detail == "Notices do not reach address 1 (JSON). It answered with the status 401."
    )
    assert "A notice did not reach address 1" in caplog.text
    for part in (SECRET, rig.inbox.place):
        assert part not in caplog.text and part.encode() not in rig.stored_bytes()


@pytest.mark.parametrize(
    "line",
    [
        f"nosuch://{SECRET}",
        f"tgram://{SECRET}",
        SECRET,
        f"json://[{SECRET}",
        f"json://127.0.0.1/{SECRET}, json://127.0.0.1/b",
        f"json://127.0.0.1/{SECRET}\u200b",
    ],
)
async def test_a_bad_address_is_named_by_its_number_alone(rig, caplog, line):
    rig.set_up("", "# The phone", rig.inbox.url, line)
    with pytest.raises(ConfigError, match="urls_file: address 2 ") as raised:
        async with rig.open():
            pass
    assert SECRET not in f"{raised.value} {caplog.text}"


def test_a_file_as_people_type_it_gives_the_same_addresses():
    typed = '# Mine\r\n\r\n  "json://127.0.0.1/a"  # phone\r\njson://127.0.0.1/#b\t\r\njson://127.0.0.1/a'
    urls = [each.url for each in read_addresses(typed)]
    assert urls == ["json://127.0.0.1/a", "json://127.0.0.1/#b"]


@pytest.mark.parametrize(
    ("style", "escaped"), [("html", "&lt;a&nbsp;href="), ("markdown", r"\[b\]\(c\) \*d\*")]
)
async def test_a_name_stays_text_in_html_and_markdown(inbox, style, escaped):
    assert await Address(1, f"{inbox.url}?format={style}").send(Message("Title", NAME)) is None
    (text,) = inbox.texts
    assert escaped in text
    assert not any(live in text for live in ("@everyone", "\n", "<br"))


async def test_a_name_reaches_no_header_of_an_email():
    mails = []

    async def smtp(stream):
        lines = BufferedByteReceiveStream(stream)
        await stream.send(b"220 ready\r\n")
        while (line := (await lines.receive_until(b"\r\n", 1000)).upper()) != b"QUIT":
            if line == b"DATA":
                await stream.send(b"354 go on\r\n")
                mails.append(await lines.receive_until(b"\r\n.\r\n", 100_000))
            await stream.send(b"250 ok\r\n")
        await stream.send(b"221 bye\r\n")

    listener = await anyio.create_tcp_listener(local_host="127.0.0.1")
    port = listener.extra(anyio.abc.SocketAttribute.local_port)
    async with listener, anyio.create_task_group() as tasks:
        tasks.start_soon(listener.serve, smtp)
        address = Address(1, f"mailto://127.0.0.1:{port}?from=a@example.org&to=b@example.org")
        assert await address.send(Message(NAME, NAME)) is None
        tasks.cancel_scope.cancel()
    mail = email.message_from_bytes(mails[0], policy=email.policy.default)
    assert (mail["bcc"], mail["to"]) == (None, "b@example.org")
    for part in mail.walk():
        assert part.get_content_type() != "text/html" or "<a " not in part.get_content()


async def test_the_test_command_says_which_addresses_work_on_a_stopped_gateway(tmp_path, inbox):
    with Inbox() as broken:
        broken.status = 404
        (tmp_path / "gateway.toml").write_text(inbox.table(tmp_path, broken.url))
        result = await run_command(tmp_path, "notify", "test")
    assert (result.exit_code, inbox.texts) == (1, ["Notices reach you here."])
    assert result.output.splitlines() == [
        "Not sent to address 1 (JSON). It answered with the status 404.",
        "Sent to address 2 (JSON).",
    ]


def test_apprise_is_loaded_only_when_notices_are_enabled(tmp_path):
    (tmp_path / "gateway.toml").write_text("")
    program = (
        "import sys; from onceward.cli.main import main\n"
        "for words in ['--help'], ['check'], ['plugins']: main(words, standalone_mode=False)\n"
        "assert 'apprise' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True, capture_output=True)
