"""What a plugin implements: an adapter for each provider, or one service."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar, Generic, TypeVar

from onceward.model.capability import Capability, Operation
from onceward.model.health import Finding
from onceward.model.job import Outcome
from onceward.model.settings import Settings
from onceward.model.target import Target
from onceward.plugins.hosts import AdapterHost, Host
from onceward.store.transaction import Transaction

S = TypeVar("S", bound=Settings)


class Part(Generic[S]):
    """What adapters and services share. A constructor registers things and does no I/O."""

    settings: S
    settings_type: ClassVar[type[Settings]] = Settings
    migrations: ClassVar[tuple[str, ...]] = ()
    """SQL scripts, run once each, in order. Start table names with the plugin's name."""
    reloadable: ClassVar[tuple[str, ...]] = ()
    """The settings that may change without a restart."""

    async def start(self) -> None:
        """Load stored state, within 10 s. Also runs for a command on a stopped gateway."""

    async def run(self) -> None:
        """Work until cancelled. If it raises, it is logged and run again after a pause."""

    async def reloaded(self) -> None:
        """The configuration was read again, and `self.settings` is the new table."""

    async def findings(self, *, probe: bool) -> Iterable[Finding]:
        """What the owner should know. Use the network only if `probe`, and cause no effect."""
        return ()


class Adapter(Part[S], ABC):
    """One connection to one provider. `run` keeps it up and reports through `self.host`."""

    kind: ClassVar[str] = ""
    """The provider's public name, such as `home-assistant`. By default the adapter's type."""
    timeout_s: float = 10.0
    """After this, `invoke` is cancelled and the job is `unknown`."""

    def __init__(self, host: AdapterHost, settings: S) -> None:
        self.host = host
        self.settings = settings

    @abstractmethod
    def check(self, target: Target, operation: Operation) -> None:
        """Raise `Refusal` for an operation that is unknown or excluded, or that names a target."""

    @abstractmethod
    async def invoke(self, target: Target, operation: Operation) -> Outcome:
        """Send a checked operation, once. Never retry it, and never queue it for later."""


class Service(Part[S]):
    """Everything else: sources, policies, routes and background work."""

    needs: ClassVar[tuple[str, ...]] = ()
    """Plugins that must be enabled. They are constructed and started first."""
    after: ClassVar[tuple[str, ...]] = ()
    """Plugins that come first if they are enabled."""
    brings: ClassVar[tuple[str, ...]] = ()
    """Plugins of the same package that are enabled along with this one."""

    def __init__(self, host: Host, settings: S) -> None:
        self.host = host
        self.settings = settings

    @classmethod
    def check_settings(
        cls,
        settings: S,
        capabilities: Mapping[str, Capability[Any]],
        adapter_types: Mapping[str, str],
    ) -> None:
        """Raise `ValueError("key: problem")` if the table does not fit the rest of the file.

        It runs at each load, so `onceward check` reports the mistake and a reload refuses it.
        """

    async def stop(self) -> None:
        """The last job has ended. Deliver what is owed, within 2 s; then `run` is cancelled."""

    def restored(self, tx: Transaction) -> None:
        """This is the first start after a restore or lost commits. Suspend what gives access."""

    def confirmed(self, tx: Transaction) -> None:
        """The owner has reviewed what was restored. Lift the suspension."""

    def gauges(self) -> Mapping[str, float]:
        """Current figures, published as `onceward_PLUGIN_NAME`. The names must be fixed."""
        return {}
