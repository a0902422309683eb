"""What the demo adds after its tour: everyday devices, their grants, a calendar and assistants.

The tour runs without them, so it stays quick and its counts of calls are its own.
"""

from importlib.util import find_spec

from onceward_conformance.demo.running import FAN, LOCK, RunningDemo

DIMMER, HEATING, BLIND = "home/light.dimmer", "home/climate.hall", "home/cover.blind"
_TV = "home/media_player.tv"

_OWNERS = (
    ("dimmer", "light.brightness.set.v1", DIMMER),
    ("thermostat", "climate.temperature.set.v1", HEATING),
    ("blind", "cover.position.set.v1", BLIND),
    ("fan", "fan.speed.set.v1", FAN),
    ("volume", "media.volume.set.v1", _TV),
    ("playback", "media.playback.set.v1", _TV),
    ("garage", "entry.state.set.v1", "home/cover.garage"),
    ("door", "lock.state.set.v1", LOCK),
)

_OWNERS_GRANT = """
[[grants]]
name = "{}"
who = "api:admin"
capability = "{}"
targets = ["{}"]
"""

_CLEANER = f"""
[plugins.entry]

[[grants]]
name = "cleaner"
who = "api:cleaner"
capability = "lock.state.set.v1"
targets = ["{LOCK}"]
ask = true
"""

_CALENDAR = f"""
[plugins.bookings.calendars.flat]
url_file = "flat.url"
locks = ["{LOCK}"]
targets = ["{DIMMER}", "{BLIND}", "{HEATING}"]
ranges."{HEATING}".celsius = {{ min = 17, max = 22 }}
"""


def furnish(demo: RunningDemo, feed_url: str) -> str:
    """Add the devices to the home. The tables to add, less those whose extra is not installed."""
    demo.home.add_everyday_devices()
    demo.home.set_state("light.dimmer", "on", brightness=102)
    demo.home.set_state("cover.blind", "open", current_position=70)
    demo.home.set_state("fan.fan", "on", percentage=50)
    tables = _CLEANER + "".join(_OWNERS_GRANT.format(*each) for each in _OWNERS)
    if find_spec("recurring_ical_events"):
        demo.write_secret("flat.url", feed_url)
        tables += _CALENDAR
    if find_spec("mcp"):
        tables += "\n[plugins.mcp]\n"
    return tables
