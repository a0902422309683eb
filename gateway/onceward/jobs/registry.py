"""Everything that plugins have registered with a running gateway, as the pipeline reads it."""

from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

from onceward.calls import Calls
from onceward.model.capability import Binding, Capability, Operation
from onceward.model.grant import Grant
from onceward.model.job import Outcome, Plan, Receipt
from onceward.model.provider import Provider
from onceward.model.target import Target
from onceward.registered import Registered, RegisteredByName
from onceward.store.transaction import Transaction

ObstacleCheck = Callable[[str, str, str, bool], Awaitable[Iterable[str]]]
GrantCheck = Callable[[Grant], str | None]
Policy = Callable[[Plan], None]
OnFinal = Callable[[Transaction, Receipt, bytes], None]
ReceiptListener = Callable[[Receipt, Mapping[str, float]], object]


class Sender(Protocol):
    """As much of an `Adapter` as a job needs."""

    timeout_s: float

    def check(self, target: Target, operation: Operation) -> None: ...

    async def invoke(self, target: Target, operation: Operation) -> Outcome: ...


@dataclass
class Registry:
    """Whatever a part can add to is `Registered`, so that it goes if the part fails to start."""

    capabilities: Mapping[str, Capability[Any]]
    bindings: Mapping[tuple[str, str], Binding[Any]]
    """By capability id and adapter type."""
    refused: Callable[..., None]
    """Audits a refusal that made no job."""
    adapters: RegisteredByName[Sender] = field(default_factory=lambda: RegisteredByName("adapter"))
    providers: dict[str, Provider] = field(default_factory=dict)
    sources: RegisteredByName[OnFinal | None] = field(
        default_factory=lambda: RegisteredByName("source")
    )
    grant_checks: RegisteredByName[GrantCheck] = field(
        default_factory=lambda: RegisteredByName("source")
    )
    """By source: why it could never use a grant that the owner has written."""
    obstacle_checks: Registered[ObstacleCheck] = field(default_factory=Registered)
    policies: Registered[Policy] = field(default_factory=Registered)
    receipt_listeners: Registered[ReceiptListener] = field(default_factory=Registered)
    contributions: Registered[object] = field(default_factory=Registered)
    """What plugins offer to one another. The core never looks inside."""
    controls: Calls = field(
        default_factory=lambda: Calls(
            "Nothing answers {name}. Enable its plugin in the configuration, "
            "or see why it failed with `onceward plugins`."
        )
    )
