"""From cells and areas to the figures of a slide."""
