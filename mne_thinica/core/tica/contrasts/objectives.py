"""What an optimizer needs to know of a contrast, once it is bound to data."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...data.linalg import Array, row_products
from ...data.whitened import Whitened


@dataclass(frozen=True)
class Evaluation:
    """A contrast at P rows of unit length.

    Attributes
    ----------
    scores : array, shape (P,)
        The contrast of each row, the paper's ψ.
    gradient : array, shape (P, N)
        The gradient of each score, up to a multiple of the row itself. Normalised, it is the
        next row of the fixed-point iteration: the paper's C, transposed.
    curvature : array, shape (P, P + 1) | (P, 1)
        How fast each score falls as its row turns towards each other row and, in the last
        column, towards the rest of the space. One column stands for all.
    """

    scores: Array
    gradient: Array
    curvature: Array

    @classmethod
    def isotropic(cls, unmixing: Array, scores: Array, gradient: Array) -> "Evaluation":
        """Build one for a higher-order term, which curves alike in every direction."""
        return cls(scores, gradient, abs(row_products(gradient, unmixing))[:, np.newaxis])


class Objective(ABC):
    """One term of a contrast, bound to whitened data.

    Attributes
    ----------
    unit : float
        The score of a source that is about one nat away from white Gaussian noise.
    memory : int
        How many earlier iterates :meth:`freeze` can use.
    """

    unit = 1.0
    memory = 1

    @abstractmethod
    def evaluate(self, unmixing: Array) -> Evaluation:
        """Pass over the data once."""

    def freeze(self, iterates: Sequence[Array]) -> Callable[[Array], Evaluation]:
        """Fix the statistics at the latest iterates, newest first: step 4 of Table 1."""
        evaluation = self.evaluate(iterates[0])
        return lambda unmixing: evaluation

    def on(self, coarse: Whitened) -> "Objective":
        """Return this term on thinned data, if that makes it cheaper."""
        return self

    def adaptive(self, start: Array, *, skip_noise: bool) -> "Objective":
        """Return this term with a density fitted to each source, if it assumes a density."""
        return self

    def landmarks(self) -> Array | None:
        """Return a Hermitian matrix whose leading eigenvectors are good starts, if one is free."""
        return None


class Sliced(Objective):
    """A term Σ w d², where each d is a real multilinear form of the outputs.

    A complex cumulant counts as two slices, its real and its imaginary part.
    """

    order: int
    weights: Array

    @abstractmethod
    def slices(self, iterates: Sequence[Array]) -> Array:
        """Return the paper's C(τ) as (slices, P, N), averaged over the positions of z."""

    def evaluate(self, unmixing: Array) -> Evaluation:
        """Pass over the data once."""
        return self.freeze([unmixing])(unmixing)

    def freeze(self, iterates: Sequence[Array]) -> Callable[[Array], Evaluation]:
        """Form the slices once, for any number of inner steps (5a of Table 1)."""
        slices = self.slices(iterates)

        def combine(unmixing: Array) -> Evaluation:
            values = row_products(slices, unmixing)
            weighted = self.weights[:, np.newaxis] * values
            gradient = 2 * self.order * np.einsum("kp,kpn->pn", weighted, slices)
            return Evaluation((weighted * values).sum(axis=0), gradient, self.curvature(values))

        return combine

    def curvature(self, values: Array) -> Array:
        """Return the curvature that belongs to the slices' values, of shape (slices, P)."""
        return 2 * self.order * (self.weights @ values**2)[:, np.newaxis]


class Total(Objective):
    """A weighted sum of terms."""

    def __init__(self, parts: Sequence[tuple[float, Objective]]) -> None:
        self.weights = [weight for weight, _ in parts]
        self.terms = [term for _, term in parts]
        self.unit = max(weight * term.unit for weight, term in parts)
        self.memory = max(term.memory for term in self.terms)

    def evaluate(self, unmixing: Array) -> Evaluation:
        """Evaluate every term."""
        return self._add([term.evaluate(unmixing) for term in self.terms])

    def freeze(self, iterates: Sequence[Array]) -> Callable[[Array], Evaluation]:
        """Freeze every term."""
        frozen = [term.freeze(iterates) for term in self.terms]
        return lambda unmixing: self._add([term(unmixing) for term in frozen])

    def on(self, coarse: Whitened) -> Objective:
        """Return every term on thinned data."""
        return Total(
            [(w, term.on(coarse)) for w, term in zip(self.weights, self.terms, strict=True)]
        )

    def adaptive(self, start: Array, *, skip_noise: bool) -> Objective:
        """Return every term with fitted densities."""
        return Total(
            [
                (w, term.adaptive(start, skip_noise=skip_noise))
                for w, term in zip(self.weights, self.terms, strict=True)
            ]
        )

    def landmarks(self) -> Array | None:
        """Add up the terms' matrices."""
        matrices = [term.landmarks() for term in self.terms]
        pairs = [(w, m) for w, m in zip(self.weights, matrices, strict=True) if m is not None]
        return np.sum([weight * matrix for weight, matrix in pairs], axis=0) if pairs else None

    def _add(self, evaluations: list[Evaluation]) -> Evaluation:
        def total(name: str) -> Any:
            return sum(w * getattr(e, name) for w, e in zip(self.weights, evaluations, strict=True))

        return Evaluation(total("scores"), total("gradient"), total("curvature"))
