"""The estimators, as subclasses of the ICA of MNE."""
