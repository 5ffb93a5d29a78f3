"""Thin ICA and sub-band ICA for MNE-Python."""

import lazy_loader

__version__ = "0.2.0"

# Names load on first use, so that the command starts at once and arrays never import MNE.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__all__.remove("estimators")  # so that `import *` works without scikit-learn
