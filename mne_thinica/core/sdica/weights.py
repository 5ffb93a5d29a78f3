"""How much say each band gets: by the dependence that is left in it, and its level above noise."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ..data.linalg import Array
from ..data.segments import runs_of
from ..data.whitened import Whitened
from ..signal.cosines import Leaves
from .bands import BandOptions, Selection, pooled
from .chunks import excerpt, extent
from .spectra import Spectra

# The most principal components that are judged: what can mislead a fit is strong.
_JUDGED_RANK = 32
_LEAF_HZ = 1.3
# By the number of dimensions, the automatic level where no sampling rate is known.
_USUAL_LEVEL = {1: 7, 2: 4}
_VALUES_PER_LEAF = 32
_LEAST_WIDTH = 2  # cosines of one segment in a leaf
_LEAST_COEFFICIENTS = 8  # of one segment in a node; with fewer, its mirrored ends would rule
_ROUNDS = 2
# Times the dependence of the median band: up to the first a band is trusted fully, and from the
# second on it counts as shared.
_USUAL, _SHARED = 2.0, 8.0
_SCATTER = 6.0  # over the number of signals: how far chance lifts the mean of their pairs
# However it stands out, a band keeps some trust below this coherence: blinks and alpha reach it.
_COHERENT, _MILD_TRUST = 0.3, 0.3
# The share of a direction's power under which it is lost with a band, and the trust that saves it.
_LOST, _LEAST_TRUST = 1e-3, 0.1
_DRIFT_HZ = 4.0  # the widest lowest band that a drift may cost
_STEEP = 2.0  # the lowest band's level over the next one's
# Sources have no common level if their log spectra lie this far from their mean, as pure tones'
# do, and that is this share of all their variation. Each pair is the ends of a ramp.
_FAR, _OWN = (1.5, 2.0), (0.6, 0.8)
_LEVEL_POWER = 0.3  # EEG's weights then fall about as 1 / √f
_MARGIN = 1.2  # times the noise, since the levels of a floor scatter
# A source's noise is this quantile of its powers up to that frequency.
_NOISE_QUANTILE, _BRAIN_HZ, NOMINAL_SFREQ = 0.2, 60.0, 160.0
# The noise, as a share of the highest level, is at least the first and at most the second.
_STOP_BAND, _FLAT = 1e-4, 0.2
# A source lives in a band where it has this many times its power in the bands above the noise.
_HOME = 10.0
# A line, such as mains, has this many times the median power of this many leaves around it.
_LINE, _AROUND = 100.0, 11


@dataclass(frozen=True)
class BandWeights:
    """The B leaves of a tree, numbered row by row, and their weights.

    Attributes
    ----------
    leaves : Leaves
        The partition of the spectrum.
    dependence : array, shape (B,)
        The squared coherence that separated sources still have.
    levels : array, shape (B,)
        The median of those sources' powers, each relative to its usual one.
    weights : array, shape (B,)
        From 0, for a band that sources share or that holds only noise, to 1.
    broad : array, shape (B,)
        The same, but with the bands of noise. Sharp events need those to stay sharp.
    signal : array, shape (B,)
        From 0 at the level of the noise to 1 at twice that; or 1 in the user's bands.
    tile_level : int
        The level of the nodes that tiles are made from: above the leaves, so that they are brief.
    is_line : array of bool, shape (B,) | bool
        Where a strong line lies, unless the user has chosen the bands.
    """

    leaves: Leaves
    dependence: Array
    levels: Array
    weights: Array
    broad: Array
    signal: Array
    tile_level: int = 0
    is_line: Array | bool = False

    @property
    def gains(self) -> Array:
        """The gains of the filter that gives each band the power of its ``broad`` weight."""
        gains = np.sqrt(self.broad / self.levels)
        return gains / gains.max()

    def by_tiles(self, values: Array) -> Array:
        """Average values of the leaves within each node of ``tile_level``."""
        return pooled(values.reshape(self.leaves.shape), self.tile_level)

    def selection(self, weights: Array) -> Selection:
        """Return the tree, given the weights that a fit has used."""
        shape = self.leaves.shape
        return Selection.of_leaves(self.dependence.reshape(shape), weights.reshape(shape))


def weigh_bands(data: Whitened, options: BandOptions) -> BandWeights:
    """Weigh the bands on a bounded excerpt of the data, which stay as they are.

    Weighted least squares gives each estimate the inverse of its variance. A band whose outputs
    stay coherent beyond chance has a larger variance than its samples suggest, by the ratio of
    the two, so its weight falls by that ratio.
    """
    leaves = Leaves(_level(data, options), options.ndim)
    chosen = options.chosen(leaves, data.sfreq)
    if leaves.level == 0 or data.rank == 1:
        return BandWeights(
            leaves, np.zeros(len(chosen)), np.ones(len(chosen)), chosen, chosen, chosen
        )
    leading = np.eye(min(data.rank, _JUDGED_RANK // (1 + data.is_complex)), data.rank)
    pieces = excerpt(data, options.ndim, leading, _LEAST_WIDTH * 2**leaves.level)
    spectra = Spectra.of(
        np.vstack([pieces.real, pieces.imag]) if data.is_complex else pieces, leaves
    )
    if options.bands is None:
        lowest = leaves.centres[0] * 2 * (data.sfreq or NOMINAL_SFREQ)
        sources, trust = _pilot(spectra, options.ndim == 2 or lowest <= _DRIFT_HZ)
    else:
        sources, trust = spectra.separated(chosen), chosen
    powers, dependence = _common_part(sources.powers, trust), sources.coherence(trust)
    levels = np.median(powers, axis=1)
    top = np.sort(levels[trust > 0])[-3:][0]
    floor = _STOP_BAND * top
    levels = np.maximum(levels, floor)
    if options.bands is not None:
        signal = chosen
        weights = broad = chosen * levels**_LEVEL_POWER
    else:
        noise = np.clip(_noise(powers, leaves, data.sfreq), floor, _FLAT * top)
        signal = np.clip(levels / noise - 1, 0, 1)
        weights, broad = (
            trust * _above(levels, level, sources.powers, trust) for level in (noise, floor)
        )
    by_length = (min(extent(data, options.ndim)) // _LEAST_COEFFICIENTS).bit_length() - 1
    tile_level = max(min(leaves.level - 1, by_length), 0)
    weights, broad = weights / weights.max(), broad / broad.max()
    is_line = options.bands is None and not data.is_complex and _lines(spectra, data.maps)
    return BandWeights(leaves, dependence, levels, weights, broad, signal, tile_level, is_line)


def _lines(spectra: Spectra, maps: Array | None) -> Array:
    """Tell which leaves tower over their neighbours at the sensors."""
    count = spectra.parts.shape[-1]
    metric = np.eye(count) if maps is None else maps[:, :count].T @ maps[:, :count]
    powers = np.tensordot(spectra.parts[0], metric)
    return powers > _LINE * ndimage.median_filter(powers, _AROUND)


def _level(data: Whitened, options: BandOptions) -> int:
    """Return the depth of the tree, or check the user's."""
    ndim, length = options.ndim, min(extent(data, options.ndim))
    if options.level != "auto":
        if (needed := _LEAST_WIDTH * 2**options.level) > length:
            raise ValueError(
                f"level={options.level} needs {needed} contiguous samples, and the data have "
                f'{length}. Use longer epochs, a lower level or level="auto".'
            )
        return int(options.level)
    wanted = _USUAL_LEVEL[ndim]
    if data.sfreq:
        wanted = int(np.clip(np.ceil(np.log2(data.sfreq / 2 / _LEAF_HZ)), 4, options.deepest))
    by_count = ((data.z.shape[1] // _VALUES_PER_LEAF).bit_length() - 1) // ndim
    level = min(wanted, by_count, (length // _LEAST_WIDTH).bit_length() - 1)
    if level < 2 and (unused := {"bands", "wavelet"} & {*options.changed}):
        raise ValueError(
            f"{min(unused)} has no effect on {data.z.shape[1]} samples in segments of {length}, "
            "which are too few for any bands. Use more data or longer epochs, or leave it out."
        )
    return level if level > 1 else 0


def _pilot(spectra: Spectra, may_drift: bool) -> tuple[Spectra, Array]:
    """Separate sources without the bands that they share, and say how far each band is trusted.

    ``may_drift`` says that the lowest band is narrow enough to be left out for a drift.
    """
    allowed = np.ones(len(spectra.counts))
    allowed[0] = not may_drift  # a pilot would bend to a drift, and so hide it
    seen = allowed.copy()
    if len(spectra.parts) == 2:  # no mixing gives phase lags, so they show before any pilot
        lagged = spectra.coherence(seen, slice(1, 2))
        seen *= _trust(lagged, spectra, may_drift) > 0
    for _ in range(_ROUNDS):
        sources = spectra.separated(seen)
        trust = _trust(sources.coherence(seen), sources, may_drift)
        if not seen[trust == 0].any():
            break
        seen = allowed * trust
    return sources, trust


def _trust(coherence: Array, spectra: Spectra, may_drift: bool) -> Array:
    """Turn each band's coherence into a weight from 0 to 1."""
    excess, levels = coherence * spectra.counts, spectra.levels
    is_heard = levels >= _STOP_BAND * np.sort(levels)[-3:][0]
    scatter = _SCATTER / spectra.parts.shape[-1]
    ratios = np.maximum(excess / max(np.median(excess[is_heard]), 1) - scatter, 1)
    # Where the spectrum climbs towards 0 Hz, a few slow waves hold all of the band's power.
    climb = max(levels[0] / levels[1] / _STEEP, 1) if may_drift else 1
    ratios[0] *= climb
    trust = np.clip((1 / ratios - 1 / _SHARED) / (1 / _USUAL - 1 / _SHARED), 0, 1)
    least = np.interp(coherence, (0, _COHERENT), (_MILD_TRUST, 0))
    least[0] *= climb == 1
    trust = np.maximum(trust, least)
    for start, stop in runs_of(trust == 0):
        # A source that would vanish with a band has dimensions of its own, like a pure tone.
        if start > 0 and spectra.share_left(trust > 0, slice(start, stop)) < _LOST:
            trust[start:stop] = _LEAST_TRUST
    return trust


def _common_part(powers: Array, trust: Array) -> Array:
    """Flatten the spectra as far as they differ, since then no level is that of all sources."""
    logarithms = np.log(powers)
    logarithms -= logarithms[trust > 0].mean(axis=0)
    trusted = logarithms[trust > 0]
    own = trusted.var(axis=1).mean()
    unlike = np.interp(own**0.5, _FAR, (0, 1)) * np.interp(
        own / (trusted.var() + 1e-12), _OWN, (0, 1)
    )
    return np.exp((1 - unlike) * logarithms)


def _noise(powers: Array, leaves: Leaves, sfreq: float | None) -> float:
    """Return the floor that the sources' spectra sink to within the brain's frequencies."""
    is_slow = leaves.centres <= max(_BRAIN_HZ / (sfreq or NOMINAL_SFREQ), leaves.centres[0])
    return float(np.exp(np.log(np.quantile(powers[is_slow], _NOISE_QUANTILE, axis=0)).mean()))


def _above(levels: Array, noise: float, powers: Array, trust: Array) -> Array:
    """Return a weight that grows slowly with the level above the noise."""
    weights = np.maximum(levels - _MARGIN * noise, 0) ** _LEVEL_POWER
    elsewhere = np.average(powers, axis=0, weights=weights * trust)
    is_home = (powers > _HOME * elsewhere).any(axis=1)
    return np.where(is_home, np.maximum(weights, noise**_LEVEL_POWER), weights)
