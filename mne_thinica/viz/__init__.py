"""The figures that MNE does not draw."""
