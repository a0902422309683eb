"""The settings under `[plugins.identity]`."""

from typing import Annotated

from msgspec import Meta

from onceward import AdapterName, Settings

DEFAULT_PERMISSION = "operate"
PERMISSION = r"\A[a-z][a-z0-9_.-]{0,63}\Z"

Prefix = Annotated[
    str,
    Meta(
        pattern=r"\A[a-z0-9_]+\.[a-z0-9_]*\Z",
        max_length=255,
        description="Write the start of an entity id with no *, like device_tracker.pble_.",
    ),
]
Permission = Annotated[
    str, Meta(pattern=PERMISSION, description="Use lower-case letters, digits, dots, - and _.")
]
Origin = Annotated[
    str,
    Meta(
        pattern=r"\Ahttps?://[a-z0-9.:\[\]_-]+\Z",
        description="Write it in lower case with no path or final /, like http://panel.local:8098.",
    ),
]
Topic = Annotated[
    str,
    Meta(
        pattern=r"\A[^+#\x00]{0,255}\Z",
        description='Name one topic with no wildcard, or "" for none.',
    ),
]
Seconds = Annotated[float, Meta(ge=0, le=86_400)]
Kept = Annotated[int, Meta(ge=10, le=10_000_000)]


class IdentitySettings(Settings, frozen=True, kw_only=True):
    adapter: Annotated[AdapterName, Meta(description="Name the Home Assistant adapter.")]
    trusted_entity_prefixes: tuple[Prefix, ...] = ("device_tracker.pble_", "device_tracker.bletag_")
    trusted_platforms: tuple[str, ...] = ()
    area_attribute: Annotated[str, Meta(min_length=1, max_length=64)] = "area_id"
    departure_grace_seconds: Seconds = 900
    visit_max_open_hours: Annotated[float, Meta(gt=0, le=8_784)] = 72
    mqtt_adapter: AdapterName | None = None
    frigate_events_topic: Topic = "frigate/events"
    face_presence_window_seconds: Seconds = 600
    weather_topic: Topic = "smarthome/weather/current"
    permissions: dict[Permission, tuple[str, ...]] = {}
    cors_origins: tuple[Origin, ...] = ()
    keep_visits: Kept = 250_000
    keep_access_events: Kept = 10_000

    def capabilities(self, permission: str) -> tuple[str, ...]:
        """The jobs that a permission allows. With none, it is an answer and nothing else."""
        default = ("device.power.set.v1",) if permission == DEFAULT_PERMISSION else ()
        return self.permissions.get(permission, default)

    @property
    def max_open_ms(self) -> int:
        return round(self.visit_max_open_hours * 3_600_000)
