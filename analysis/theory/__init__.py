"""Predicted performance."""
