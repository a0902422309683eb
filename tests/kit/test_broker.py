import asyncio

import pytest

from onceward_conformance import Broker


@pytest.mark.anyio
async def test_restarts_do_not_pile_up_exception_handlers():
    async with Broker() as broker:
        handler = asyncio.get_running_loop().get_exception_handler()
        await broker.restart()
        assert asyncio.get_running_loop().get_exception_handler() is handler
