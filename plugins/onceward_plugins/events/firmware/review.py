"""The firmware check: finds what the gateway would refuse, before the device is flashed.

It judges events by the same rules as the running gateway.
"""

import re
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from onceward import OncewardError, Refusal
from onceward_plugins.events.firmware import reader
from onceward_plugins.events.firmware.calls import Call, calls, literal, unread_parts
from onceward_plugins.events.firmware.tree import Place, Text, child
from onceward_plugins.events.refusals import ADVICE
from onceward_plugins.events.rules import PREFIX, Rules, profiles, screen

_KINDS = {
    "EVENT_FORGED": "forged",
    "EVENT_TEMPLATE": "template",
    "EVENT_UNROUTED": "unrouted",
    "EVENT_INVALID": "invalid",
    "EVENT_WRONG_MODEL": "model",
}
_CURLY = "YAML takes curly quotes for part of the text. Use straight quotes."


class Problem(Struct, frozen=True, order=True):
    """One finding of `onceward events check`."""

    file: str
    line: int
    kind: str
    message: str


class Firmware:
    """An ESPHome configuration, read for the calls and events that it can send."""

    def __init__(self, path: Path) -> None:
        tree, unread = reader.read(path)
        self._unread = unread | dict(unread_parts(tree))
        self.name = literal(child(tree, "esphome", "name"))
        self.calls = list(calls(tree))
        self._unread |= {call.place: _CURLY for call in self.calls if _is_curly(call.name)}
        project = child(tree, "esphome", "project", "name")
        # The adapter reads the model in the same way.
        self._model = (literal(project) or "").partition(".")[2] or literal(project)
        self._top = Place(path, 1)
        if (path.parent / "custom_components").is_dir():  # Older ESPHome loads it unasked.
            why = "The code in custom_components is not read, and may send events or calls."
            self._unread.setdefault(self._top, why)
        self._project_place = project.place if isinstance(project, Text) else None

    @property
    def is_wholly_read(self) -> bool:
        """Whether it can send nothing but the calls that were found, under the names found."""
        events = (call for call in self.calls if call.is_event or call.is_raw)
        return not self._unread and all(call.name for call in events)

    def rules_among(self, devices: dict[str, Rules], chosen: str | None) -> Rules:
        """Those of the chosen device, the only one, or the one with the firmware's name."""
        name = chosen or (next(iter(devices)) if len(devices) == 1 else self.name)
        if name not in devices:
            raise OncewardError(f"Name the device with --device: one of {', '.join(devices)}.")
        return devices[name]

    def problems(self, rules: Rules | None) -> list[Problem]:
        """Without `rules`, only what no configuration could allow."""
        found = [_problem(place, "unread", why) for place, why in self._unread.items()]
        known = rules or self._likely_rules()
        for call in self.calls:
            if not call.is_event:
                found.append(_problem(call.place, "action", self._instead(call, known)))
            elif not (call.name and (known.leaves(call.name) or _is_curly(call.name))):
                found += _judge_event(call, rules)
        if rules:
            found += self._against(rules)
        return sorted(set(found))

    def _likely_rules(self) -> Rules:
        shipped = profiles().values()
        unknown = Rules(leave=tuple(pattern for each in shipped for pattern in each.leave))
        return next((each for each in shipped if each.model == self._model), unknown)

    def _against(self, rules: Rules) -> Iterator[Problem]:
        if self._model or not (self._project_place or self._unread):
            try:
                rules.check_model(self._model or "")
            except Refusal as refusal:
                yield _refused(self._project_place or self._top, "Every event", refusal)
        emitted = {call.name for call in self.calls if call.is_event}
        # Advice to remove a route would break a device that sends its event from an unread part.
        for name in rules.routes if self.is_wholly_read else ():
            if PREFIX + name not in emitted:
                message = (
                    f"Nothing emits {PREFIX}{name}. Remove its route, or list it under without."
                )
                yield _problem(self._top, "unused", message)

    def _instead(self, call: Call, rules: Rules) -> str:
        wanted = {call.name, (call.data or {}).get("entity_id")}
        for name, route in rules.routes.items():
            if wanted.intersection(route.replaces):
                data = ", ".join(f"{field}: ..." for field in route.fields)
                event, then = name + (f", data: {{{data}}}" if data else ""), ""
                break
        else:
            words = f"{self.name or 'device'}_{call.name or 'request'}"
            event, then = re.sub(r"[^a-z0-9]+", "_", words.lower())[:56], ", and give it a route"
        return (
            f"This calls {call.name or 'an action whose name is computed'}. "
            f"Write `homeassistant.event: {{event: {PREFIX}{event}}}` instead{then}."
        )


def _judge_event(call: Call, rules: Rules | None) -> Iterator[Problem]:
    try:
        screen(call.data or {}, templated=call.templated)
        if rules and call.name is None:
            yield _problem(call.place, "unread", "The event's name is computed. Write it out.")
        elif rules and call.name:
            route = rules.routes.get(call.name.removeprefix(PREFIX))
            unknown = dict.fromkeys(route.fields if route else ())
            rules.read(call.name, unknown if call.data is None else call.data)
    except Refusal as refusal:
        data = call.data or {}
        is_pasted = refusal.code == "EVENT_INVALID" and any(map(_is_curly, (*data, *data.values())))
        yield _refused(call.place, call.name or "This event", refusal, _CURLY * is_pasted)


def _is_curly(text: str | None) -> bool:
    return re.fullmatch(r"[\u2018-\u201f].*[\u2018-\u201f]", text or "") is not None


def _refused(place: Place, subject: str, refusal: Refusal, advice: str = "") -> Problem:
    message = f"{subject} would be refused. {refusal.detail} {advice or ADVICE[refusal.code]}"
    return _problem(place, _KINDS[refusal.code], message)


def _problem(place: Place, kind: str, message: str) -> Problem:
    return Problem(str(place.file), place.line, kind, message)
