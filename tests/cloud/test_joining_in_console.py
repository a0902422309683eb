"""An invitation that is pasted into the console of a real `onceward run`."""

import pytest
from anyio.to_thread import run_sync

from tests.cloud.rig import free_port, grant
from tests.console.test_settings import save
from tests.support.processes import GatewayProcess
from tests.support.waiting import until
from tests.support.web import ADMIN_TOKEN

pytestmark = pytest.mark.anyio


async def test_a_pasted_invitation_joins_and_replaces_a_link_only_when_told_to(site):
    home = await site.new_home("flat", grant("cloud:old"))
    (home.folder / "admin.token").write_text(ADMIN_TOKEN)
    listen = f"127.0.0.1:{free_port()}"
    with home.config.open("a") as config:
        config.write(f'[plugins.http]\nlisten = "{listen}"\nadmin_token_file = "admin.token"\n')
    admin, gateway = await site.client(ADMIN_TOKEN, f"http://{listen}"), GatewayProcess(home.config)
    await run_sync(gateway.start)
    try:
        assert "cloud:old" in (await admin.get("/settings/plugins/cloudlink")).text
        first, second = [(await site.cloud.invite(name)).invitation for name in ("flat", "barn")]
        assert "Restarting" in (await save(admin, "cloudlink", {"invitation": first})).text
        await until(lambda: gateway.log.count("Running with") == 2)
        await site.ready("flat")
        refused = await save(admin, "cloudlink", {"invitation": second})
        assert "already linked" in refused.json()["detail"]
        await save(admin, "cloudlink", {"invitation": second, "replace": "on"})
        await site.ready("barn")
        assert first not in gateway.log + home.config.read_text()
    finally:
        gateway.kill()
