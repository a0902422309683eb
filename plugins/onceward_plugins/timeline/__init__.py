"""The timeline: jobs, refusals, changes, lock events and gaps, told as one story."""

from onceward_plugins.timeline.contributions import SlotHolders

__all__ = ["SlotHolders"]
