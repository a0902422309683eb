"""`onceward cloud`. Every command but `init` and `run` acts as the administrator.

They work on the database itself, so only `send` needs a worker to run.
"""

import sys
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from onceward import OncewardError, json_option, print_json, print_table

if TYPE_CHECKING:
    from onceward_cloud.cloud import Cloud
    from onceward_cloud.model import Gateway

T = TypeVar("T")

_EXIT_REFUSED, _EXIT_UNKNOWN = 1, 3
_ONLINE = {True: "online", False: "offline", None: "not known"}

_config_option = click.option(
    "-c",
    "--config",
    type=click.Path(path_type=Path),
    default="cloud.toml",
    envvar="ONCEWARD_CLOUD_CONFIG",
    show_default=True,
    metavar="FILE",
    help="The Cloud's configuration file.",
)
_limit_option = click.option(
    "--limit", type=click.IntRange(1, 10_000), default=100, show_default=True
)


@click.group()
def cloud() -> None:
    """Run a Cloud: enrol gateways, see them and send them offers."""


@cloud.command()
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path, file_okay=False))
@click.option("--broker", metavar="URL", help="An MQTT broker. Without one, it runs its own.")
@click.option("--listen", metavar="ADDRESS", default="127.0.0.1:8480", show_default=True)
@click.option("--public-url", metavar="URL", help="Where gateways on other machines reach it.")
@click.option("--database", metavar="URL", help="A PostgreSQL database. Without one, SQLite.")
@click.option("--dynamic-security", is_flag=True, help="Make gateways' logins in Mosquitto.")
def init(folder: Path, **choices: Any) -> None:
    """Write DIR/cloud.toml, with a new key and an admin token."""
    from onceward_cloud.founding import found

    config = found(folder, **choices)
    click.echo(
        f"Wrote {config}, and beside it cloud.key and admin.token. Keep those secret.\n\nNext:\n"
        f"  onceward cloud run -c {config}\n"
        f"  onceward cloud invite NAME -c {config}  # in another terminal"
    )


@cloud.command()
@_config_option
@click.option("--listen", metavar="ADDRESS", help="For a further worker on the same machine.")
@click.option(
    "--log-level",
    type=click.Choice(["debug", "info", "warning", "error"], case_sensitive=False),
    default="info",
    show_default=True,
)
@click.option("--log-format", type=click.Choice(["text", "json"]), default="text")
def run(config: Path, listen: str | None, log_level: str, log_format: str) -> None:
    """Run a worker. SIGTERM hands its gateways to the others and stops."""
    import logging
    import signal

    import anyio

    from onceward import start_logging

    async def wait(_: "Cloud") -> None:
        with anyio.open_signal_receiver(signal.SIGTERM, signal.SIGINT) as signals:
            logging.getLogger("onceward").info("Running with %s", config)
            await anext(signals)

    start_logging(log_level, log_format)
    _with_cloud(config, wait, serving=True, listen=listen)


@cloud.command()
@click.argument("name")
@click.option("--valid-s", type=int, default=86_400, show_default=True, help="How long it lasts.")
@click.option("--replace", is_flag=True, help="The new gateway takes an enrolled one's place.")
@_config_option
def invite(name: str, valid_s: int, replace: bool, config: Path) -> None:
    """Print a one-time invitation for a gateway that will be called NAME."""
    made = _with_cloud(config, lambda it: it.invite(name, valid_s=valid_s, replace=replace))
    click.echo(made.invitation)
    click.echo(
        f"It works once, until {_time(made.expires_at_ms)}. The gateway's id will be "
        f"{made.gateway_id}.\nOn the gateway: onceward cloudlink join INVITATION --control",
        err=True,
    )


@cloud.command()
@_config_option
@json_option
def gateways(config: Path, as_json: bool) -> None:
    """List the fleet, with who is online and since when."""

    async def everyone(it: "Cloud") -> list["Gateway"]:
        found = await it.gateways()
        while found and (more := await it.gateways(after=found[-1].name)):
            found += more
        return found

    _show(
        _with_cloud(config, everyone),
        as_json,
        NAME=lambda each: each.name,
        STATE=lambda each: "cloned" if each.cloned_at_ms else _ONLINE[each.online],
        SINCE=lambda each: _time(each.cloned_at_ms or each.since_ms),
        OFFER_KEY=lambda each: each.offer_key,
        TAKES=lambda each: ", ".join(each.capabilities),
    )


@cloud.command()
@click.argument("name")
@_config_option
@json_option
def targets(name: str, config: Path, as_json: bool) -> None:
    """List what a gateway exposes, with the states that it last reported."""
    _show(
        _with_cloud(config, lambda it: it.targets(name)),
        as_json,
        TARGET=lambda each: each.target,
        TITLE=lambda each: each.title,
        STATE=lambda each: _pairs(each.state) + ("" if each.current else " (may be old)"),
        OBSERVED=lambda each: _time(each.observed_at_ms),
    )


@cloud.command()
@click.argument("name")
@click.argument("target")
@click.argument("action", metavar="on|off|CAPABILITY")
@click.argument("arguments", default="")
@click.option("--job-id", metavar="ID", help="Sending it again repeats the receipt, not the job.")
@_config_option
@json_option
def send(
    name: str,
    target: str,
    action: str,
    arguments: str,
    job_id: str | None,
    config: Path,
    as_json: bool,
) -> None:
    """Offer a job to a gateway as cloud:admin, and print its receipt.

    Exits 0 if the provider accepted it, 1 if it was refused, and 3 if the outcome is unknown.

    \b
      onceward cloud send flat home/light.lamp on
      onceward cloud send flat home/light.lamp light.brightness.set.v1 '{"percent": 40}'
    """
    from uuid import uuid4

    from onceward import Stage

    asked = str(uuid4()) if job_id is None else job_id, *_intent(action, target, arguments)
    job = _with_cloud(config, lambda it: it.send(name, *asked))
    if as_json:
        print_json(job)
    else:
        click.echo(f"{job.stage}: {job.capability} on {job.target} (job {job.job_id})")
        if reason := job.failure_code or job.detail:
            click.echo(reason)
    if job.stage is not Stage.PROVIDER_ACCEPTED:
        sys.exit(_EXIT_UNKNOWN if job.stage is Stage.UNKNOWN else _EXIT_REFUSED)


@cloud.command()
@click.argument("name")
@_limit_option
@_config_option
@json_option
def jobs(name: str, limit: int, config: Path, as_json: bool) -> None:
    """List a gateway's jobs, newest first."""
    _show(
        _with_cloud(config, lambda it: it.jobs(name, limit=limit)),
        as_json,
        TIME=lambda each: _time(each.offered_at_ms),
        CALLER=lambda each: each.caller,
        JOB=lambda each: each.job_id,
        TARGET=lambda each: each.target,
        STAGE=lambda each: each.stage if each.receipt_at_ms else "unknown: no receipt",
        CODE=lambda each: each.failure_code,
    )


@cloud.command()
@click.option("--gateway", metavar="NAME", help="Only what concerns this gateway.")
@_limit_option
@_config_option
@json_option
def record(gateway: str | None, limit: int, config: Path, as_json: bool) -> None:
    """Show who did what, newest first."""
    _show(
        _with_cloud(config, lambda it: it.record(gateway=gateway, limit=limit)),
        as_json,
        TIME=lambda each: _time(each.at_ms),
        BY=lambda each: each.by,
        WHAT=lambda each: each.kind,
        GATEWAY=lambda each: each.gateway,
        DETAILS=lambda each: _pairs(each.details),
    )


@cloud.command()
@click.argument("name")
@_config_option
def remove(name: str, config: Path) -> None:
    """Remove a gateway, or take its invitation back."""
    _with_cloud(config, lambda it: it.remove(name))
    click.echo(f"{name} is removed. Its jobs and its record stay.")


@cloud.command()
@click.argument("name")
@_config_option
def trust(name: str, config: Path) -> None:
    """Send offers again to a gateway that was cloned, now that only one copy runs."""
    _with_cloud(config, lambda it: it.trust(name))
    click.echo(f"{name} gets offers again.")


@cloud.command("rotate-key")
@_config_option
def rotate_key(config: Path) -> None:
    """Change to a new key for signing offers."""
    number = _with_cloud(config, lambda it: it.rotate_key())
    click.echo(
        f"Made offer key {number}. Each gateway changes to it when it is next online, which "
        "`onceward cloud gateways` shows. Back up the database now."
    )


@cloud.group()
def tokens() -> None:
    """Make, list and revoke operators' API tokens."""


@tokens.command("create")
@click.argument("name")
@click.option("--gateway", multiple=True, metavar="NAME", help="Limit it to these gateways.")
@click.option("--read-only", is_flag=True, help="It can send no job.")
@_config_option
def create_token(name: str, gateway: tuple[str, ...], read_only: bool, config: Path) -> None:
    """Print a new token. Gateways know its holder as cloud:NAME."""
    limited = gateway or None
    click.echo(
        _with_cloud(config, lambda it: it.create_token(name, read_only=read_only, gateways=limited))
    )


@tokens.command("list")
@_config_option
@json_option
def list_tokens(config: Path, as_json: bool) -> None:
    """List the operators who have a token."""
    _show(
        _with_cloud(config, lambda it: it.tokens()),
        as_json,
        NAME=lambda each: each.name,
        MAY=lambda each: "read" if each.read_only else "read and send",
        GATEWAYS=lambda each: ", ".join(each.gateways or ["all"]),
    )


@tokens.command("revoke")
@click.argument("name")
@_config_option
def revoke_token(name: str, config: Path) -> None:
    """End an operator's token."""
    _with_cloud(config, lambda it: it.revoke_token(name))
    click.echo(f"The token of {name} is revoked.")


def _with_cloud(config: Path, work: Callable[["Cloud"], Awaitable[T]], **options: Any) -> T:
    import anyio

    if not config.exists():
        raise OncewardError(
            f"{config} does not exist. Run `onceward cloud init DIR`, or name the file with -c."
        )

    async def call() -> T:
        from onceward_cloud.cloud import open_cloud

        async with open_cloud(config, **options) as opened:
            return await work(opened)

    try:
        return anyio.run(call)
    except ModuleNotFoundError as error:
        raise OncewardError(
            f"The Cloud needs {error.name}, from the extra `cloud`. In Onceward's checkout, run: "
            "pip install '.[cloud]'"
        ) from None


def _intent(action: str, target: str, written: str) -> tuple[str, str, dict[str, Any]]:
    from onceward_plugins.cloudlink.wire import POWER, parse

    if action.lower() in ("on", "off") and not written:
        return POWER, target, {"value": action.lower() == "on"}
    try:
        arguments = parse((written or "{}").encode(errors="surrogateescape"))
    except OncewardError:
        arguments = None
    if "." not in action or not isinstance(arguments, dict):
        raise click.UsageError(
            "After the target, give on, off, or a capability's id and its arguments as a JSON "
            """object, like '{"percent": 40}'."""
        )
    return action, target, arguments


def _show(items: list[T], as_json: bool, **columns: Callable[[T], object]) -> None:
    if as_json:
        print_json(items)
    else:
        print_table(list(columns), ([cell(each) for cell in columns.values()] for each in items))


def _pairs(values: dict[str, Any]) -> str:
    import json

    return " ".join(f"{key}={json.dumps(item, ensure_ascii=False)}" for key, item in values.items())


def _time(at_ms: int | None) -> str:
    import time

    return "" if at_ms is None else time.strftime("%F %T", time.localtime(at_ms / 1000))
