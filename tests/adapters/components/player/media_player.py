"""A media player for firmware on this machine. ESPHome's own need an ESP32."""

import esphome.codegen as cg
from esphome.components import media_player

CONFIG_SCHEMA = media_player.media_player_schema(
    cg.esphome_ns.namespace("player").class_("Player", media_player.MediaPlayer)
)


async def to_code(config):
    await media_player.new_media_player(config)
