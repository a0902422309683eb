"""`python -m onceward`, which is the `onceward` command."""

from onceward.cli.main import main

main(prog_name="onceward")
