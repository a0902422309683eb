"""The http plugin's commands. They import lazily, so that `onceward --help` is quick."""
