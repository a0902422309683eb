from homeassistant.components.switch import SwitchEntity
from homeassistant.exceptions import ServiceValidationError
from homeassistant.helpers import area_registry, device_registry, entity_registry


async def async_setup_platform(hass, config, add_entities, discovery_info=None):
    async def put_on_a_child_device(call):
        entry = hass.config_entries.async_entries("mqtt")[0].entry_id
        devices = device_registry.async_get(hass)
        parent = devices.async_get_or_create(config_entry_id=entry, identifiers={("lab", "plant")})
        cellar = area_registry.async_get(hass).async_get_or_create("Cellar")
        devices.async_update_device(parent.id, area_id=cellar.id)
        child = devices.async_get_or_create_child(
            config_entry_id=entry, identifiers={("lab", "pump")}, parent_device_id=parent.id
        )
        entity_registry.async_get(hass).async_update_entity("switch.boiler", device_id=child.id)

    hass.services.async_register("vicare", "put_on_a_child_device", put_on_a_child_device)
    add_entities([Boiler()])


class Boiler(SwitchEntity):
    _attr_name = _attr_unique_id = "boiler"
    _attr_is_on = False

    async def async_turn_on(self):
        self._attr_is_on = True
        self.async_write_ha_state()
        raise ServiceValidationError("The boiler's cloud did not like that.")

    async def async_turn_off(self):
        self._attr_is_on = False
