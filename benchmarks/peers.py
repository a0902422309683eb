"""The addresses of the real Home Assistant and Mosquitto, and a client for the former."""

import json
from pathlib import Path
from typing import Any

import anyio
import httpx

from benchmarks.processes import Meter

HOME_URL = "http://127.0.0.1:8123"
BROKER_URL = "mqtt://127.0.0.1:1883"
SWITCHES = [f"switch.bench_{number}" for number in range(32)]
PATIENCE_S = 120


class Home:
    """The lab's Home Assistant, whose switchboard (tests/benchmarks/lab) counts the calls."""

    def __init__(self, lab: Path, client: httpx.AsyncClient) -> None:
        self.token: str = json.loads((lab / "tokens.json").read_text())["owner"]
        self.meter = Meter(int((lab / "ha.pid").read_text()))
        self.is_on = dict.fromkeys(SWITCHES, False)
        """What each switch was last asked to be."""
        self._client = client

    async def calls(self) -> int:
        """How many effects have arrived."""
        return int((await self._count())["calls"])

    async def version(self) -> str:
        return str((await self._request("GET", "config"))["version"])

    async def resize(self, switches: int) -> None:
        with anyio.fail_after(PATIENCE_S):
            while (await self._request("GET", "core/state"))["state"] != "RUNNING":
                await anyio.sleep(0.2)
            await self._request("POST", "services/switchboard/resize", {"switches": switches})
            while (await self._count())["switches"] != switches:
                await anyio.sleep(0.2)

    async def arm_automation(self) -> None:
        """It was loaded before the lab had set MQTT up, and so has not subscribed yet."""
        for action in ("turn_off", "turn_on"):
            await self._request("POST", f"services/automation/{action}", {"entity_id": "all"})

    async def _count(self) -> Any:
        answer = await self._request("POST", "services/switchboard/count?return_response")
        return answer["service_response"]

    async def _request(self, method: str, path: str, data: Any = None) -> Any:
        headers = {"Authorization": f"Bearer {self.token}"}
        response = await self._client.request(
            method, f"{HOME_URL}/api/{path}", json=data, headers=headers, timeout=PATIENCE_S
        )
        return response.raise_for_status().json()
