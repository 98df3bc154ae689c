"""Stain, geometry and augmentation."""
