"""``select="auto"``: drop only the bands in which separated sources clearly depend on each other.

A pilot separation gives every band an equal say, so that no strong rhythm can bend it. Bands in
which its outputs stay coherent are suspect. They are dropped if little is lost with them, or if
the sources of the other bands then come out far more independent than those of plain ICA.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from .bands import BandOptions, Selection
from .cells import Cells, from_cosines, to_cosines
from .dependence import bounded_dependence
from .linalg import Array, unit_rows
from .negentropy import Negentropy
from .packets import Node
from .pieces import excerpt, extent, whiten_in_place
from .solver import Options, solve
from .whitened import Whitened

# The leading principal components that are screened: what matters to ICA is strong.
SCREENED_RANK = 24

_DEEPEST = {1: 8, 2: 4}
_ALWAYS_SHOWN = {1: 4, 2: 2}
_VALUES_PER_CELL = 64
_LEAST_VALUES_PER_CELL = 4
_COSINES_PER_CELL = 4
_ROUNDS = 3
_PILOT = Options(max_iter=25)
_PILOT_STEPS = 6
# Power under these shares, of the strongest source in the cell and of a source's variance, may
# be mere leakage.
_LEAKAGE = 0.02
_EMPTY = 1e-4
# A cell is suspect beyond this chance, plus this many times the excess of the median cell.
_CHANCE = 1e-6
_OUTSTANDING = 5.0
# A source counts as identified by its negentropy in nats, or by the distance of its spectrum.
_NON_GAUSSIAN = 0.004
_DISTINCT = 2.0
_IDENTIFIED_SHARE = 0.75
# Dropping is free while every direction keeps this share of its variance. No loss asks for more
# than the decisive fall in dependence.
_HARMLESS = 0.85
_DECISIVE = 6.0


@dataclass(frozen=True)
class _Spectra:
    """An excerpt's cosines, and their covariance in each cell."""

    cells: Cells
    cosines: Array
    counts: Array
    covariances: Array

    @classmethod
    def of(cls, pieces: Array, cells: Cells) -> "_Spectra":
        cosines, counts = to_cosines(cells.tapered(pieces), cells.ndim), cells.counts(pieces)
        covariances = cells.products(cosines) / counts[:, np.newaxis, np.newaxis]
        return cls(cells, cosines, counts, covariances)

    def signals(self, gains: Array) -> Whitened:
        """Return the excerpt with a gain on each cell."""
        weighted = self.cosines * self.cells.expand(gains, self.cosines)
        z = from_cosines(weighted, self.cells.ndim).reshape(len(weighted), -1)
        length = weighted.shape[-1]
        return Whitened(z, np.full(z.shape[1] // length, length), is_white=False)

    def total(self, weights: Array) -> Array:
        """Return the covariance with a weight on the power of each cell."""
        return np.tensordot(weights * self.counts, self.covariances, 1) / self.counts.sum()

    def separate(self, gains: Array) -> tuple[Array, Array]:
        """Return the filters that Thin ICA learns at these gains, and their negentropies."""
        whitening, data = whiten_in_place(self.signals(gains))
        rows = solve(data.coarse(), data.rank, _PILOT).rows
        return rows @ whitening.matrix, Negentropy(data).evaluate(rows).scores


def screen(data: Whitened, options: BandOptions) -> Selection:
    """Choose the bands to learn on, which are all of them unless some are clearly dependent."""
    ndim = options.ndim
    pieces = excerpt(data, ndim, SCREENED_RANK // (1 + data.is_complex), 2 ** _DEEPEST[ndim])
    if data.is_complex:
        pieces = np.concatenate([pieces.real, pieces.imag])
    cells = Cells(_depth(pieces, min(extent(data, ndim)), options), ndim)
    if cells.level < 2 or len(pieces) < 2:
        return Selection.whole(ndim)
    spectra = _Spectra.of(pieces, cells)
    del pieces
    kept = np.ones(len(spectra.counts), bool)
    for _ in range(_ROUNDS):
        coherence, suspect = _suspects(spectra, kept)
        is_settled, kept = (kept != suspect).all(), ~suspect
        if is_settled:
            break
    if not kept.all() and not _pays(spectra, kept):
        kept[:] = True
    shown = _ALWAYS_SHOWN[ndim] if options.level == "auto" else cells.level
    return _as_tree(coherence.reshape(cells.shape), kept.reshape(cells.shape), cells.level, shown)


def _depth(pieces: Array, length: int, options: BandOptions) -> int:
    """Return the deepest level at which a cell has enough values to be judged."""
    is_adaptive, ndim = options.level == "auto", options.ndim
    n_cells = pieces[0].size // (_VALUES_PER_CELL if is_adaptive else _LEAST_VALUES_PER_CELL)
    per_axis = min(pieces.shape[2:]) // (_COSINES_PER_CELL if is_adaptive else 1)
    depth = max(min((n_cells.bit_length() - 1) // ndim, per_axis.bit_length() - 1), 0)
    if is_adaptive:
        return min(depth, _DEEPEST[ndim])
    if options.level > depth:
        raise ValueError(
            f"level={options.level} is too deep for stretches of {length} contiguous samples, "
            f'which allow level {depth} here. Use longer epochs, a lower level or level="auto".'
        )
    return int(options.level)


def _suspects(spectra: _Spectra, kept: Array) -> tuple[Array, Array]:
    """Return each cell's mean squared coherence, and whether it stands out."""
    filters, negentropies = spectra.separate(_flattening(spectra, kept))
    filters = _diagonalise(spectra, kept, filters, negentropies)
    filters /= np.sqrt(np.vecdot(filters @ spectra.total(kept), filters))[:, np.newaxis]
    covariances = filters @ spectra.covariances @ filters.T
    powers = np.einsum("kii->ki", covariances)
    levels = powers + _LEAKAGE * powers.max(axis=1, keepdims=True) + _EMPTY
    identified = _identified(powers[kept] + _EMPTY, negentropies, spectra.counts.sum())
    first, second = np.nonzero(np.triu(np.outer(identified, identified), 1))
    if not len(first):
        return np.zeros(len(kept)), np.zeros_like(kept)
    squares = covariances[:, first, second] ** 2 / (levels[:, first] * levels[:, second])
    coherence = squares.mean(axis=1)
    evidence = coherence * spectra.counts  # about 1 for independent sources
    usual = np.median(evidence[powers.max(axis=1) > _EMPTY])
    limit = special.chdtri(len(first), _CHANCE) / len(first) + _OUTSTANDING * max(usual - 1, 0)
    # What falls mostly on directions of mere noise is a source of its own, like a blink.
    is_shared = powers @ identified >= _IDENTIFIED_SHARE * powers.sum(axis=1)
    return coherence, (evidence > limit) & is_shared


def _flattening(spectra: _Spectra, kept: Array) -> Array:
    """Return gains that bring the kept cells down to the median power, whatever the mixing."""
    weights = kept.astype(float)
    for _ in range(3):
        total = spectra.total(weights)
        precision = np.linalg.inv(total + 1e-6 * total.trace() * np.eye(len(total)))
        powers = np.tensordot(spectra.covariances, precision)
        floor = max(np.median(powers), _EMPTY * powers[kept].mean())
        weights = kept * floor / np.maximum(powers, floor)
    return np.sqrt(weights)


def _diagonalise(spectra: _Spectra, kept: Array, pilot: Array, negentropies: Array) -> Array:
    """Remove what coherence can be removed, as far as the pilot's own evidence allows.

    These are Newton steps on the Gaussian likelihood of the cells (Pham 2001), with a spring
    that holds each non-Gaussian source where it is.
    """
    covariances = pilot @ spectra.covariances[kept] @ pilot.T
    shares = spectra.counts[kept] / spectra.counts[kept].sum()
    springs = 0.01 + 4 * np.minimum(np.maximum.outer(negentropies, negentropies), 0.1)
    identity = rows = np.eye(len(pilot))
    for _ in range(_PILOT_STEPS):
        turned = rows @ covariances @ rows.T
        powers = np.einsum("kii->ki", turned) + _EMPTY
        weights = shares[:, np.newaxis] / powers
        gradient = np.einsum("ki,kij->ij", weights, turned) - springs * (rows - identity)
        curvature = weights.T @ powers + springs
        step = (curvature.T * gradient - gradient.T) / (curvature * curvature.T - 1)
        np.fill_diagonal(step, 0)
        rows = unit_rows(rows - step @ rows / max(1, 2 * np.linalg.norm(step, 2)))
    return rows @ pilot


def _identified(powers: Array, negentropies: Array, n_samples: int) -> Array:
    """Tell which sources can be told from every other, by their law or by their spectrum."""
    is_sharp = negentropies > max(_NON_GAUSSIAN, 4 * len(negentropies) / n_samples)
    ratios = (1 / powers).T @ powers / len(powers)
    is_apart = (ratios * ratios.T - 1 > _DISTINCT) | np.eye(len(ratios), dtype=bool)
    return is_sharp | (is_apart | is_sharp).all(axis=1)


def _pays(spectra: _Spectra, kept: Array) -> bool:
    """Weigh the variance that is lost with the suspect cells against the fall in dependence."""
    whole = spectra.total(np.ones(len(kept)))
    left = 1 - np.linalg.eigvals(np.linalg.pinv(whole, 1e-6) @ spectra.total(~kept)).real.max()
    if left > _HARMLESS:
        return True
    plain, filtered = (spectra.separate(gains)[0] for gains in (np.ones(len(kept)), kept))
    if len(filtered) < len(plain) or left < _EMPTY:
        return False
    signals = spectra.signals(kept)
    before, after = (bounded_dependence(signals.outputs(rows)) for rows in (plain, filtered))
    return bool(before > after * min(left**-2, _DECISIVE))


def _as_tree(coherence: Array, kept: Array, depth: int, shown: int) -> Selection:
    """Report the first levels, and below them the splits that part kept cells from dropped ones."""
    values, waiting = {}, [Node.root(kept.ndim)]
    for node in waiting:
        cells = node.cells(depth)
        values[node] = float(coherence[cells].mean())
        if node.level < min(shown, depth) or kept[cells].any() != kept[cells].all():
            waiting.extend(node.children)
    return Selection(values, kept)
