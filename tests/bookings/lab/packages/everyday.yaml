everyday:
