"""The integrations whose "invalid" is no proof that nothing was tried.

Home Assistant answers 400 for a `ServiceValidationError`, which is meant for a check before the
call. These raise one after they have begun to talk to the device. The list comes from the source of
2026.12: every integration with an entity that takes jobs and such a `raise` after an `await` or
around a call to its device. Z-Wave JS and Matter are left out, since they only read before theirs.
"""

_NAMES = """
    advantage_air airobot alexa_devices androidtv arcam_fmj besen bluesound braviatv broadlink
    denon_rs232 devolo_home_control electrolux eq3btsmart eurotronic_cometblue fronius habitica
    heos honeywell iron_os kiosker lg_thinq libresync linkplay lyngdorf midea music_assistant
    nanoleaf neopool nibe_heatpump nintendo_parental_controls palazzetti pooldose reolink
    roborock roomba russound_rio satel_integra snapcast squeezebox teslemetry vallox vicare
    victron_gx vizio whirlpool wiim yoto zonneplan
"""
REFUSES_LATE = frozenset(_NAMES.split())
