"""Sub-band ICA on whitened data: choose the bands, filter, separate, and map the result back."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from ..data.linalg import Array, unit_rows
from ..data.threads import block_threads
from ..data.whitened import Whitened
from ..data.whitening import Whitening
from ..tica.optimizers import Solution
from ..tica.solver import Options, score, solve
from .bands import BandOptions, Selection
from .chunks import filter_in_place, filter_leaves, whiten_in_place
from .likelihood import TileFit
from .rules import select_by_rule
from .sensors import fit_with_noise
from .weights import BandWeights, weigh_bands

_SPARSE_KEPT = 3  # however small they are in the weighted bands, so that the blink is not lost

InnerICA: TypeAlias = Callable[[Array], Any]


def suits_tiles(options: Options) -> bool:
    """Tell whether the user has left the contrast and the geometry of the solution to us."""
    is_joint = options.extraction == "simultaneous" and not options.is_fixed_point
    return is_joint and options.contrast == options.orthogonal == "auto"


def check_wavelet_is_used(bands: BandOptions, is_tiled: bool) -> None:
    """Refuse a wavelet where ``select="auto"`` has no tiles, and so only ideal filters."""
    if bands.select == "auto" and "wavelet" in bands.changed and not is_tiled:
        raise ValueError(
            'wavelet has no effect here, so leave it out. With select="auto" it shapes the tiles '
            "of the default solver. There are none with another contrast, extraction or "
            "optimizer, with orthogonal=True, a given noise or complex data."
        )


@block_threads()
def solve_in_bands(
    data: Whitened,
    count: int,
    options: Options,
    bands: BandOptions,
    inner: InnerICA | None = None,
    *,
    is_noisy: bool = False,
) -> tuple[Solution, Selection]:
    """Weigh the bands and extract ``count`` sources from them. ``data`` may be spoilt.

    ``is_noisy`` says that the data were whitened against noise, which is taken to be white.
    """
    is_tiled = suits_tiles(options) and not (inner or is_noisy or data.is_complex)
    check_wavelet_is_used(bands, is_tiled)
    if bands.select == "auto":
        weighed = weigh_bands(data, bands)
        selection, gains = weighed.selection(weighed.broad), weighed.gains
        if weighed.leaves.level == 0 or data.rank == 1:
            return _inner_ica(data, count, options, inner), selection
        if is_tiled:
            return _solve_by_model(data, count, options, bands, weighed)
    else:
        selection = select_by_rule(data, bands)
        if selection.kept.all():
            return _inner_ica(data, count, options, inner), selection
        gains = selection.weights
        if bands.ndim == 2:  # fitted densities would follow the noise between a picture's edges
            options = replace(options, orthogonal=True)
    noise = (data.covariance - np.eye(data.rank)) * np.mean(gains**2) if is_noisy else None
    if bands.select == "auto":
        data = filter_leaves(data, weighed.leaves, gains)
    else:
        data = filter_in_place(data, bands.ndim, selection.rebuild)
    whitening, data = _whitened(data, count, noise)
    solution = _inner_ica(data, count, options.within(whitening), inner)
    return _on_all_bands(solution, whitening), selection


def _solve_by_model(
    data: Whitened, count: int, options: Options, bands: BandOptions, weighed: BandWeights
) -> tuple[Solution, Selection]:
    """Separate all sources, with sensor noise or by their tiles, and keep ``count`` of them."""
    is_given = not (isinstance(options.init, str) and options.init == "auto")
    if callback := options.callback:
        options = replace(options, callback=lambda unmixing: callback(unmixing[:count]))
    # A strong line would stall the noise model. It gets components of its own afterwards.
    weights = np.where(weighed.is_line, 0, weighed.broad)
    needs_tiles = is_given or "wavelet" in bands.changed
    if not needs_tiles and (fit := fit_with_noise(data, replace(weighed, broad=weights), options)):
        solution, sparse = fit
        best = _best(solution, count, data, np.asarray(solution.shares), sparse[:_SPARSE_KEPT])
        solution = _pick(solution, best)
    else:
        solution, weights = _solve_in_tiles(data, count, options, bands, weighed, is_given)
    if weights[0] > 0 or np.median(np.asarray(solution.shares)) >= 0.5:
        solution = replace(solution, shares=None)  # no drift would decide the order
    return solution, weighed.selection(weights)


def _solve_in_tiles(
    data: Whitened,
    count: int,
    options: Options,
    bands: BandOptions,
    weighed: BandWeights,
    is_given: bool,
) -> tuple[Solution, Array]:
    """Return the best sources of a mixture without noise, and the weights that the fit used."""
    whitening, data = _whitened(filter_leaves(data, weighed.leaves, weighed.gains), count)
    fit = TileFit(data, weighed, bands.packets, options.within(whitening))
    solution = fit.refine(count) if is_given else fit.separate()
    tiles, part = fit.tiles, fit.by_samples.mean()
    unfiltered = tiles.powers / weighed.by_tiles(weighed.gains**2)[tiles.kept] / tiles.kept.size
    variances = tiles.variances(solution.unmixing, unfiltered)
    best = _best(solution, count, data, variances, np.arange(count * is_given))
    solution = _pick(solution, best)
    if part < 1 and fit.by_samples[best].all():  # the tiles would only add noise to these
        solution = solve(data, count, replace(fit.options, init=solution.unmixing))
    totals = np.linalg.norm(solution.unmixing @ whitening.matrix, axis=1) ** 2
    solution = replace(_on_all_bands(solution, whitening), shares=variances[best] / totals)
    return solution, part * weighed.broad + (1 - part) * weighed.weights


def _whitened(data: Whitened, count: int, noise: Array | None = None) -> tuple[Whitening, Whitened]:
    """Whiten filtered data in place, if they still hold ``count`` sources."""
    whitening, data = whiten_in_place(data, noise)
    if data.rank < count:
        raise ValueError(
            f"The bands that were kept hold only {data.rank} of the {count} sources. Ask for "
            "fewer components, or keep more bands."
        )
    return whitening, data


def _best(solution: Solution, count: int, data: Whitened, variances: Array, first: Array) -> Array:
    """Return ``first``, and the sources that stand out most by their score and their size."""
    patterns = solution.directions
    sizes = np.linalg.norm(patterns if data.maps is None else data.maps @ patterns, axis=0)
    merits = (solution.scores - solution.scores.min()) * sizes * np.sqrt(variances)
    merits[first[:count]] = np.inf
    return np.sort(np.argsort(-merits, kind="stable")[:count])


def _pick(solution: Solution, rows: Array) -> Solution:
    return replace(
        solution,
        unmixing=solution.unmixing[rows],
        scores=solution.scores[rows],
        converged=solution.converged[rows],
        patterns=solution.directions[:, rows],
        shares=None if solution.shares is None else solution.shares[rows],
    )


def _on_all_bands(solution: Solution, whitening: Whitening) -> Solution:
    """Express a solution on the data as they were before the filter."""
    unmixing = solution.unmixing @ whitening.matrix
    patterns = whitening.inverse @ solution.directions * np.linalg.norm(unmixing, axis=1)
    return replace(solution, unmixing=unit_rows(unmixing), patterns=patterns)


def _inner_ica(data: Whitened, count: int, options: Options, inner: InnerICA | None) -> Solution:
    """Run our solver, or the user's function; of its filters, those of highest contrast stay."""
    if inner is None:
        return solve(data, count, options)
    dtype = np.result_type(data.z, float)
    unmixing = np.atleast_2d(inner(data.z.astype(dtype)))
    is_valid = (
        unmixing.ndim == 2 and unmixing.shape[1] == data.rank and np.can_cast(unmixing.dtype, dtype)
    )
    if not (
        is_valid
        and np.isfinite(unmixing).all()
        and count <= np.linalg.matrix_rank(unmixing) == len(unmixing)
    ):
        raise ValueError(
            f"The function passed as contrast must return at least {count} finite, linearly "
            f"independent filters, as rows of length {data.rank}; got an array of shape "
            f"{unmixing.shape} and type {unmixing.dtype}."
        )
    unmixing = unit_rows(unmixing.astype(dtype))
    scores = score(data, unmixing, options)
    best = np.sort(np.argsort(-scores, kind="stable")[:count])
    return Solution(
        unmixing[best], scores[best], np.ones(count, bool), scores[best].sum(keepdims=True)
    )
