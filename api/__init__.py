"""Diffusion learning over networks of agents."""
