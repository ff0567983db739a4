"""Times adaptnet beside hand-written scripts in one run. docs/performance.md has the figures."""
