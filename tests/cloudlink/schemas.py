"""The published JSON Schemas, as a judge that shares no code with the gateway."""

import json
import warnings
from contextlib import asynccontextmanager
from functools import cache
from pathlib import Path

from jsonschema_rs import Draft202012Validator, Registry

from onceward_conformance import ReferenceCloud
from tests.support.shared import Shared, absence

ROOT = Path(__file__).resolve().parents[2]
EXTENSION = Draft202012Validator(
    json.loads((ROOT / "docs/schemas/capability-control.v1.schema.json").read_text())
)
CONTRACT = "contract/schemas"


@cache
def _published():
    documents = [json.loads(path.read_text()) for path in (Shared() / CONTRACT).glob("*/*/*.json")]
    registry = Registry([(each["$id"], each) for each in documents])
    return {
        each["$id"].removesuffix(".schema.json"): Draft202012Validator(each, registry=registry)
        for each in documents
    }


def check(message):
    """The message must fit its Schema. If that is absent, pytest's summary says so."""
    kind = message["message_kind"]
    if kind.startswith("capability-"):
        EXTENSION.validate(message)
    elif reason := absence(CONTRACT):
        warnings.warn(f"Skipped the check of messages against Schemas: {reason}", stacklevel=1)
    else:
        _published()[kind.replace("heartbeat-ack", "heartbeat")].validate(message)


class _Witness(ReferenceCloud):
    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.uplinks = set()

    def _hear(self, topic, payload):
        self.uplinks.add(payload)
        super()._hear(topic, payload)


@asynccontextmanager
async def checked_cloud(broker, **options):
    """A reference Cloud. Whatever a gateway sends to it must fit the Schemas."""
    async with _Witness(broker, **options) as cloud:
        yield cloud
    for payload in cloud.uplinks:
        check(json.loads(payload))
