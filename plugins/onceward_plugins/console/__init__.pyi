from .contributions import Card, GrantedElsewhere, Panel
from .settings_forms import Setting, SettingsForm

__all__ = ["Card", "GrantedElsewhere", "Panel", "Setting", "SettingsForm"]
