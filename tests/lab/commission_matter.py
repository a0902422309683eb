"""Bring the lab's lock into the Matter server's fabric, once both are up."""

import asyncio
import sys

import aiohttp

PASSCODE = 20202021


async def answers(http, url):
    while True:
        try:
            return (await http.get(url)).release()
        except aiohttp.ClientConnectionError:
            await asyncio.sleep(0.1)


async def main():
    async with asyncio.timeout(180), aiohttp.ClientSession() as http:
        await answers(http, "http://127.0.0.1:5581/held")
        await answers(http, "http://127.0.0.1:5580/info")
        async with http.ws_connect("http://127.0.0.1:5580/ws") as server:
            command = {"command": "commission_on_network", "args": {"setup_pin_code": PASSCODE}}
            await server.send_json({"message_id": "join", **command})
            while (answer := await server.receive_json()).get("message_id") != "join":
                pass
    if "result" not in answer:
        sys.exit(f"The Matter lock was not commissioned: {answer}")


asyncio.run(main())
