"""Whether a form should offer sight of a target. A grant of it is accepted either way."""

from onceward import Located


def shows_a_state(found: Located) -> bool:
    """False for a service target, and for one whose state is always kept secret."""
    if found.target.traits.secret_options:
        return False
    # An adapter may report a state without declaring a point.
    seen = found.provider.observation(found.target)
    return bool(found.target.points or (seen and seen.state))
