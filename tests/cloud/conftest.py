import pytest

from tests.cloud.rig import founded, new_database
from tests.support.lab import Lab


@pytest.fixture
async def site(tmp_path):
    """A Cloud as a trial has it, with one worker."""
    async with founded(tmp_path) as made, made.worker():
        yield made


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.interop)])
async def any_site(request, tmp_path):
    """The same, and again on real PostgreSQL and Mosquitto."""
    options = ()
    if request.param == "postgresql":
        options = "--broker", Lab.broker_url, "--database", new_database()
    async with founded(tmp_path, *options, takeover_s=2) as made, made.worker():
        yield made
