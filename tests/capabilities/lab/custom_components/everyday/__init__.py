"""Devices built on Home Assistant's own entity classes. Each notes what reaches it.

The notes are the attribute `all` of `everyday.effects`.
"""

from homeassistant.components import button, climate, cover, fan, light, lock, media_player


class Noting:
    _attr_should_poll = False

    def __init__(self, entity_id, **attributes):
        self.entity_id = self._attr_unique_id = entity_id
        self._attr_name = entity_id.partition(".")[2].capitalize()
        self._set(attributes)

    def note(self, value, **attributes):
        self._set(attributes)
        self.async_write_ha_state()
        effects = [*self.hass.states.get("everyday.effects").attributes["all"]]
        effects.append([self.entity_id, value])
        self.hass.states.async_set("everyday.effects", len(effects), {"all": effects})

    def _set(self, attributes):
        for name, value in attributes.items():
            setattr(self, f"_attr_{name}", value)


class Light(Noting, light.LightEntity):
    async def async_turn_on(self, brightness=None, **_):
        self.note(brightness, is_on=True, brightness=brightness)


class Thermostat(Noting, climate.ClimateEntity):
    """It works in °C whatever the household does."""

    _attr_native_temperature_unit = "°C"
    _attr_hvac_modes, _attr_hvac_mode = ["heat"], "heat"
    _attr_min_temp, _attr_max_temp = 7, 28
    _attr_supported_features = climate.ClimateEntityFeature.TARGET_TEMPERATURE

    async def async_set_temperature(self, temperature, **_):
        self.note(round(temperature, 3), native_target_temperature=temperature)


class Fan(Noting, fan.FanEntity):
    _attr_supported_features = fan.FanEntityFeature.SET_SPEED

    async def async_set_percentage(self, percentage):
        self.note(percentage, percentage=percentage)


class Cover(Noting, cover.CoverEntity):
    _attr_is_closed = True

    async def async_set_cover_position(self, position, **_):
        self.note(position, current_cover_position=position, is_closed=not position)

    async def async_open_cover(self, **_):
        self.note("open", is_closed=False)


class Player(Noting, media_player.MediaPlayerEntity):
    _attr_state = "paused"
    _attr_supported_features = media_player.MediaPlayerEntityFeature(16389)

    async def async_set_volume_level(self, volume):
        self.note(volume, volume_level=volume)

    async def async_media_play(self):
        self.note("play", state="playing")


class Button(Noting, button.ButtonEntity):
    async def async_press(self):
        self.note("press")


class Lock(Noting, lock.LockEntity):
    async def async_unlock(self, **_):
        self.note("unlock", is_locked=False)


async def async_setup(hass, config):
    hass.states.async_set("everyday.effects", 0, {"all": []})
    opens, moves = cover.CoverEntityFeature(3), cover.CoverEntityFeature(7)
    for entity in (
        Light("light.dimmer", supported_color_modes={"brightness"}, color_mode="brightness"),
        Light("light.plain", supported_color_modes={"onoff"}, color_mode="onoff"),
        Thermostat("climate.hall"),
        Fan("fan.ceiling"),
        Cover("cover.blind", device_class="blind", supported_features=moves),
        Cover("cover.shade", device_class="shade", supported_features=moves),
        Cover("cover.curtain", device_class="curtain", supported_features=opens),
        Cover("cover.garage", device_class="garage", supported_features=moves),
        Cover("cover.unclassed", supported_features=moves),
        Player("media_player.tv"),
        Button("button.chime"),
        Button("button.restart", device_class="restart"),
        Lock("lock.front"),
    ):
        await hass.data[entity.entity_id.partition(".")[0]].async_add_entities([entity])
    return True
