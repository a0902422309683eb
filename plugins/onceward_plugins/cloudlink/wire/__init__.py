"""CloudLink's protocol, with no I/O, as both a gateway and a Cloud use it.

`__init__.pyi` lists the public names. Each is imported on first use.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
