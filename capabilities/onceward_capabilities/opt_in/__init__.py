"""The built-in capabilities that load only when the configuration has their table."""
