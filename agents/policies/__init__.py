"""Combination policies. Importing a module registers the policies in it."""

from adaptnet.agents.policies import clipped, ledger, losses, ranks, static, variance

__all__ = ["clipped", "ledger", "losses", "ranks", "static", "variance"]
