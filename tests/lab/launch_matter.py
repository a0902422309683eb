"""Run python-matter-server without the downloads that it starts with, and with less patience."""

import asyncio
from pathlib import Path

from matter_server.server import device_controller, server, vendor_info
from matter_server.server.__main__ import main


async def await_test_roots(folder, **_):
    """The lock brings the roots that vouch for it."""
    while not (Path(folder) / "complete").exists():
        await asyncio.sleep(0.1)


async def know_no_vendors(_):
    pass


server.fetch_certificates = await_test_roots
vendor_info.VendorInfo._fetch_vendors = know_no_vendors
# It would take minutes to notice that the lock is gone.
device_controller.NODE_SUBSCRIPTION_CEILING_WIFI = 1
device_controller.NODE_RESUBSCRIBE_ATTEMPTS_UNAVAILABLE = 0
main()
