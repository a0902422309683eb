"""A Cloud for a fleet of gateways: it enrols them, shows them and sends them offers.

`__init__.pyi` lists the public names. Each is imported on first use, so `Client` and the rules
need none of the extra's libraries.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
