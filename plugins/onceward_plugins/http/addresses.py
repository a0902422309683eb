"""Clients' addresses, grouped as they are handed out.

One IPv6 customer can send from a whole prefix, so a limit never rests on the full address alone.
Text from a forwarded header goes no further than here unless it is an address.
"""

from functools import lru_cache
from ipaddress import IPv6Address, ip_address, ip_network
from typing import NamedTuple

_UNKNOWN = "an unknown address"


class Networks(NamedTuple):
    """An address and the networks around it, widest first."""

    site: str
    """An IPv6 /48, the most that one customer is commonly given, or an IPv4 /24."""
    subscriber: str
    """An IPv6 /64, or an IPv4 address."""
    address: str


def networks_of(host: str) -> Networks:
    """The networks of a peer's or a forwarded address. All that are no address count as one."""
    return _networks_of(host.partition("%")[0][:64])


@lru_cache(maxsize=1024)
def _networks_of(host: str) -> Networks:
    try:
        address = ip_address(host)
    except ValueError:
        return Networks(_UNKNOWN, _UNKNOWN, _UNKNOWN)
    if isinstance(address, IPv6Address):
        address = address.ipv4_mapped or address

    def around(bits: int) -> str:
        return str(ip_network((address, bits), strict=False))

    if address.version == 4:
        return Networks(around(24), str(address), str(address))
    return Networks(around(48), around(64), str(address))
