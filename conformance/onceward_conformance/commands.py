"""`onceward conformance`: the contract runner and the reference Cloud."""

import re
from pathlib import Path
from typing import Any

import click

from onceward import OncewardError, json_option, print_json

_FILE = click.Path(path_type=Path, dir_okay=False)
_SETTING = re.compile(r"(?<![\w/.-])(url|username|(?:ca|password|client_cert|client_key)_file)\b")
_FOLDER = click.Path(path_type=Path, file_okay=False)


@click.group()
def conformance() -> None:
    """Judge the protocol code by a contract, or play the Cloud."""


@conformance.command()
@click.argument("folder", metavar="DIR", type=_FOLDER)
def contract(folder: Path) -> None:
    """Run the fixtures and scenarios of an Aether contract folder."""
    from onceward_conformance.contract.runner import run_contract

    verdicts = []
    for verdict, name, detail in run_contract(folder):
        verdicts.append(verdict)
        word = "skipped" if verdict == "skip" else verdict
        click.echo(f"{word:7} {name}: {detail}" if detail else f"{word:7} {name}")
    click.echo(f"{verdicts.count('pass')} passed, {verdicts.count('FAIL')} failed")
    if "FAIL" in verdicts:
        raise SystemExit(1)


@conformance.command()
@click.argument("folder", metavar="DIR", type=_FOLDER)
@click.option("--url", default="mqtt://127.0.0.1:1883", show_default=True, help="The broker.")
@click.option("--ca-file", type=_FILE, help="The broker's authority.")
@click.option("--client-cert-file", type=_FILE, help="The Cloud's certificate for the broker.")
@click.option("--client-key-file", type=_FILE, help="That certificate's key.")
@click.option("--username", help="The Cloud's login at the broker.")
@click.option("--password-file", type=_FILE, help="A file with that login's password.")
def cloud(folder: Path, password_file: Path | None, **broker: Any) -> None:
    """Run a reference Cloud for one gateway, with its keys in DIR."""
    import anyio

    from onceward import SecretFile, read_text
    from onceward_adapters.mqtt import BrokerError, BrokerSettings
    from onceward_conformance.cloud.standalone import serve

    try:
        if password_file:
            password = read_text(password_file, 65_536).strip()
            broker["password_file"] = SecretFile(password_file, password)
        anyio.run(serve, folder, BrokerSettings(**broker), click.echo)
    except (BrokerError, ValueError, OSError) as error:
        # The broker's messages name settings, which are options here.
        cause = _SETTING.sub(lambda name: "--" + name[0].replace("_", "-"), str(error))
        raise OncewardError(f"The Cloud cannot start: {cause}") from None


@conformance.command()
@click.argument("folder", metavar="DIR", type=_FOLDER)
@click.argument("capability")
@click.argument("target")
@click.argument("arguments", default="{}")
@click.option("--subject", default="user-homeowner", show_default=True, help="Who asks.")
@json_option
def offer(
    folder: Path, capability: str, target: str, arguments: str, subject: str, as_json: bool
) -> None:
    """Have the Cloud in DIR offer a job, with ARGUMENTS as a JSON object."""
    import anyio

    from onceward_conformance.cloud.standalone import Order, order
    from onceward_plugins.cloudlink.wire import parse

    try:
        given = parse(arguments.encode(errors="surrogateescape"))
    except OncewardError:
        given = None
    if not isinstance(given, dict):
        raise OncewardError("""Give the arguments as a JSON object, like '{"position": 50}'.""")
    wanted = Order(capability=capability, target=target, arguments=given, subject=subject)
    receipt = anyio.run(order, folder, wanted)
    if as_json:
        print_json(receipt)
    else:
        click.echo(" ".join(filter(None, (receipt["stage"], receipt["failure_code"]))))
    if receipt["failure_code"]:
        raise SystemExit(1)
