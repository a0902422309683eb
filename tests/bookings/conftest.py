import pytest

from onceward_conformance import VirtualHome
from tests.bookings.site import Let, booking_site


@pytest.fixture
def site():
    with booking_site() as site:
        yield site


@pytest.fixture
async def stopped(tmp_path, site):
    async with VirtualHome() as home:
        home.add_everyday_devices()
        yield Let(tmp_path, home, site)


@pytest.fixture
async def let(stopped):
    async with stopped.running():
        yield stopped
