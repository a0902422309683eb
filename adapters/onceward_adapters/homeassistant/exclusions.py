"""What is excluded for good, also in disguise.

No setting and no plugin adds an exception.
"""

from onceward import Traits

_PLATFORMS = {
    "hassio": "it controls the supervisor or an add-on.",
    "command_line": "it runs a shell command.",
    "rest": "it makes HTTP requests.",
}
_DOMAINS = {
    "script": "it is a script.",
    "automation": "it is an automation.",
    "scene": "it is a scene, which can set any entity.",
    "update": "it installs software.",
}
_ACTION_DOMAINS = frozenset(
    {*_PLATFORMS, *_DOMAINS, "homeassistant", "shell_command", "rest_command", "python_script"}
    | {"pyscript", "backup", "recorder", "config", "auth", "person", "conversation"}
)
_ACTION_WORDS = frozenset(
    {"script", "automation", "shell", "adb", "ssh", "exec", "execute", "http", "config"}
    | {"configuration", "configure", "firmware", "upgrade", "backup", "restart", "reboot"}
    | {"reload", "shutdown", "factory"}
)


def why_excluded(traits: Traits | None, members: tuple[str, ...]) -> str | None:
    """Why an entity never takes a job, if so. No traits means that it is unknown."""
    if traits is None or (traits.origin == "group" and not members):
        return "it stands for other entities, and which ones is not known."
    if reason := _PLATFORMS.get(traits.origin) or _DOMAINS.get(traits.kind):
        return reason
    if traits.kind == "button" and traits.device_class in ("restart", "update"):
        return f"it is a {traits.device_class} button."
    if traits.kind in ("button", "switch") and traits.category in ("config", "diagnostic"):
        return f"it is a {traits.category} {traits.kind}, which may restart or reset a device."
    return None


def is_excluded_action(action: str) -> bool:
    """Whether an action is excluded, by its domain or a word in its name."""
    domain, _, name = action.partition(".")
    return domain in _ACTION_DOMAINS or not _ACTION_WORDS.isdisjoint(name.split("_"))
