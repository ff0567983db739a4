"""Frames, their msgpack form, and the links that carry them."""
