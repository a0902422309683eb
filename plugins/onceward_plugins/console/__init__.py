"""The owner's pages: overview, devices, jobs, grants and credentials, and what a plugin may add."""

import lazy_loader

# The names are listed in __init__.pyi. They load on first use, so that `--help` is quick.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
