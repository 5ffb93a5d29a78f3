"""The single dipole that explains a map best."""
