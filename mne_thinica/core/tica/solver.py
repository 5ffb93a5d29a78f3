"""Thin ICA on whitened data: the options, and the order in which the stages run."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from ..data.checks import check_choice, check_integer
from ..data.linalg import Array, polar_rows, qr_rows
from ..data.threads import block_threads
from ..data.whitened import Whitened
from ..data.whitening import Whitening
from .contrasts.densities import BINNING_ERROR
from .contrasts.objectives import Objective
from .contrasts.terms import Contrast, bind, check_contrast
from .initialization import search
from .optimizers import Oblique, Orthonormal, Solution, Stopping, fixed_point, quasi_newton

_MAX_ITER = 500
# In units of N / T nats, which is what fitting one row to pure noise gains.
_NEGLIGIBLE = 0.003
_FLOOR = 4.0
_PLATEAU = 0.0075
_ENOUGH_PROGRESS = 3e-3  # of the typical score, in one step
_ENOUGH_SAMPLES = 10_000
_REHEARSAL = 4  # how many times fewer samples a rehearsal has


@dataclass(frozen=True)
class Options:
    """The solver's settings; :func:`mne_thinica.thin_ica` describes them."""

    contrast: Contrast = "auto"
    extraction: str = "simultaneous"
    optimizer: str = "auto"
    projection: bool = True
    n_inner: int = 1
    init: Any = "auto"
    max_iter: Any = "auto"
    tol: Any = "auto"
    orthogonal: Any = "auto"
    callback: Callable[[Array], None] | None = None

    def __post_init__(self) -> None:
        check_contrast(self.contrast)
        check_choice("extraction", self.extraction, ("simultaneous", "hierarchical"))
        check_choice("optimizer", self.optimizer, ("auto", "fixed-point"))
        check_integer("n_inner", self.n_inner)
        if isinstance(self.init, str):
            check_choice("init, unless it is an array,", self.init, ("auto", "identity"))
        if self.max_iter != "auto":
            check_integer('max_iter, unless it is "auto",', self.max_iter)
        if self.tol != "auto" and not (isinstance(self.tol, Real) and float(self.tol) >= 0):
            raise ValueError(f'tol must be "auto" or an angle in radians, got {self.tol!r}.')
        if self.orthogonal not in ("auto", True):
            raise ValueError(f'orthogonal must be "auto" or True, got {self.orthogonal!r}.')

    @property
    def is_fixed_point(self) -> bool:
        """Whether the paper's iteration runs; inner steps and no projection exist only there."""
        return self.optimizer == "fixed-point" or self.n_inner > 1 or not self.projection

    @property
    def needs_double(self) -> bool:
        """Whether the working copy must be in double precision."""
        return self.is_fixed_point or (self.tol != "auto" and self.tol < 1e-4)

    def within(self, whitening: Whitening) -> "Options":
        """Turn the settings that speak of filters on the sensors into rows in whitened space."""
        options = self
        if not isinstance(self.init, str):
            filters, n_channels = np.atleast_2d(self.init), len(whitening.mean)
            if filters.ndim != 2 or filters.shape[1] != n_channels:
                raise ValueError(
                    f"init must hold a filter in each row, of shape (n_components, {n_channels}), "
                    f"got {filters.shape}."
                )
            options = replace(options, init=filters @ whitening.inverse)
        if callback := self.callback:
            options = replace(
                options, callback=lambda unmixing: callback(unmixing @ whitening.matrix)
            )
        return options


def count_components(n_components: int | float | None, rank: int) -> int:
    """Return P."""
    if n_components is None or isinstance(n_components, float):
        return rank
    if n_components > rank:
        raise ValueError(
            f"n_components={n_components} is more than the rank of the data, which is {rank}. "
            "An average reference, projectors, interpolated or flat channels and Maxwell "
            f"filtering all lower the rank. Ask for at most {rank}."
        )
    return int(n_components)


@block_threads()
def solve(data: Whitened, count: int, options: Options) -> Solution:
    """Extract ``count`` sources from whitened data."""
    coarse = data.coarse()
    objective, rough = bind(options.contrast, data, coarse)
    stopping = _stopping(objective, data, options)
    usual = _stopping(rough, coarse, replace(options, tol="auto", callback=None))
    hasty = replace(usual, tol=10 * usual.tol, negligible=50 * usual.negligible)
    hierarchical = options.extraction == "hierarchical"
    is_searched = isinstance(options.init, str) and options.init == "auto"
    if is_searched:
        unmixing = search(rough, coarse, count, hasty, use_maps=options.contrast == "auto")
    else:
        unmixing = _given(data, count, options)
    if options.is_fixed_point:
        return fixed_point(
            objective,
            unmixing,
            stopping,
            hierarchical=hierarchical,
            projection=options.projection,
            n_inner=options.n_inner,
        )
    if hierarchical:
        return _one_by_one(objective, unmixing, stopping)
    is_free = options.contrast == options.orthogonal == "auto" and not data.is_complex
    if is_searched and count < data.rank and coarse is not data:
        unmixing = quasi_newton(rough, unmixing, hasty, Orthonormal()).unmixing
    if is_free and 1 < count == data.rank:
        if not is_searched:
            unmixing = quasi_newton(rough, unmixing, hasty, Orthonormal()).unmixing
        return _adapt(objective, data, unmixing, options)
    # On long data a step is dear, and what is left still lies well under the sampling noise.
    negligible = min(max(data.n_instants / _ENOUGH_SAMPLES, 1), 30) * stopping.negligible
    return quasi_newton(
        objective, unmixing, replace(stopping, negligible=negligible), Orthonormal()
    )


def _adapt(
    objective: Objective, data: Whitened, unmixing: Array, options: Options, haste: float = 1
) -> Solution:
    """Let N rows leave the right angles, each with a density of its own.

    Long data are rehearsed on a quarter of their samples, and that quarter on its quarter.
    """
    noise, skip_noise = data.rank / data.n_instants, False
    # The last steps would only shuffle the weakest sources, and on long data each step is dear.
    plateau = _PLATEAU * noise * max(data.n_instants / _ENOUGH_SAMPLES, 1) ** 0.5
    if (fewer := data.n_instants // _REHEARSAL) >= data.coarse().n_instants:
        quiet = replace(options, tol="auto", callback=None)
        rehearsed = _adapt(objective, data.thinned(fewer), unmixing, quiet, haste=3)
        unmixing, typical = rehearsed.unmixing, float(np.median(rehearsed.scores))
        plateau = max(plateau, _ENOUGH_PROGRESS * typical)
        skip_noise = typical < 2 * _REHEARSAL * noise
    usual = _stopping(objective, data, options)
    stopping = replace(
        usual,
        negligible=3 * usual.negligible,
        floor=2 * usual.floor,
        precision=BINNING_ERROR,
        plateau=haste * data.rank * plateau if options.tol == "auto" else 0,
    )
    adaptive = objective.on(data).adaptive(unmixing, skip_noise=skip_noise)
    return quasi_newton(adaptive, unmixing, stopping, Oblique())


def score(data: Whitened, unmixing: Array, options: Options) -> Array:
    """Return the contrast of given rows."""
    return bind(options.contrast, data, data.coarse())[0].evaluate(unmixing).scores


def _stopping(objective: Objective, data: Whitened, options: Options) -> Stopping:
    n_samples = data.n_instants
    noise = objective.unit * data.rank / n_samples
    is_statistical = options.tol == options.contrast == "auto" and not data.is_complex
    return Stopping(
        max_iter=_MAX_ITER if options.max_iter == "auto" else options.max_iter,
        tol=0.02 / n_samples**0.5 if options.tol == "auto" else options.tol,
        negligible=_NEGLIGIBLE * noise if is_statistical else 0,
        floor=_FLOOR * noise,
        precision=8 * float(np.finfo(data.z.dtype).eps),
        callback=options.callback or (lambda unmixing: None),
    )


def _given(data: Whitened, count: int, options: Options) -> Array:
    dtype = np.result_type(data.z, float)
    if isinstance(options.init, str):
        return np.eye(count, data.rank, dtype=dtype)
    unmixing = options.init
    if (
        len(unmixing) != count
        or not np.isfinite(unmixing).all()
        or np.linalg.matrix_rank(unmixing) < count
    ):
        raise ValueError(f"init must hold {count} finite, linearly independent filters.")
    return (qr_rows if options.extraction == "hierarchical" else polar_rows)(unmixing.astype(dtype))


def _one_by_one(objective: Objective, unmixing: Array, stopping: Stopping) -> Solution:
    """Maximise each row in the complement of the rows before it."""
    found: list[Solution] = []
    history: list[float] = []
    for index in range(len(unmixing)):
        unmixing = qr_rows(unmixing)
        solution = quasi_newton(
            objective, unmixing[[index]], stopping, Orthonormal(unmixing[:index])
        )
        unmixing[index] = solution.unmixing[0]
        history[-1:] = (history[-1] if history else 0) + solution.history
        found.append(solution)
    scores = np.concatenate([solution.scores for solution in found])
    converged = np.concatenate([solution.converged for solution in found])
    reached = max(solution.reached for solution in found)
    return Solution(unmixing, scores, converged, np.array(history), None, reached, stopping.tol)
