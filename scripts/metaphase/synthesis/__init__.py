"""Synthetic tiles, on arrays."""
