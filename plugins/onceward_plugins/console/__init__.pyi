from .contributions import Card, GrantedElsewhere, Panel

__all__ = ["Card", "GrantedElsewhere", "Panel"]
