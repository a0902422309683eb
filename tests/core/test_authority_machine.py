"""Grants, edits, renames, restarts, failed plugins and clock steps in any order, against a model.

In the model a grant is one object that holds its own device and its own count.
"""

import tempfile
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import count, product
from pathlib import Path

from anyio.from_thread import start_blocking_portal
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from onceward import Grant, GrantSet
from tests.core.flaky import BLINK, Flaky
from tests.core.rig import HOUR_MS, POWER, START_MS, Rig, grant, request
from tests.support.memory import target

CALLERS = ("test:a", "test:b")
NAMES = ("switch.plug", "switch.garage", "switch.spare")
DEVICES = ("A", "B")
ENDS_AT, ENDS_AT_MS = "2027-01-15 10:00", START_MS + 2 * HOUR_MS

limits = st.sampled_from([1, 2, None])
picks = st.integers(0, 99)


@dataclass(eq=False)
class Modelled:
    who: str
    capability: str
    name: str
    value: bool | None
    max_uses: int | None
    timed: bool = False
    label: str | None = None
    """Its name in the file, or its id in the store."""
    device: str | None = None
    used: int = 0

    @property
    def subject(self):
        return self.who, self.capability, self.name, self.value

    def in_file(self):
        lines = [
            f"arguments = {{ value = {str(self.value).lower()} }}" * (self.value is not None),
            f"max_uses = {self.max_uses}" * bool(self.max_uses),
            f'ends_at = "{ENDS_AT}"' * self.timed,
            f'name = "{self.label}"' * bool(self.label),
        ]
        more = "\n".join(lines)
        return grant(f"home/{self.name}", who=self.who, capability=self.capability, more=more)

    def in_store(self):
        only = Grant(
            who=self.who,
            capability=self.capability,
            targets=(f"home/{self.name}",),
            arguments={} if self.value is None else {"value": (self.value,)},
        )
        end_ms = ENDS_AT_MS if self.timed else None
        return GrantSet(id=self.label, grants=(only,), max_uses=self.max_uses, ends_at_ms=end_ms)


new_grants = st.builds(
    Modelled,
    who=st.sampled_from(CALLERS),
    capability=st.sampled_from([POWER, BLINK]),
    name=st.sampled_from(NAMES[:2]),
    value=st.sampled_from([True, False, None]),
    max_uses=limits,
    timed=st.sampled_from([False, False, True]),
)


class Authority(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.outer, self.running = ExitStack(), ExitStack()
        self.rig = Rig(Path(self.outer.enter_context(tempfile.TemporaryDirectory())))
        self.rig.plugins["flaky"] = self.flaky = Flaky()
        self.portal = self.outer.enter_context(start_blocking_portal())
        self.outer.enter_context(self.running)
        self.file, self.removed, self.stored = [], [], []
        self.named = dict(zip(NAMES, DEVICES, strict=False))
        self.numbers, self.latest_ms, self.reached = count(), START_MS, []

    def teardown(self):
        self.outer.close()

    # The model.

    def awake(self, grants):
        return [each for each in grants if each.capability == POWER or not self.flaky.broken]

    def settle(self):
        for each in self.file + self.stored:
            each.device = each.device or self.named.get(each.name)

    def allowing(self, who, capability, name, value):
        device = self.named.get(name)
        mine = [
            each
            for each in self.awake(self.file + self.stored)
            if (each.who, each.capability) == (who, capability) and each.device
        ]
        standing = [each for each in mine if not each.timed or self.latest_ms < ENDS_AT_MS]
        meant = {each.device for each in mine if each.name == name}
        if device not in meant and any(each.name == name for each in standing):
            return []
        return [
            each
            for each in standing
            if each.device == device
            and each.value in (None, value)
            and each.used < (each.max_uses or 999)
            and (not each.timed or self.rig.now_ms == self.latest_ms)
        ]

    # What the owner, the home and the callers do.

    def apply(self, restart):
        self.rig.configure("[plugins.flaky]\n" + "".join(each.in_file() for each in self.file))
        self.rig.home.targets = [target(name, id=device) for name, device in self.named.items()]
        if restart:
            self.running.close()
            self.running.enter_context(self.portal.wrap_async_context_manager(self.rig.open()))
        else:
            self.portal.call(self.rig.host.ask, "reload", type(None))
        self.settle()

    def write(self, work):
        async def written():
            return await self.rig.host.write(work)

        return self.portal.call(written)

    @initialize(
        grants=st.lists(new_grants, min_size=2, max_size=4, unique_by=lambda g: g.subject[:3])
    )
    def start(self, grants):
        """Unnamed grants come in pairs that only their values tell apart. One starts spent."""
        for each in grants:
            self.file += [replace(each, value=True, max_uses=1), replace(each, value=False)]
        self.apply(restart=True)
        self.send_one(*self.file[0].subject)

    @rule(new=new_grants, place=picks, named=st.booleans(), restart=st.booleans())
    def add_to_the_file(self, new, place, named, restart):
        if self.awake([new]) and all(new.subject != g.subject for g in self.file + self.removed):
            new.label = f"n{next(self.numbers)}" if named else None
            self.file.insert(place % (len(self.file) + 1), new)
            self.apply(restart)

    @precondition(lambda self: self.awake(self.file))
    @rule(pick=picks, restart=st.booleans())
    def delete_from_the_file(self, pick, restart):
        self.removed.append(gone := picked(self.awake(self.file), pick))
        self.file.remove(gone)
        self.apply(restart)

    @precondition(lambda self: self.awake(self.removed))
    @rule(pick=picks, restart=st.booleans())
    def put_back(self, pick, restart):
        self.file.insert(0, back := picked(self.awake(self.removed), pick))
        self.removed.remove(back)
        back.device = None
        self.apply(restart)

    @precondition(lambda self: self.awake(self.file))
    @rule(pick=picks, max_uses=limits, restart=st.booleans())
    def edit_a_limit_and_reorder(self, pick, max_uses, restart):
        picked(self.awake(self.file), pick).max_uses = max_uses
        self.file.reverse()
        self.apply(restart)

    @rule(new=new_grants)
    def store(self, new):
        if self.awake([new]):
            new.label = f"test:{next(self.numbers)}"
            self.stored.append(new)
            self.write(lambda tx: self.rig.host.grants.put(tx, new.in_store(), by="test"))
            self.settle()

    @precondition(lambda self: self.awake(self.stored))
    @rule(pick=picks, max_uses=limits, revoke=st.booleans())
    def change_a_stored_grant(self, pick, max_uses, revoke):
        grants, chosen = self.rig.host.grants, picked(self.awake(self.stored), pick)
        chosen.max_uses = max_uses
        if revoke:
            self.stored.remove(chosen)
            self.write(lambda tx: grants.revoke(tx, chosen.label, by="test"))
        else:
            self.write(lambda tx: grants.put(tx, chosen.in_store(), by="test"))

    @rule(names=st.permutations(NAMES), while_stopped=st.booleans())
    def rename(self, names, while_stopped):
        self.named = dict(zip(names, DEVICES, strict=False))
        if while_stopped:
            return self.apply(restart=True)
        targets = [target(name, id=device) for name, device in self.named.items()]
        self.portal.call(self.rig.home.host.set_topology, targets)
        return self.settle()

    @rule(name=st.sampled_from(NAMES[:2]))
    def repin(self, name):
        naming = [each for each in self.file + self.stored if each.name == name]
        if naming and name in self.named:
            self.portal.call(lambda: self.rig.host.ask("targets.repin", str, target=f"home/{name}"))
            for each in naming:
                each.device = self.named[name]

    @rule()
    def break_or_mend_the_plugin(self):
        self.flaky.broken = not self.flaky.broken
        self.apply(restart=True)

    @rule(hours=st.integers(-1, 2))
    def step_the_clock(self, hours):
        self.rig.now_ms += hours * HOUR_MS
        self.latest_ms = max(self.latest_ms, self.rig.now_ms)
        self.rig.host.clock.now_ms()

    @rule(jobs=st.lists(st.tuples(picks, st.booleans()), min_size=1, max_size=6))
    def send(self, jobs):
        """Each job aims at some grant, by the name that it gives or by its device's name now."""
        for pick, value in jobs if self.file + self.stored else ():
            aim = picked(self.file + self.stored, pick)
            followed = [name for name, device in self.named.items() if device == aim.device]
            self.send_one(aim.who, aim.capability, picked([aim.name, *followed], pick), value)

    def send_one(self, who, capability, name, value):
        async def sent():
            job, host = next(self.numbers), self.rig.host
            more = {"caller": who, "capability": capability}
            receipt = await self.rig.send(job, f"home/{name}", value, **more)
            return await host.read(lambda tx: host.grants.get(tx, receipt.grant))

        allowing, spent = self.allowing(who, capability, name, value), self.portal.call(sent)
        assert bool(spent) == bool(allowing)
        if spent:
            (charged,) = (each for each in allowing if is_stored_as(each, spent))
            charged.used += 1
            self.reached.append(name)

    @invariant()
    def exactly_what_the_model_allows_is_allowed(self):
        cases = list(product(CALLERS, (POWER, BLINK), NAMES, (True, False)))

        async def allowed():
            jobs = [request(0, f"home/{n}", v, caller=w, capability=c) for w, c, n, v in cases]
            return [(await self.rig.host.dry_run(job)).allowed for job in jobs]

        for case, answer in zip(cases, self.portal.call(allowed), strict=True):
            assert answer == bool(self.allowing(*case)), case
        assert [name for name, _ in self.rig.home.calls] == self.reached


def picked(choices, pick):
    return choices[pick % len(choices)]


def is_stored_as(modelled, stored):
    if modelled.label:
        return stored.id in (modelled.label, f"file:{modelled.label}")
    (only,) = stored.grants
    (value,) = only.arguments.get("value", [None])
    return stored.declared and (only.targets, value) == ((f"home/{modelled.name}",), modelled.value)


TestAuthority = Authority.TestCase
TestAuthority.settings = settings(max_examples=12, stateful_step_count=30)
