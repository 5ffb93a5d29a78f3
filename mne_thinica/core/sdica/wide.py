"""The covariance of the data in a few wide bands, which is all that the noise model reads."""

from dataclasses import dataclass

import numpy as np
from scipy import fft, linalg

from ..data.linalg import Array
from ..data.segments import runs_of
from ..data.threads import sum_blocks
from ..data.whitened import Whitened
from .chunks import batches, extent
from .spectra import Spectra
from .weights import NOMINAL_SFREQ, BandWeights

_N_BANDS = 18
_KNEE_HZ = 6.0  # a band's width grows with its frequency plus this
_TOP_HZ = 80.0  # above it, weights and the density of bands fall with the square of the frequency
_BATCH_VALUES = 2**19
_EVENNESS = 0.4  # a power of the leaves' weights: weak bands tell most about the sensors' noise
_RIDGE = 1e-7  # of the data's variance, which is all that single precision resolves


@dataclass(frozen=True)
class WideBands:
    """Neighbouring leaves that have a weight, joined into B bands.

    Attributes
    ----------
    spectra : Spectra
        The covariance of the whitened data in each band.
    weights : array, shape (B,)
        They add up to 1.
    kept, dropped : array, shape (N, N)
        What these bands add to the covariance of the data, and what the others add, but for drifts.
    """

    spectra: Spectra
    weights: Array
    kept: Array
    dropped: Array

    @classmethod
    def of(cls, data: Whitened, weighed: BandWeights) -> "WideBands":
        """Read the data once."""
        leaves, is_kept = weighed.leaves, weighed.broad > 0
        hertz = leaves.centres * (data.sfreq or NOMINAL_SFREQ)
        fade = np.minimum(_TOP_HZ / hertz, 1) ** 2
        density = is_kept * fade / (hertz + _KNEE_HZ)
        places = (_N_BANDS * (density.cumsum() - density / 2) / density.sum()).astype(int)
        owners = np.full(len(hertz), -1)  # the last sum takes the dropped leaves
        used, owners[is_kept] = np.unique(places[is_kept], return_inverse=True)
        parts = [(one, run) for one in range(-1, len(used)) for run in runs_of(owners == one)]

        def add_up(view: Array) -> list[Array]:
            length = fft.next_fast_len(view.shape[-1], real=True)
            values = fft.rfft(leaves.tapered(view), length, norm="ortho")
            edges = np.r_[0, leaves.widths(length // 2).cumsum()]
            sums = np.zeros((len(used) + 1, data.rank, data.rank), view.dtype)
            counts = np.zeros(len(sums))
            for owner, (first, last) in parts:
                if owner >= 0 or first > 0:
                    block = values[..., edges[first] : edges[last]].view(view.dtype)
                    block = block.reshape(data.rank, -1)
                    sums[owner] += 2 * (block @ block.T)
                    counts[owner] += block.shape[1] * view.shape[-1] / length
            return [sums, counts]

        shortest = min(2 * len(hertz), *extent(data, 1))
        views = batches(data, 1, max(_BATCH_VALUES // data.rank, 64 * len(hertz)), shortest)
        sums, counts = sum_blocks(add_up, views)
        weights = np.bincount(owners[is_kept], (weighed.broad**_EVENNESS * fade)[is_kept])
        spectra = Spectra(counts[:-1], (sums[:-1] / counts[:-1, None, None])[np.newaxis])
        total = sum(view[0].size for view in views)
        return cls(spectra, weights / weights.sum(), sums[:-1].sum(0) / total, sums[-1] / total)

    def covariance(self, n_free: int) -> Array:
        """Return the covariance that a filter should keep out.

        To the kept bands it adds up to ``n_free`` directions that lie mostly in the dropped ones.
        So mains is gathered in a few components, and cancelled in the others.
        """
        kept = self.kept + _RIDGE * np.eye(len(self.kept))
        ratios, directions = (part[..., -n_free:] for part in linalg.eigh(self.dropped, kept))
        lines = kept @ directions[:, ratios > 1]
        return kept + lines * ratios[ratios > 1] @ lines.T
