"""Takes the place of an integration that says "invalid" after it has tried a command."""
