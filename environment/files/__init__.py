"""Readers for users' tables, arrays and graphs."""
