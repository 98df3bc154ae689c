"""The two stages of mitosis detection, on arrays."""
