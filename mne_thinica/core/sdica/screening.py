"""``select="auto"``: drop only the bands in which separated sources clearly depend on each other.

A band is suspect if the outputs of a pilot separation stay coherent in it. It is dropped only if
it is not the home of a single source, and the other bands then give independent sources.
"""

from math import comb
from typing import NamedTuple

import numpy as np
from scipy import ndimage, special

from ..data.linalg import Array, eigen_rows
from ..data.segments import runs_of
from ..data.whitened import Whitened
from ..signal.cosines import Cells
from ..signal.packets import Node
from .bands import BandOptions, Selection
from .chunks import excerpt, extent
from .spectra import EMPTY, Spectra, trial_filters

# The most signals that are screened; first the principal components, as what misleads is strong.
SCREENED_RANK = 24

# By the number of dimensions: the deepest automatic level, the values that a cell of it should
# hold, and the level down to which the whole tree is reported.
_DEEPEST = {1: 8, 2: 4}
_VALUES_PER_CELL = {1: 64, 2: 32}
_REPORTED = {1: 4, 2: 2}
# The cosines of one piece in a cell, on each axis, at an automatic level and at a given one.
_AUTO_WIDTH, _LEAST_WIDTH = 4, 2
_ROUNDS = 4
# A cell is suspect beyond this chance, plus this many times the excess of the median cell.
_CHANCE = 1e-6
_OUTSTANDING = 5.0
_STEEPEST = 4.0
# A source is identified by this negentropy in nats, or by this distance of its spectrum.
_NON_GAUSSIAN = 0.002
_DISTINCT = 2.0
_IDENTIFIED_SHARE = 0.75
# A run of cells takes a source with it under the first share left, and is slight over the second.
_LOST, _SLIGHT = 1e-3, 0.9
_LAGGED, _LAG_MARGIN = 0.2, 0.05
_RULED_BY_LAGS = 0.2
_HEAVY_TAILED = 2.0
# The kept cells must come this near to chance, or this many times nearer than with plain ICA.
_INDEPENDENT, _DECISIVE = 1.2, 4.0
# The squared coherence of a pattern that pictures share.
_SHARED_PATTERN = 0.25


def screen(data: Whitened, options: BandOptions) -> Selection:
    """Choose the bands to learn on, which are all of them unless some are clearly dependent."""
    ndim = options.ndim
    least = _LEAST_WIDTH * 2 ** (_DEEPEST[ndim] if options.level == "auto" else options.level)

    def pieces(rows: Array) -> Array:
        found = excerpt(data, ndim, rows, least)
        return np.concatenate([found.real, found.imag]) if data.is_complex else found

    count = min(data.rank, SCREENED_RANK // (1 + data.is_complex))
    leading = pieces(np.eye(count, data.rank))
    cells = Cells(_depth(leading, min(extent(data, ndim)), options), ndim)
    if cells.level == 0 or data.rank == 1 or not np.ptp(leading[0]):
        return Selection.whole(ndim)
    spectra = Spectra.of(leading, cells)
    del leading
    is_partial = count < data.rank and ndim == 1 and not data.is_complex
    if is_partial and (lagging := _lagging(spectra)).any():
        # Principal components may blend more sources than a pilot can part: find real ones.
        others = cells.trimmed(cells.keep(cells.tapered(pieces(np.eye(data.rank))), ~lagging))
        spectra = Spectra.of(pieces(trial_filters(others, count)[0]), cells)
    coherence, kept = (_screen_series if ndim == 1 else _screen_pictures)(spectra)
    reported = _REPORTED[ndim] if options.level == "auto" else cells.level
    return _as_tree(coherence.reshape(cells.shape), kept.reshape(cells.shape), cells, reported)


def _depth(pieces: Array, length: int, options: BandOptions) -> int:
    """Return the deepest level at which a cell can be judged, or check the user's."""
    ndim = options.ndim
    if options.level == "auto":
        by_count = ((pieces[0].size // _VALUES_PER_CELL[ndim]).bit_length() - 1) // ndim
        by_width = (min(pieces.shape[2:]) // _AUTO_WIDTH).bit_length() - 1
        return max(min(by_count, by_width, _DEEPEST[ndim]), 0)
    if (needed := _LEAST_WIDTH * 2**options.level) > length:
        raise ValueError(
            f"level={options.level} needs {needed} contiguous samples, and the data have {length}. "
            'Use longer epochs, a lower level or level="auto".'
        )
    return int(options.level)


def _screen_series(spectra: Spectra) -> tuple[Array, Array]:
    """Return each cell's coherence, and which cells to keep."""
    suspect = _lagging(spectra)
    for _ in range(_ROUNDS):  # each pilot does without the suspects of the one before
        earlier = suspect
        coherence, suspect = _suspects(spectra, ~earlier)
        if suspect.all() or not suspect.any() or (suspect == earlier).all():
            break
    kept = ~(suspect & earlier)
    return coherence, kept if kept.all() or _pays(spectra, kept) else spectra.everything


def _screen_pictures(spectra: Spectra) -> tuple[Array, Array]:
    """Return each cell's coherence, and which cells to keep.

    Pictures depend on each other through their few coarse shapes, which hold most of the power.
    Those draw plain ICA to themselves, so the dependence shows in all the other cells.
    """
    kept = spectra.everything
    filters, powers = spectra.powers(spectra.separate(kept)[0], kept)
    coherence = spectra.coherence(filters, powers)
    n_terms = max(comb(len(filters), 2), 1)
    evidence = spectra.evidence(coherence)
    if evidence.mean() < _by_chance(n_terms * len(kept)) and evidence.max() < _by_chance(n_terms):
        return coherence, kept
    filters, powers = spectra.powers(spectra.pilot(kept)[0], kept)
    coherence = spectra.coherence(filters, powers)
    is_strong = powers.max(axis=1) > 1
    is_clear = (coherence > _SHARED_PATTERN) & (spectra.evidence(coherence) > _by_chance(n_terms))
    kept = ~(is_strong & is_clear)
    kept[0] = False
    return coherence, kept if kept.any() else spectra.everything


def _lagging(spectra: Spectra) -> Array:
    """Tell which cells are ruled by phase lags, which no mixing of independent sources can give."""
    instant, lagged = (
        np.linalg.norm(spectra.turned(spectra.whitener, part), axis=(1, 2)) for part in range(2)
    )
    by_chance = len(spectra.whitener) / spectra.counts
    lagging = lagged**2 > (_RULED_BY_LAGS + 2 * by_chance) * instant**2
    return lagging & (instant > np.median(instant))


def _suspects(spectra: Spectra, kept: Array) -> tuple[Array, Array]:
    """Return each cell's coherence among the identified sources, and whether it stands out."""
    filters, negentropies = spectra.pilot(kept)
    filters, powers = spectra.powers(filters, kept)
    identified = _identified(powers[kept] + EMPTY, negentropies, spectra.counts.sum())
    coherence = spectra.coherence(filters, powers, identified)
    evidence = spectra.evidence(coherence) / _steepness(np.median(powers, axis=1) + EMPTY, kept)
    usual = np.median(evidence[powers.max(axis=1) > EMPTY])
    limit = _by_chance(2 * max(comb(identified.sum(), 2), 1)) + _OUTSTANDING * max(usual - 1, 0)
    # What falls mostly on directions of mere noise has room to be a source, like line noise.
    is_shared = powers @ identified >= _IDENTIFIED_SHARE * powers.sum(axis=1)
    return coherence, _without_sources(spectra, (evidence > limit) & is_shared)


def _steepness(power: Array, kept: Array) -> Array:
    """Return how far each cell lies under a kept neighbour, as on the slope of a filter.

    There a few values hold most of the power, so chance alone gives more coherence. Beside a
    dropped cell, coherence is more likely its leakage.
    """
    steepness = np.clip(ndimage.maximum_filter1d(power * kept, 3) / power, 1, _STEEPEST)
    return np.where(ndimage.binary_dilation(~kept, [1, 0, 1]), 1, steepness)


def _by_chance(n_terms: int) -> float:
    """Return what the mean of so many squared standard normal values hardly ever exceeds."""
    return float(special.chdtri(n_terms, _CHANCE) / n_terms)


def _identified(powers: Array, negentropies: Array, n_samples: int) -> Array:
    """Tell which sources can be told from every other, by their law or by their spectrum."""
    is_sharp = negentropies > max(_NON_GAUSSIAN, 3 * len(negentropies) / n_samples)
    ratios = (1 / powers).T @ powers / len(powers)
    is_apart = (ratios * ratios.T - 1 > _DISTINCT) | np.eye(len(ratios), dtype=bool)
    return is_sharp | (is_apart | is_sharp).all(axis=1)


class _Run(NamedTuple):
    """Adjacent cells, and the direction that they hold the largest share of.

    ``left`` is the share of its variance that lies elsewhere. ``lag`` is 0 for what reaches all
    channels at once, and 1 for a rhythm whose phases are evenly spread.
    """

    cells: range
    left: float
    lag: float
    kurtosis: float

    @classmethod
    def of(cls, spectra: Spectra, cells: range) -> "_Run":
        inside, white = np.isin(range(len(spectra.counts)), cells), spectra.whitener
        shares, axes = eigen_rows(white @ spectra.total(inside) @ white.T)
        lag = np.linalg.norm(white @ spectra.total(inside, 1) @ white.T, 2) / shares[0]
        squares = spectra.output(axes[0] @ white, inside).astype(float) ** 2
        kurtosis = np.mean(squares**2) / np.mean(squares) ** 2 - 3
        return cls(cells, 1 - shares[0], float(lag), float(kurtosis))


def _without_sources(spectra: Spectra, suspect: Array) -> Array:
    """Clear the runs of suspect cells that may be where a single source lives."""
    runs = [_Run.of(spectra, range(*limits)) for limits in runs_of(suspect)]
    runs = [run for run in runs if run.left > _LOST]
    most_lag = max((run.lag for run in runs if run.left < _SLIGHT), default=0)
    suspect = np.zeros_like(suspect)
    for run in runs:
        is_wide = 2 * run.cells.start <= run.cells.stop  # an octave, like blinks and drifts
        is_transient = is_wide and (run.lag < _LAGGED or run.kurtosis > _HEAVY_TAILED)
        # A narrow-band source looks shared while a true interference holds its place in the pilot.
        is_displaced = run.lag < min(_LAGGED, most_lag - _LAG_MARGIN)
        suspect[run.cells] = not (is_transient or is_displaced)
    return suspect


def _pays(spectra: Spectra, kept: Array) -> bool:
    """Tell whether the kept cells give independent sources, or far more so than all cells do."""

    def remaining(filters: Array) -> float:
        filters, powers = spectra.powers(filters, kept)
        if len(filters) < len(spectra.whitener):
            return np.inf
        # A cell in which most sources are silent would pass for an independent one.
        voice = np.minimum(powers.max(axis=1), 1) * np.clip(np.median(powers, axis=1), EMPTY, 0.01)
        evidence = spectra.evidence(spectra.coherence(filters, powers))
        return float(np.average(evidence, weights=kept * voice))

    spread = (comb(len(spectra.cosines), 2) * kept.sum()) ** -0.5
    # Not the pilot here: it is fitted to these very coherences, so it could fake the chance level.
    if remaining(spectra.separate(kept)[0]) < _INDEPENDENT + 3 * spread:
        return True
    plain = remaining(spectra.separate(spectra.everything)[0])
    return _DECISIVE * remaining(spectra.pilot(kept)[0]) < plain


def _as_tree(coherence: Array, kept: Array, cells: Cells, reported: int) -> Selection:
    """Report the first levels, and below them the splits that part kept cells from dropped ones."""
    values, waiting = {}, [Node.root(cells.ndim)]
    for node in waiting:
        place = node.cells(cells.level)
        values[node] = float(coherence[place].mean())
        if node.level < min(reported, cells.level) or kept[place].any() != kept[place].all():
            waiting.extend(node.children)
    return Selection(values, kept)
