"""Run python-matter-server without the downloads that it starts with."""

import asyncio
from pathlib import Path

from matter_server.server import server, vendor_info
from matter_server.server.__main__ import main


async def await_test_roots(folder, **_):
    """The lock brings the roots that vouch for it."""
    while not (Path(folder) / "complete").exists():
        await asyncio.sleep(0.1)


async def know_no_vendors(_):
    pass


server.fetch_certificates = await_test_roots
vendor_info.VendorInfo._fetch_vendors = know_no_vendors
main()
