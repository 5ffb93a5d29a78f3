"""The one definition of a joint cumulant, for any order."""

from collections.abc import Hashable, Mapping, Sequence
from functools import cache
from itertools import product
from math import comb, prod
from typing import Any

import numpy as np

from ...data.linalg import Array


def cofactor(signals: Mapping[Any, Array], keys: Sequence[Hashable], weights: Array) -> Array:
    """Return the series h for which Cum(x, y1, ..., yk) = E[x h], whatever x is.

    h is the Wick product of the y: for zero-mean y1 = y2 = y3 = y it is y³ - 3 E[y²] y - E[y³].
    It follows from E[x y1 ... yk] = Σ Cum(x, y_B) E[y_rest], summed over the subsets B.

    Parameters
    ----------
    signals : mapping of arrays, each of shape (..., n_times)
        The distinct series.
    keys : sequence
        The keys of y1 to yk. Repeats share their products.
    weights : array, shape (n_times,)
        The weight of each sample in an expectation; they add up to one.
    """
    distinct = list(dict.fromkeys(keys))
    full = tuple(keys.count(key) for key in distinct)

    def splits(counts: tuple[int, ...]) -> list[tuple[int, tuple[int, ...], tuple[int, ...]]]:
        """List (multiplicity, part, rest) for each non-empty part of a multiset."""
        return [
            (prod(map(comb, counts, part)), part, tuple(np.subtract(counts, part).tolist()))
            for part in product(*(range(count + 1) for count in counts))
            if any(part)
        ]

    products: dict[tuple[int, ...], Array] = {}
    for _, part, _ in splits(full):
        first = next(index for index, count in enumerate(part) if count)
        smaller = (*part[:first], part[first] - 1, *part[first + 1 :])
        factor = signals[distinct[first]]
        products[part] = products[smaller] * factor if any(smaller) else factor
    moments = {part: (series @ weights)[..., np.newaxis] for part, series in products.items()}

    @cache
    def coefficient(counts: tuple[int, ...]) -> Any:
        if not any(counts):
            return 1
        return -sum(ways * moments[part] * coefficient(rest) for ways, part, rest in splits(counts))

    return coefficient(full) + sum(
        ways * coefficient(rest) * products[part] for ways, part, rest in splits(full)
    )
