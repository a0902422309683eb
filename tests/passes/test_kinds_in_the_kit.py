"""Each built-in kind of lock passes, on its real stack, the kit that a stranger's must pass."""

from contextlib import asynccontextmanager

import pytest

from onceward_conformance import LockKit
from tests.passes.household import RealHome
from tests.support.matter import MatterDoor
from tests.support.zwave import UserCodeLock, UserCredentialLock

LOCKS = {
    "matter": MatterDoor,
    "user_code": lambda lab: UserCodeLock(lab, 4),
    "user_credential": lambda lab: UserCredentialLock(lab, 3),
}


@pytest.mark.interop
@pytest.mark.parametrize("check", LockKit({}, peer=None, config=None, lock="").checks)
@pytest.mark.parametrize("kind", LOCKS)
def test_a_built_in_kind_passes_the_kit(lab, kind, check):
    lock = LOCKS[kind](lab)

    @asynccontextmanager
    async def peer():
        lock.empty()
        try:
            yield lock
        finally:
            lock.behave("well")

    def config(_, folder):
        return RealHome(lab).adapter_table(folder)

    LockKit({}, peer=peer, config=config, lock=f"home/{lock.entity_id}").checks[check]()
