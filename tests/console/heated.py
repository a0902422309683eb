"""A gateway above a home with a thermostat, a lamp and a sensor, and a stranger's capabilities."""

from contextlib import asynccontextmanager

from msgspec.structs import replace

from onceward import Point
from tests.core import heating
from tests.support.memory import MemoryHome, target
from tests.support.web import serving

SENSOR = target("sensor.porch", points=(Point(key="state", type="float64", unit="°C"),))


def file_grant(who, capability, name, more=""):
    return f'[[grants]]\nwho = "{who}"\ncapability = "{capability}"\ntargets = ["{name}"]\n{more}\n'


@asynccontextmanager
async def heated(folder, extra="", *, unit="°C", **options):
    goal = Point(key="goal", type="float64", unit=unit)
    hall = replace(heating.thermostat(), title="Hall", points=(goal,))
    home = MemoryHome(hall, target("light.lamp"), SENSOR)
    async with serving(
        folder, f"[plugins.heating]\n{extra}", plugins={"heating": heating}, home=home, **options
    ) as site:
        yield site
