"""Training of the models. The only package that imports torch."""
