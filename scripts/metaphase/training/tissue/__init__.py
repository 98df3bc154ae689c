"""Training the tissue model."""
