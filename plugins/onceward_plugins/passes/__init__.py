"""Guest passes: a link, and optionally a door code, that work for a while and then stop."""

from onceward_plugins.passes.model import is_pass
from onceward_plugins.passes.plugin_api import GuestPasses, PassState, PassTerms

__all__ = ["GuestPasses", "PassState", "PassTerms", "is_pass"]
