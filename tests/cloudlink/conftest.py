import pytest

from tests.cloudlink.bench import benched
from tests.cloudlink.schemas import CONTRACT


@pytest.fixture(scope="session")
def contract_schemas(shared):
    """For a test whose whole point is the contract's Schemas."""
    return shared / CONTRACT


@pytest.fixture
async def bench(tmp_path):
    async with benched(tmp_path) as opened:
        yield opened


@pytest.fixture
async def lively(tmp_path):
    """With a quick heartbeat, by which the gateway tells a refusal from an outage."""
    async with benched(tmp_path, heartbeat_interval_ms=400) as opened:
        yield opened
