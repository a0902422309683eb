"""A Cloud for a fleet of gateways: it enrols them, shows them and sends them offers."""
