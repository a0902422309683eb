"""The timeline: jobs, refusals, changes, lock events and gaps, told as one story."""

from onceward_plugins.timeline.contributions import SlotHolders
from onceward_plugins.timeline.lock_events import has_used_a_code

__all__ = ["SlotHolders", "has_used_a_code"]
