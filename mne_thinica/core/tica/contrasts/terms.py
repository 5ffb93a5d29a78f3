"""Contrasts as users write them: terms, their sums, and the presets."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from ...data.checks import MAX_ORDER, MAX_SLICES, check_choice, check_integer, is_integer
from ...data.whitened import Whitened
from .jade import FourthOrderTensor
from .negentropy import Negentropy
from .objectives import Objective, Total
from .slices import (
    CumulantSlices,
    InstantSlice,
    MatrixSlices,
    lagged_covariances,
    sampled_correlations,
)

PRESETS = ("auto", "sobi", "jade", "kurtosis")

# Presets take their lags in seconds, and read an array as if it had this sampling rate.
_NOMINAL_SFREQ = 160.0
_AUTO_LAGS = (0.00625, 0.0125, 0.025, 0.05)
_SOBI_LAGS = tuple(np.geomspace(0.004, 0.2, 20))
# Enough to separate coloured Gaussian sources, and too little to move non-Gaussian ones.
_AUTO_LAG_WEIGHT = 0.03


@dataclass(frozen=True, init=False, repr=False)
class Cumulants:
    """A contrast: the weighted sum of squared cumulants of one order, at a set of time tuples.

    Terms combine with ``+`` and scale with ``*``, as in ``Cumulants(4) + 2 * Cumulants(2, [1])``.

    Parameters
    ----------
    order : int
        The order q, from 2 to 8.
    lags : sequence | None
        One tuple of ``order - 1`` delays for each slice, or plain delays at order 2. The tuple
        ``(a, b)`` stands for Cum(y(t), y*(t - a), y(t - b)): in complex data every second factor
        is conjugated. Integers are samples; on MNE objects floats are seconds. ``None`` is one
        slice with no delay.
    weights : sequence of float | None
        A weight for each slice; by default 1.
    n_segments : int
        Take each slice on this many equally long parts of the data, and average the squares.
        This finds sources whose statistics change over time.

    Examples
    --------
    Sources that are skewed, or that repeat after 20 ms:

    >>> ica = ThinICA(5, contrast=Cumulants(3) + 4 * Cumulants(2, [0.02])).fit(raw)
    """

    order: int
    lags: tuple[tuple[int | float, ...], ...]
    weights: tuple[float, ...]
    n_segments: int

    def __init__(
        self, order: int, lags: Any = None, *, weights: Any = None, n_segments: int = 1
    ) -> None:
        order = check_integer("The cumulant's order", order, 2, MAX_ORDER)
        n_segments = check_integer("n_segments", n_segments)
        if lags is None and order == 2:
            raise ValueError(
                "Order 2 needs lags, such as Cumulants(2, range(1, 9)): with no delay it is the "
                "variance, which whitening has made the same in every direction."
            )
        lags = [(0,) * (order - 1)] if lags is None else lags
        lags = [lags] if isinstance(lags, Real) else lags
        lags = lags if hasattr(lags, "__len__") else list(lags)
        check_integer("The number of slices", len(lags) * n_segments, most=MAX_SLICES)
        weights = np.ones(len(lags)) if weights is None else np.atleast_1d(weights).astype(float)
        if weights.shape != (len(lags),):
            raise ValueError(f"weights needs one value for each of the {len(lags)} lags.")
        if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
            raise ValueError(f"weights must be finite and positive, got {weights.tolist()}.")
        vars(self).update(
            order=order,
            lags=tuple(_delays(lag, order, n_segments) for lag in lags),
            weights=tuple(weights.tolist()),
            n_segments=n_segments,
        )

    @property
    def terms(self) -> tuple["Cumulants", ...]:
        """The terms of this contrast."""
        return (self,)

    def __add__(self, other: "Cumulants | Sum") -> "Sum":
        return Sum(self.terms).__add__(other)

    def __radd__(self, other: int) -> "Cumulants":
        return self if other == 0 else NotImplemented  # lets sum() start

    def __mul__(self, factor: float) -> "Cumulants":
        weights = np.multiply(self.weights, factor)
        return Cumulants(self.order, self.lags, weights=weights, n_segments=self.n_segments)

    __rmul__ = __mul__

    def __repr__(self) -> str:
        return (
            f"Cumulants({self.order}, {list(self.lags)}, weights={list(self.weights)}, "
            f"n_segments={self.n_segments})"
        )

    def bind(self, data: Whitened) -> Objective:
        """Choose the fastest kernel that computes this term on these data."""
        lags = [tuple(_in_samples(delay, data.sfreq) for delay in lag) for lag in self.lags]
        weights, n_segments = np.array(self.weights), self.n_segments
        if self.order == 2:
            matrices = lagged_covariances(data, lags, n_segments)
            return MatrixSlices(matrices, np.repeat(weights / n_segments, n_segments))
        is_instant = len(lags) * n_segments == 1 and not any(lags[0])
        is_fast = is_instant and self.order <= 4 and not data.is_complex
        return (InstantSlice if is_fast else CumulantSlices)(data, lags, weights, n_segments)


@dataclass(frozen=True, repr=False)
class Sum:
    """A sum of :class:`Cumulants`."""

    terms: tuple[Cumulants, ...]

    def __post_init__(self) -> None:
        n_slices = sum(len(term.lags) * term.n_segments for term in self.terms)
        check_integer("The number of slices", n_slices, most=MAX_SLICES)

    def __add__(self, other: "Cumulants | Sum") -> "Sum":
        if not isinstance(other, Cumulants | Sum):
            return NotImplemented
        return Sum(self.terms + other.terms)

    def __mul__(self, factor: float) -> "Sum":
        return Sum(tuple(term * factor for term in self.terms))

    __rmul__ = __mul__

    def __repr__(self) -> str:
        return " + ".join(map(repr, self.terms))


Contrast = str | Cumulants | Sum


def check_contrast(contrast: Any) -> None:
    """Refuse what is neither a preset nor a sum of terms."""
    if not isinstance(contrast, Cumulants | Sum):
        check_choice("contrast, unless it is made of Cumulants,", contrast, PRESETS)


def bind(contrast: Contrast, data: Whitened, coarse: Whitened) -> tuple[Objective, Objective]:
    """Return the contrast on the data, and on their thinned version ``coarse``."""
    if not isinstance(contrast, str):
        parts = [(1.0, term.bind(data)) for term in contrast.terms]
    elif contrast == "jade":
        parts = [(1.0, FourthOrderTensor(data))]
    elif contrast == "kurtosis":
        parts = [(1.0, Cumulants(4).bind(data))]
    elif contrast == "sobi":
        parts = [(1.0, Cumulants(2, _lags_that_fit(_SOBI_LAGS, data) or [1]).bind(data))]
    elif data.is_complex:
        parts = [(1.0, Cumulants(4).bind(data))]
        parts += [
            (0.25, Cumulants(2, [lag]).bind(data)) for lag in _lags_that_fit(_AUTO_LAGS, data)
        ]
    else:
        parts = [(1.0, Negentropy(data))]
        if lags := _lags_that_fit(_AUTO_LAGS, data):
            matrices = sampled_correlations(coarse, lags)
            parts.append((_AUTO_LAG_WEIGHT / len(lags), MatrixSlices(matrices, np.ones(len(lags)))))
    return Total(parts), Total(parts).on(coarse)


def _lags_that_fit(seconds: Iterable[float], data: Whitened) -> list[int]:
    lags = {max(round(delay * (data.sfreq or _NOMINAL_SFREQ)), 1) for delay in seconds}
    longest = (data.lengths.max() - 1) // 2
    return sorted({min(lag, longest) for lag in lags} - {0})


def _delays(lag: Any, order: int, n_segments: int) -> tuple[int | float, ...]:
    delays: list[Any] = [lag] if isinstance(lag, Real) else list(lag)
    if len(delays) != order - 1 or not all(
        isinstance(d, Real) and math.isfinite(d) for d in delays
    ):
        raise ValueError(
            f"At order {order}, lags holds a tuple of {order - 1} delays for each slice, such as "
            f"[{tuple(range(1, order))}], got {lag!r}."
        )
    if order == 2 and n_segments == 1 and delays[0] == 0:
        raise ValueError("A lag of 0 at order 2 is the variance, and needs n_segments above 1.")
    return tuple(int(delay) if is_integer(delay) else float(delay) for delay in delays)


def _in_samples(delay: int | float, sfreq: float | None) -> int:
    if isinstance(delay, int) or delay == 0:
        return int(delay)
    if sfreq is None:
        raise ValueError(
            f"The lag {delay} is a float, which means seconds, but an array has no sampling rate. "
            "Give lags in samples, as integers."
        )
    if round(delay * sfreq) == 0:
        raise ValueError(f"The lag of {delay} s is under half a sample at {sfreq} Hz.")
    return round(delay * sfreq)
