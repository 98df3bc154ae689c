"""The HTML report: each slide's pictures, and the pages that show them."""
