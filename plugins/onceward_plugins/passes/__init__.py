"""Guest passes: a link, and optionally a door code, that work for a while and then stop."""

import lazy_loader

# The names are listed in __init__.pyi. They load on first use, so that `--help` is quick.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
