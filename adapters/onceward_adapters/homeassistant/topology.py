"""From Home Assistant's three registries and a state to a target, in constant time for each."""

from collections import defaultdict
from collections.abc import Iterable

from onceward import Area, Device, Target, Traits
from onceward_adapters.homeassistant import wire
from onceward_adapters.homeassistant.cautions import caution_for
from onceward_adapters.homeassistant.exclusions import why_excluded
from onceward_adapters.homeassistant.points import points_of
from onceward_adapters.homeassistant.states import Seen, domain_of, text
from onceward_adapters.homeassistant.traits import traits_of

MQTT = Target(id="@mqtt", name="@mqtt", title="MQTT messages", traits=Traits(kind="mqtt"))
EVENTS = Target(id="@events", name="@events", title="Events", traits=Traits(kind="events"))


class Registries:
    """One consistent reading of them."""

    def __init__(
        self,
        entities: Iterable[wire.EntityRow] = (),
        devices: Iterable[wire.DeviceRow] = (),
        areas: Iterable[wire.AreaRow] = (),
        degrees: str | None = None,
    ) -> None:
        self.rows = {row.entity_id: row for row in entities}
        self._degrees = degrees
        self._areas: dict[str | None, Area] = {
            row.area_id: Area(id=row.area_id, title=text(row.name) or row.area_id) for row in areas
        }
        by_id: dict[str | None, wire.DeviceRow] = {row.id: row for row in devices}
        self._devices = {
            key: self._device(row, by_id.get(row.parent_device_id, row))
            for key, row in by_id.items()
        }
        self.locks: dict[str, list[str]] = defaultdict(list)
        """The Z-Wave locks of each device id."""
        self.node_status: dict[str | None, str] = {}
        """The sensor that says whether a Z-Wave device is dead, by device id."""
        for name, row in self.rows.items():
            if row.platform == "zwave_js" and row.device_id and not row.disabled_by:
                if domain_of(name) == "lock":
                    self.locks[row.device_id].append(name)
                elif row.translation_key == "node_status":
                    self.node_status[row.device_id] = name

    def target(self, name: str, seen: Seen | None, before: Target | None) -> Target:
        """`before` is the same entity as it was, for what its state does not say just now."""
        row = self.rows.get(name) or wire.EntityRow(id="", entity_id=name)
        attributes = seen.attributes if seen else {}
        traits = traits_of(row, seen, before.traits if before else None, self._degrees)
        members = seen.members if seen else ()
        if before and not (seen and seen.available):
            members = members or before.members
        device = self._devices.get(row.device_id)
        titles = (attributes.get("friendly_name"), before and before.title, row.name)
        behind = self._behind(row, traits)
        return Target(
            id=row.id or None,
            name=name,
            title=next(filter(None, map(text, (*titles, row.original_name))), name),
            traits=traits,
            points=(
                before.points
                if before and not seen
                else points_of(
                    traits.kind, attributes, before.points if before else (), self._degrees
                )
            ),
            members=members,
            device=device,
            area=self._areas.get(row.area_id) or (device.area if device else None),
            excluded=why_excluded(behind, members),
            caution=caution_for(behind or traits, members),
        )

    def _behind(self, row: wire.EntityRow, traits: Traits) -> Traits | None:
        """The switch that "Change device type of a switch" shows as a light, say. Else itself."""
        if row.platform != "switch_as_x":
            return traits
        link = row.options and row.options.switch_as_x
        wrapped = self.rows.get(str(link.entity_id)) if link else None
        return traits_of(wrapped, None, None, None) if wrapped else None

    def _device(self, row: wire.DeviceRow, parent: wire.DeviceRow) -> Device:
        """A child device, such as one socket of a strip, is where its parent is unless it says."""
        macs = (text(pair[-1]).lower() for pair in row.connections if pair[:1] == ["mac"])
        return Device(
            id=row.id,
            title=text(row.name_by_user) or text(row.name) or row.id,
            area=self._areas.get(row.area_id or parent.area_id),
            manufacturer=text(row.manufacturer) or None,
            model=text(row.model) or None,
            software_version=text(row.sw_version) or None,
            hardware_version=text(row.hw_version) or None,
            macs=tuple(sorted(filter(None, macs))),
        )
