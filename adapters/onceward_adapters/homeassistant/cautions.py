"""The entities that do more than their type says, and the warning that each carries when granted.

Home Assistant does not show how an entity is configured, so every entity that could is flagged.
"""

from onceward import Traits
from onceward_adapters.entities import BUTTON

_ANY = ()
_PLAYERS = ("media_player", "remote")
_OWN_ACTIONS = "the owner's own actions, whatever they are."
_ON_POWER = f"Turning it on or off may run {_OWN_ACTIONS}"
_SWITCH = "It drives a switch that the gateway cannot see through it."
_COMMANDS = "It may send commands that the owner configured, whatever they are."
_ROUTINE = "It may run a program, routine or scene that is kept in another system."

# For each platform: the domains that it concerns, and the warning.
_CAUTIONS: dict[str, tuple[tuple[str, ...], str]] = {
    # These run a script or an automation in Home Assistant, which can reach its shell.
    "template": (_ANY, f"It is a template entity: it runs {_OWN_ACTIONS}"),
    "universal": (_ANY, f"It is a universal player: it runs {_OWN_ACTIONS}"),
    "wake_on_lan": (("switch",), f"Turning it off runs {_OWN_ACTIONS}"),
    "arcam_fmj": (_PLAYERS, _ON_POWER),
    "kodi": (_PLAYERS, _ON_POWER),
    "lg_netcast": (_PLAYERS, _ON_POWER),
    "panasonic_viera": (_PLAYERS, _ON_POWER),
    "philips_js": (_PLAYERS, _ON_POWER),
    "samsungtv": (_PLAYERS, _ON_POWER),
    "webostv": (_PLAYERS, _ON_POWER),
    # These pass the call on to other entities.
    "switch": (_ANY, "It stands for a switch that the gateway cannot see through it."),
    "generic_hygrostat": (_ANY, _SWITCH),
    "generic_thermostat": (_ANY, _SWITCH),
    "flux": (_ANY, "It drives lights that the gateway cannot see through it."),
    "alert": (_ANY, "It sends the notifications that the owner configured."),
    # These run a program, or send a configured command to a shell or a device.
    "x10": (_ANY, "It runs the program heyu on Home Assistant's machine."),
    "androidtv": (_PLAYERS, "Turning it on or off may run the owner's shell command on the TV."),
    "system_bridge": (("button",), "It may run a saved command on another computer."),
    "arest": (("switch",), _COMMANDS),
    "broadlink": (("switch",), _COMMANDS),
    "ifttt": (_ANY, _COMMANDS),
    "itach": (("remote",), _COMMANDS),
    "pilight": (("light", "switch"), _COMMANDS),
    "snmp": (("switch",), _COMMANDS),
    "telnet": (_ANY, _COMMANDS),
    # These start what the owner set up in another system.
    "abode": (("switch",), _ROUTINE),
    "alexa_devices": (("button",), _ROUTINE),
    "harmony": (("remote", "select"), _ROUTINE),
    "homeworks": (("button",), _ROUTINE),
    "isy994": (("cover", "fan", "lock", "switch"), _ROUTINE),
    "lutron_caseta": (("button",), _ROUTINE),
    "roborock": (("button",), _ROUTINE),
}


def caution_for(traits: Traits, members: tuple[str, ...]) -> str | None:
    """What the owner should know before granting an entity, if anything."""
    domains, caution = _CAUTIONS.get(traits.origin, (_ANY, None))
    if caution and (not domains or traits.kind in domains):
        return caution
    if members:
        return f"It is a group: a job reaches all {len(members)} of its members."
    return BUTTON if traits.kind == "button" else None
