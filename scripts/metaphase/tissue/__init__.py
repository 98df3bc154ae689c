"""Tissue masks and stain checks, on arrays."""
