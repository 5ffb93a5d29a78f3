"""Sub-band ICA on arrays (Kopriva and Seršić 2008)."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np

from ..data.linalg import Array, unit_rows
from ..data.segments import Segments
from ..data.threads import block_threads
from ..data.whitened import Whitened
from ..tica.arrays import conclude, prepare
from ..tica.contrasts.terms import Contrast
from ..tica.decomposition import Decomposition
from ..tica.optimizers import Solution
from ..tica.solver import Options, score, solve
from .bands import BandOptions, Selection, leaves
from .chunks import extent, filter_in_place, whiten_in_place
from .refinement import refine
from .rules import select_by_rule
from .screening import SCREENED_RANK, screen

InnerICA: TypeAlias = Callable[[Array], Any]


@dataclass(frozen=True, eq=False)
class SubbandDecomposition(Decomposition):
    """P sources, and the bands that they were learnt on.

    Attributes
    ----------
    tree : structured array
        A record for each node that was scored: its ``level``, its edges ``fmin`` and ``fmax`` in
        cycles per sample (for pictures a pair each: down, and across), its ``dependence``,
        whether all of it was ``kept``, and whether it is a ``leaf``.
    """

    tree: Array
    _selection: Selection = field(repr=False)

    @property
    def bands(self) -> Array:
        """The leaves of ``tree``, which tile the spectrum, in frequency order."""
        return leaves(self.tree)

    def transform(self, X: Any) -> Array:
        """Return the sources of ``X``, with all their bands; pictures give pictures."""
        if self._selection.kept.ndim == 1:
            return super().transform(X)
        X = _check_pictures(X)
        return super().transform(X.reshape(len(X), -1)).reshape(-1, *X.shape[1:])

    def rebuild(self, X: Any) -> Array:
        """Return mixtures or sources without the bands that were dropped.

        Parameters
        ----------
        X : array, shape (..., n_times) | (..., height, width)
            Any signals at the sampling rate of the fit, such as the data or ``transform(data)``.
        """
        X, ndim = np.asarray(X), self._selection.kept.ndim
        if X.ndim < ndim or X.size == 0:
            raise ValueError(f"X must hold samples on its last {ndim} axes, got shape {X.shape}.")
        X = X.astype(np.result_type(X, float))
        return X if self._selection.kept.all() else self._selection.rebuild(X)


@block_threads()
def subband_ica(
    X: Any,
    n_components: int | float | None = None,
    *,
    ndim: int = 1,
    wavelet: Any = "sym8",
    level: int | str = "auto",
    select: str = "auto",
    threshold: float = 0.05,
    decimated: bool = False,
    dependence: str = "cumulant",
    contrast: Contrast | InnerICA = "auto",
    rank: int | None = None,
    noise_cov: Any = None,
    verbose: Any = None,
    **solver_options: Any,
) -> SubbandDecomposition:
    """Separate sources that depend on each other in some bands, by learning on the others.

    Parameters
    ----------
    X : array, shape ([n_epochs,] n_channels, n_times) | (n_channels, height, width)
        The data, real or complex. No filter crosses from one epoch to the next.
    n_components : int | float | None
        P, as in :func:`thin_ica`.
    ndim : 1 | 2
        Whether the channels hold time series or pictures.
    wavelet : str | pywt.Wavelet
        Any orthogonal wavelet, for the paper's two rules.
    level : int | "auto"
        The depth of the tree, at most 10, or 5 for pictures. ``"auto"`` splits a band only where
        that pays and the data are long enough.
    select : "auto" | "node" | "threshold"
        ``"auto"`` drops the bands in which separated sources are clearly dependent, with ideal
        filters, and equals :func:`thin_ica` if there are none. The paper's rules score wavelet
        packets of the mixtures: ``"node"`` keeps the least dependent node, and ``"threshold"``
        the leaves under ``threshold``.
    threshold : float
        A share of the highest dependence in the tree, for ``select="threshold"``.
    decimated : bool
        Whether the paper's rules use the decimated tree, which is faster, or the shift-invariant.
    dependence : "cumulant" | "entropy"
        How the paper's rules estimate mutual information: by its Eq. 11, or by kernel densities.
    contrast : "auto" | "sobi" | "jade" | "kurtosis" | Cumulants | callable
        The inner ICA. A function gets the whitened signals of the kept bands, of shape
        (n_signals, n_samples), and returns at least P filters as rows.
    rank, noise_cov, verbose
        As in :func:`thin_ica`.
    **solver_options
        The other options of :func:`thin_ica`, such as ``extraction`` and ``max_iter``.

    Returns
    -------
    SubbandDecomposition
        Filters for the original data, patterns from the kept bands, and the bands.
    """
    bands = BandOptions(ndim, wavelet, level, select, threshold, decimated, dependence)
    inner = contrast if callable(contrast) else None
    options = Options("auto" if callable(contrast) else contrast, **solver_options)
    if ndim == 2:
        X = _check_pictures(X).swapaxes(0, 1)  # each row of the picture is a stretch
    whitening, data, count = prepare(Segments.from_array(X), n_components, rank, noise_cov, options)
    solution, selection = solve_in_bands(
        data, count, options.within(whitening), bands, inner, is_noisy=noise_cov is not None
    )
    result = conclude(solution, whitening, options)
    return SubbandDecomposition(**vars(result), tree=selection.table(), _selection=selection)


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
    """Choose the bands and extract ``count`` sources from them. ``data`` may be spoilt.

    ``is_noisy`` says that the data were whitened against noise, which is taken to be white.
    """
    selection = (screen if bands.select == "auto" else select_by_rule)(data, bands)
    if selection.kept.all():
        return _solve(data, count, options, inner), selection
    noise = (data.covariance - np.eye(data.rank)) * selection.kept.mean() if is_noisy else None
    whitening, data = whiten_in_place(_without_dropped(data, selection), noise)
    if data.rank < count:
        raise ValueError(
            f"The bands that select={bands.select!r} kept hold only {data.rank} of the {count} "
            "sources. Ask for fewer components, or keep more bands."
        )
    solution = _solve(data, count, options.within(whitening), inner)
    rows = solution.unmixing
    is_default = bands.select == "auto" and inner is None and _is_unconstrained(options)
    if is_default and count == data.rank <= SCREENED_RANK and not data.is_complex:
        rows = refine(data, selection.cells, selection.kept.ravel(), rows)
        solution = replace(solution, scores=score(data, rows, options))
    patterns = whitening.inverse @ np.linalg.pinv(rows)
    rows = rows @ whitening.matrix
    patterns *= np.linalg.norm(rows, axis=1)
    return replace(solution, unmixing=unit_rows(rows), patterns=patterns), selection


def _is_unconstrained(options: Options) -> bool:
    """Tell whether the user has left the contrast and the geometry of the solution to us."""
    is_joint = options.extraction == "simultaneous" and not options.is_fixed_point
    return is_joint and options.contrast == options.orthogonal == "auto"


def _without_dropped(data: Whitened, selection: Selection) -> Whitened:
    cells = selection.cells
    if selection.packets:
        return filter_in_place(data, cells.ndim, selection.rebuild, 1)
    # A stretch with fewer cosines than there are cells would let the dropped bands through.
    shortest = min(2 * 2**cells.level, *extent(data, cells.ndim))
    return filter_in_place(
        data,
        cells.ndim,
        lambda pieces: cells.trimmed(selection.rebuild(cells.tapered(pieces))),
        shortest,
    )


def _solve(data: Whitened, count: int, options: Options, inner: InnerICA | None) -> Solution:
    """Run our solver, or the user's function; of its filters, those of highest contrast stay."""
    if inner is None:
        return solve(data, count, options)
    dtype = np.result_type(data.z, float)
    rows = np.atleast_2d(inner(data.z.astype(dtype)))
    is_valid = rows.ndim == 2 and rows.shape[1] == data.rank and np.can_cast(rows.dtype, dtype)
    if not (
        is_valid and np.isfinite(rows).all() and count <= np.linalg.matrix_rank(rows) == len(rows)
    ):
        raise ValueError(
            f"The function passed as contrast must return at least {count} finite, linearly "
            f"independent filters, as rows of length {data.rank}; got an array of shape "
            f"{rows.shape} and type {rows.dtype}."
        )
    rows = unit_rows(rows.astype(dtype))
    scores = score(data, rows, options)
    best = np.sort(np.argsort(-scores, kind="stable")[:count])
    return Solution(rows[best], scores[best], np.ones(count, bool), scores[best].sum(keepdims=True))


def _check_pictures(X: Any) -> Array:
    if (X := np.asarray(X)).ndim != 3:
        raise ValueError(
            f"With ndim=2, X must have shape (n_channels, height, width), got {X.shape}."
        )
    return X
