"""Sub-band ICA."""

from .arrays import SubbandDecomposition, subband_ica

__all__ = ["SubbandDecomposition", "subband_ica"]
