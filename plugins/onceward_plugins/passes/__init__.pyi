from .model import is_pass
from .plugin_api import GuestPasses, PassState, PassTerms

__all__ = ["GuestPasses", "PassState", "PassTerms", "is_pass"]
