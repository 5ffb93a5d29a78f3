"""The mathematics, on arrays: no MNE, no plotting and no printing."""
