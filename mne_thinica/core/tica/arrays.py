"""Thin ICA on arrays (Cruces and Cichocki 2003)."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from ..data.checks import check_components, check_integer
from ..data.linalg import Array
from ..data.segments import Segments, survey
from ..data.threads import block_threads
from ..data.whitened import Whitened, samples_to_hold
from ..data.whitening import Whitening, find_whitening
from .contrasts.terms import Contrast
from .decomposition import ConvergenceWarning, Decomposition, convergence_message, decomposition_of
from .optimizers import Solution
from .solver import Options, count_components, solve


@block_threads()
def thin_ica(
    X: Any,
    n_components: int | float | None = None,
    *,
    contrast: Contrast = "auto",
    extraction: str = "simultaneous",
    optimizer: str = "auto",
    projection: bool = True,
    n_inner: int = 1,
    init: Any = "auto",
    rank: int | None = None,
    noise_cov: Any = None,
    max_iter: int | str = "auto",
    tol: float | str = "auto",
    orthogonal: bool | str = "auto",
    callback: Callable[[Array], None] | None = None,
    verbose: Any = None,
) -> Decomposition:
    """Extract the P sources of highest contrast from N.

    Parameters
    ----------
    X : array, shape ([n_epochs,] n_channels, n_times)
        The data, real or complex. No lag crosses from one epoch to the next.
    n_components : int | float | None
        P, the number of sources. ``None`` is all N. A float sets N by the share of the variance
        to keep, and extracts all of them.
    contrast : "auto" | "sobi" | "jade" | "kurtosis" | Cumulants
        What makes a source stand out. ``"auto"`` adds a little of the lagged covariances to a
        robust measure of non-Gaussianity.
    extraction : "simultaneous" | "hierarchical"
        Treat all sources alike (thin SVD), or let each yield to those before it (thin QR).
    optimizer : "auto" | "fixed-point"
        A quasi-Newton ascent that never lowers the contrast, or the paper's iteration.
    projection : bool
        Whether all factors of a cumulant use the latest iterate. ``False`` runs the paper's
        iteration.
    n_inner : int
        L, the number of steps on the same slices. More than 1 runs the paper's iteration.
    init : "auto" | "identity" | array, shape (P, n_channels)
        Search for a start, start from the first principal components, or from these filters.
    rank : int | None
        N, the number of principal components that are searched; by default the data's rank.
    noise_cov : None | "auto" | float | array
        The covariance of additive noise: one variance, one for each channel, or a matrix. It is
        taken off the data's covariance before whitening. ``"auto"`` estimates white noise from
        the principal components beyond ``rank``.
    max_iter : int | "auto"
        The most iterations of each stage; ``"auto"`` is 500.
    tol : float | "auto"
        Stop when no row turns by more than this, in radians. ``"auto"`` stops well within the
        sampling noise.
    orthogonal : "auto" | True
        With the other settings at their defaults, a full decomposition (P = N) of real data ends
        with a stage in which each source has its own density, and sources may correlate.
        ``True`` leaves that stage out.
    callback : callable | None
        Called with the current filters after each iteration of the last stage.
    verbose : None
        Accepted like everywhere in MNE; the array functions log nothing.

    Returns
    -------
    Decomposition
        The sources, with the highest score first or, if hierarchical, as they were extracted.

    References
    ----------
    S. Cruces and A. Cichocki, "Combining blind source extraction with joint approximate
    diagonalization: thin algorithms for ICA", ICA 2003, pages 463–468.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> sources = np.vstack([rng.laplace(size=(2, 5000)), rng.normal(size=(6, 5000))])
    >>> X = rng.normal(size=(8, 8)) @ sources
    >>> thin_ica(X, 2).transform(X).shape
    (2, 5000)
    """
    options = Options(
        contrast,
        extraction,
        optimizer,
        projection,
        n_inner,
        init,
        max_iter,
        tol,
        orthogonal,
        callback,
    )
    whitening, data, count = prepare(Segments.from_array(X), n_components, rank, noise_cov, options)
    solution = solve(data, count, options.within(whitening))
    return conclude(solution, whitening, options)


def prepare(
    segments: Segments,
    n_components: int | float | None,
    rank: int | None,
    noise_cov: Any,
    options: Options,
) -> tuple[Whitening, Whitened, int]:
    """Whiten arrays, and return the map, the working copy and P."""
    check_components(n_components)
    moments = survey(segments)
    size = None if rank is None else check_integer("rank", rank)
    size = n_components if isinstance(n_components, float) else size  # type: ignore[assignment]
    whitening = find_whitening(moments.mean, moments.covariance, size, noise_cov)
    count = count_components(n_components, whitening.rank)
    held = segments.limited(samples_to_hold(whitening.rank, count))
    data = Whitened.load(held, whitening, double=options.needs_double, whole=held is segments)
    return whitening, data, count


def conclude(solution: Solution, whitening: Whitening, options: Options) -> Decomposition:
    """Return the result on the sensors, with a warning if it has not converged."""
    by_score = options.extraction == "simultaneous"
    result = decomposition_of(solution, whitening, by_score=by_score)
    if not result.converged:
        order = np.argsort(-solution.scores, kind="stable") if by_score else slice(None)
        message = convergence_message(solution, order)
        warnings.warn(message, ConvergenceWarning, stacklevel=4)
    return result
