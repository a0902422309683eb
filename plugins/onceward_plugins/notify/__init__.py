"""Notices: tells the owner what needs them, through Apprise."""
