"""Reading arrays in blocks, whitening them, and the checks and algebra that all layers share."""
