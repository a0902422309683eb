"""`Source`, through which a service submits jobs.

It is a service's only way to an effect, and speaks under its own prefix and no other.
"""

from collections.abc import Awaitable, Callable

from onceward.model.job import Receipt, Request


class Source:
    """Turns a service's authenticated requests into jobs. Get one from `host.add_source`.

    Its callers have no authority of their own: each needs a grant.
    """

    def __init__(self, prefix: str, submit: Callable[[Request], Awaitable[Receipt]]) -> None:
        self._prefix = prefix + ":"
        self._submit = submit

    def submit(self, request: Request) -> Awaitable[Receipt]:
        """Start a job now. It keeps its order and runs to its end, whether or not it is awaited.

        Awaiting gives the final receipt, or the stored one for a repeat. It raises `Refusal` only
        where no job was recorded: a conflict, a malformed request, a full disk or a stop.
        """
        if not all(name.startswith(self._prefix) for name in (request.job_id, request.caller)):
            raise ValueError(f"this source's job ids and callers start with {self._prefix}")
        return self._submit(request)
