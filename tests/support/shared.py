"""Files by others that tests read from ../shared, beside the checkout.

A test never passes silently for want of one: it is skipped, or fails if REQUIRE_SHARED=1.
"""

import os
from pathlib import Path

import pytest

FOLDER = Path(__file__).resolve().parents[3] / "shared"
CONTRACT = "Clone https://github.com/EvanL1/AetherContracts at 0.1.0-alpha.4 to ../shared/contract."


def absence(name):
    """Why ../shared/`name` cannot be read, or None if it can."""
    if (FOLDER / name).exists():
        return None
    published = name in ("contract", "contract/schemas")
    reason = f"../shared/{name} is absent. {CONTRACT if published else 'See CONTRIBUTING.md.'}"
    if os.environ.get("REQUIRE_SHARED") == "1":
        pytest.fail(reason, pytrace=False)
    return reason


class Shared:
    """`shared / name` is that path, and skips the test if nothing is there."""

    def __truediv__(self, name):
        __tracebackhide__ = True
        if reason := absence(name):
            pytest.skip(reason)
        return FOLDER / name
