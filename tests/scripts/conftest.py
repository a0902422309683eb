from tests.scripts.owner import config, home, owner

__all__ = ["config", "home", "owner"]
