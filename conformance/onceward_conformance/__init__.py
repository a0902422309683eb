"""Test tools: a virtual home, a broker, a reference Cloud and the kits that check a plugin.

`__init__.pyi` lists the public names. Each is imported on first use.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
