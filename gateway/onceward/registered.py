"""Collections of what plugins register: sources, policies, listeners, routes and the like.

Each entry belongs to the part that was being constructed or started when it was added, whoever
holds the collection. If that part fails, the entry goes.
"""

from collections.abc import Callable, Iterator, Mapping, ValuesView
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Generic, TypeVar

from onceward.errors import PluginMistake

T = TypeVar("T")

_registering: ContextVar["Registrant | None"] = ContextVar("registering", default=None)


class Registrant:
    """One adapter or service, as the owner of all that is registered inside `registering`."""

    def __init__(self) -> None:
        self.withdrawn = False
        self._undo: list[Callable[[], object]] = []

    @contextmanager
    def registering(self) -> Iterator[None]:
        token = _registering.set(self)
        try:
            yield
        finally:
            _registering.reset(token)

    def withdraw(self) -> None:
        """Take back every entry, newest first, and any that a leftover task adds later."""
        self.withdrawn = True
        while self._undo:
            self._undo.pop()()


def on_withdrawal(undo: Callable[[], object]) -> None:
    """Call `undo` if the part that is now registering fails, or at once if it has failed."""
    if registrant := _registering.get():
        registrant._undo.append(undo)
        if registrant.withdrawn:
            registrant.withdraw()


class Registered(Generic[T]):
    """What plugins have added, in order. A plugin that fails to start loses what it added.

    Keep in one of these, never in a list, whatever your service lets other plugins register.
    """

    def __init__(self) -> None:
        self._items: dict[object, T] = {}

    def __iter__(self) -> Iterator[T]:
        return iter(tuple(self._items.values()))

    def __len__(self) -> int:
        return len(self._items)

    def add(self, item: T) -> None:
        """Add an item for the plugin that is being constructed or started."""
        key = object()
        self._items[key] = item
        on_withdrawal(lambda: self._items.pop(key))


class RegisteredByName(Mapping[str, T]):
    """Like `Registered`, as a mapping. `what` names the kind of item in errors: "source"."""

    def __init__(self, what: str) -> None:
        self._what = what
        self._items: dict[str, T] = {}

    def __getitem__(self, name: str) -> T:
        return self._items[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._items)

    def __len__(self) -> int:
        return len(self._items)

    def values(self) -> ValuesView[T]:
        """The items, in order."""
        return self._items.values()

    def add(self, name: str, item: T) -> None:
        """Add an item under a name. Raises ValueError if the name is taken."""
        if name in self._items:
            raise PluginMistake(f"the {self._what} {name} is already registered")
        self._items[name] = item
        on_withdrawal(lambda: self._items.pop(name))
