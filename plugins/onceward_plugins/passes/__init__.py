"""Guest passes: a link, and optionally a door code, that work for a while and then stop."""

from onceward_plugins.passes.desk import PassDesk, PassState, PassTerms

__all__ = ["PassDesk", "PassState", "PassTerms"]
