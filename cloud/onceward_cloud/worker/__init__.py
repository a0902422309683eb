"""A worker: the process that hears a share of the fleet, and serves the API."""
