"""How people and their rights read in the timeline and the console."""

from onceward_plugins.identity.people import SOURCE
from onceward_plugins.identity.rights import ANSWER
from onceward_plugins.wording import Wording


class PeopleWording(Wording):
    """The names themselves come from the control `identity.names`, which programs use too."""

    def unnamed(self, caller: str) -> str | None:
        return "a deleted person" if caller.startswith(f"{SOURCE}:") else None

    def right(self, capability: str) -> str | None:
        if not capability.startswith(ANSWER):
            return None
        return f"has the right “{capability.removeprefix(ANSWER)}”"
