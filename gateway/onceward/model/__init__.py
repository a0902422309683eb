"""The nouns of the gateway: what the core and its plugins pass to each other."""
