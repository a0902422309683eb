"""The broker connection by which operations send: offers, and orders to the broker itself.

It is opened when it is first needed, and again when it is next needed after it has ended.
"""

from collections.abc import Callable

import anyio
from anyio.abc import TaskGroup, TaskStatus

from onceward_adapters.mqtt import BrokerError, Connection, connect
from onceward_cloud.settings import Broker
from onceward_plugins.http import HttpError


def broker_unavailable(cause: object) -> HttpError:
    return HttpError(503, "BROKER_UNAVAILABLE", f"The Cloud cannot use its broker. {cause}")


class Outlet:
    """One connection for any number of tasks."""

    def __init__(self, broker: Broker, tasks: TaskGroup) -> None:
        self.listeners: dict[str, Callable[[bytes], object]] = {}
        """By topic. Each connection subscribes to them."""
        self._broker = broker
        self._tasks = tasks
        self._connection: Connection | None = None
        self._failure: BrokerError | None = None
        self._attempts = 0
        self._opening = anyio.Lock()

    async def open(self) -> Connection:
        """The connection, or `Refusal`. Those who waited for an attempt share its outcome."""
        if not self._connection:
            attempts = self._attempts
            async with self._opening:
                if attempts == self._attempts and not self._connection:
                    await self._tasks.start(self._hold)
                    self._attempts += 1
        if not self._connection:
            raise broker_unavailable(self._failure)
        return self._connection

    async def _hold(self, task_status: TaskStatus[None]) -> None:
        try:
            async with connect(self._broker) as connection:
                await connection.subscribe(*self.listeners)
                self._connection = connection
                task_status.started()
                async for message in connection:
                    if listener := self.listeners.get(message.topic):
                        listener(message.payload)
        except BrokerError as error:
            self._failure = error
            if not self._connection:
                task_status.started()
            self._connection = None
