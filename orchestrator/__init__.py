"""From a scenario to arrays: planning, placement, stepping and recovery."""
