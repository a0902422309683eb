import gc
import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.support.lab import Lab
from tests.support.shared import Shared

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_collection_finish():
    gc.freeze()  # Or every full collection walks through all the modules that the tests import.


@pytest.fixture(scope="session")
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="session")
def shared():
    return Shared()


@pytest.fixture(scope="session")
def lab():
    if "RUN" not in os.environ:
        pytest.fail("The real peers are not running. Use `make interop` or tests/lab/run.sh.")
    return Lab(Path(os.environ["RUN"]))
