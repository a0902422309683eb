"""`target.watch.v1`: see one target's state, such as a sensor's.

It takes no job.
"""

from onceward import Arguments, Capability, hookimpl

onceward_api = 1


class Nothing(Arguments, frozen=True):
    pass


WATCH = Capability(
    id="target.watch.v1",
    summary="See a target's state.",
    sentence="see {target}",
    arguments=Nothing,
    kinds=("*",),
    takes_jobs=False,
    threats=(
        "The holder can follow the state for as long as the grant is in force, and may learn from "
        "it when the home is empty. A state that may be a code is never shown."
    ),
)


@hookimpl
def register_capabilities() -> list[Capability[Nothing]]:
    """Offer this module's capabilities to the gateway."""
    return [WATCH]
