"""Finding and judging artifacts. Nothing here removes them."""
