"""Attacks. Importing a module registers the attacks in it."""

from adaptnet.agents.attacks import crude, tailored

__all__ = ["crude", "tailored"]
