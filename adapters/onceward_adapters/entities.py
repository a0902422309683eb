"""What every adapter says of an entity, whichever provider it comes through."""

BUTTON = "It is a button: the gateway cannot see what it does, and it may open a door."
