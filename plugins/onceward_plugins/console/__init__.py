"""The owner's pages: overview, jobs, grants and credentials, and what a plugin may add to them."""

from onceward_plugins.console.contributions import Card, GrantedElsewhere, Panel

__all__ = ["Card", "GrantedElsewhere", "Panel"]
