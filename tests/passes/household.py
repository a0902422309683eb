"""A gateway with reserved slots above the virtual home, and a clock that a test can move."""

import time
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from itertools import count

from onceward_plugins.passes.model import Pass
from onceward_plugins.passes.store import Passes
from tests.support.waiting import until
from tests.support.web import ADMIN_TOKEN, serving_config

LOCK, LAMP = "home/lock.node_2", "home/light.lamp"
SET, CLEAR = "zwave_js.set_lock_usercode", "zwave_js.clear_lock_usercode"
HOUR_MS = 3_600_000

_presses = count()


class RealHome:
    """Stands where the virtual home does, for the lab's Home Assistant."""

    def __init__(self, lab):
        self.lab = lab

    def adapter_table(self, folder):
        (folder / "ha.token").write_text(self.lab.token)
        table = f'type = "homeassistant"\nurl = "{self.lab.url}"\ntoken_file = "ha.token"'
        return f"[adapters.home]\n{table}\n"


class Household:
    """`async with household.running():` may be entered again, which is a restart."""

    def __init__(self, folder, home, lock=LOCK):
        self.folder, self.home, self.lock = folder, home, lock
        self.config = folder / "gateway.toml"
        self.offset_ms = 0
        self.plugins = None
        (folder / "admin.token").touch(0o600)
        (folder / "admin.token").write_text(ADMIN_TOKEN)
        self.configure()

    def configure(self, slots=(8, 9), http="", retry_s=0.05, adapter=None, extra=""):
        locks = f'[[plugins.passes.locks]]\ntarget = "{self.lock}"\nslots = {list(slots)}\n'
        self.config.write_text(
            'data_dir = "data"\ntime_zone = "Europe/Paris"\n'
            f"{adapter or self.home.adapter_table(self.folder)}\n"
            f'[plugins.http]\nlisten = "127.0.0.1:0"\nadmin_token_file = "admin.token"\n{http}\n'
            f"[plugins.passes]\nretry_s = {retry_s}\n{locks if slots else ''}{extra}"
        )

    def now_ms(self):
        return int(time.time() * 1000) + self.offset_ms

    def at(self, hours):
        """A time so many hours from now."""
        return datetime.fromtimestamp(self.now_ms() // 1000 + hours * 3600, UTC).isoformat()

    @asynccontextmanager
    async def running(self):
        async with serving_config(
            self.config, wall_ms=self.now_ms, plugins=self.plugins
        ) as self.site:
            self.host, self.admin = self.site.host, self.site.admin
            await until(lambda: self.host.providers["home"].ready)
            yield self

    async def order(self, name="Ana", starts=None, ends=2, **more):
        body = {"name": name, "ends_at": self.at(ends), "targets": [LAMP], "locks": [self.lock]}
        if starts is not None:
            body["starts_at"] = self.at(starts)
        return await self.admin.post("/v1/passes", json=body | more)

    async def issue(self, *arguments, **more):
        answer = await self.order(*arguments, **more)
        assert answer.status_code == 201, answer.text
        return answer.json()

    async def issue_many(self, count):
        """Passes of two hours, put straight into the database, as years of guests would be."""
        passes = Passes(self.host)

        def work(tx):
            window = {"starts_at_ms": tx.now_ms, "ends_at_ms": tx.now_ms + 2 * HOUR_MS}
            for number in range(count):
                bare = {"targets": (), "codes": (), "code_length": 6}
                each = Pass(id=f"{number:016x}", name=f"Guest {number}", **bare, **window)
                passes.add(tx, each, None)
                self.host.grants.put(tx, each.grant_set(""), by="api:admin")

        await self.host.write(work)

    async def issue_and_set(self, *arguments, **more):
        issued = await self.issue(*arguments, **more)
        await self.code_is(issued, state="set")
        return issued

    async def do(self, issued, action, **body):
        return await self.admin.post(f"/v1/passes/{issued['id']}/{action}", json=body)

    async def code(self, issued):
        return (await self.admin.get(f"/v1/passes/{issued['id']}")).json()["codes"][0]

    async def code_is(self, issued, saying="", **wanted):
        async def check():
            code = await self.code(issued)
            return code if code | wanted == code and saying in code["detail"] else None

        try:
            return await until(check)
        except TimeoutError:
            raise AssertionError(f"The code stayed {await self.code(issued)}") from None

    async def visit(self, issued):
        return await self.site.anonymous.post("/guest/pass", json={"secret": secret_of(issued)})

    async def press(self, issued, on=True, press_id=None, switch=0):
        press = {"press_id": press_id or f"press-{next(_presses):04}", "switch": switch, "on": on}
        body = {"secret": secret_of(issued), **press}
        return await self.site.anonymous.post("/guest/presses", json=body)

    async def as_guest(self, issued, route, **body):
        body["secret"] = secret_of(issued)
        return await self.site.anonymous.post(f"/guest/{route}", json=body)

    async def use(self, issued, capability, target, **arguments):
        job = {"job_id": f"job-{next(_presses):06}", "capability": capability}
        job |= {"target": self.host.find_target(target).identity, "arguments": arguments}
        return (await self.as_guest(issued, "jobs", **job)).json()

    async def change(self, issued, **body):
        return await self.admin.patch(f"/v1/passes/{issued['id']}", json=body)

    def hours(self, starts, ends):
        """A line of weekly hours that next begin and end so many hours from now."""
        zone = self.host.time_zone
        start, end = (datetime.fromisoformat(self.at(n)).astimezone(zone) for n in (starts, ends))
        return f"{start:%a %H:%M}-{end:%H:%M}"

    async def press_is_accepted(self, issued):
        return (await self.press(issued)).json().get("stage") == "provider-accepted"

    def stored(self):
        """Every byte in the data folder."""
        files = (self.folder / "data").iterdir()
        return b"".join(
            f.read_bytes() for f in sorted(files) if f.is_file() and "-shm" not in f.name
        )

    async def findings(self, saying):
        return [each for each in await self.host.findings() if saying in each.detail]

    async def timeline(self, **query):
        answer = await self.admin.get("/v1/timeline", params=query)
        assert answer.status_code == 200, answer.text
        return answer.json()["moments"]

    async def told(self, saying, **query):
        """The timeline's lines that say this, once there is one."""

        async def lines():
            return [each for each in await self.timeline(**query) if saying in each["text"]]

        return await until(lines)

    async def slots(self):
        """There are none until the plugin has found its lock, just after the adapter is ready."""
        locks = (await self.admin.get("/v1/passes")).json()["locks"]
        assert len(locks) <= 1
        return {each["slot"]: each["state"] for lock in locks for each in lock["slots"]}

    async def slot_is(self, slot, state):
        async def check():
            return (await self.slots()).get(slot) == state

        await until(check)

    async def looked_again(self):
        """Have the lock read twice more, each a chance to send a job. It borrows slot 9."""
        self.home.lock.codes[9] = "55013"
        await self.host.ask("reload", object)
        await self.slot_is(9, "stray")
        del self.home.lock.codes[9]
        await self.host.ask("reload", object)
        await self.slot_is(9, "empty")


def secret_of(issued):
    return issued["link"].partition("#")[2]
