from math import factorial, prod

import numpy as np
import pytest

from mne_thinica import Cumulants
from mne_thinica.core.data.linalg import polar_rows, row_products, unit_rows
from mne_thinica.core.data.segments import Segments
from mne_thinica.core.tica.arrays import prepare
from mne_thinica.core.tica.contrasts.cumulants import cofactor
from mne_thinica.core.tica.contrasts.slices import CumulantSlices
from mne_thinica.core.tica.contrasts.terms import bind
from mne_thinica.core.tica.solver import Options


def partitions(items):
    if not items:
        yield []
        return
    for smaller in partitions(items[1:]):
        yield [[items[0]], *smaller]
        for index, block in enumerate(smaller):
            yield [*smaller[:index], [items[0], *block], *smaller[index + 1 :]]


def textbook(*series):
    """The cumulant as a sum over all partitions."""
    return sum(
        (-1) ** (len(blocks) - 1)
        * factorial(len(blocks) - 1)
        * prod(np.mean(prod(series[i] for i in block)) for block in blocks)
        for blocks in partitions(list(range(len(series))))
    )


def draw(rng, shape, is_complex):
    values = rng.exponential(size=shape)
    return values + 1j * rng.uniform(size=shape) + 0.5j * values if is_complex else values


def whitened(is_complex, shape=(3, 4, 150)):
    rng = np.random.default_rng(0)
    X = np.cumsum(draw(rng, shape, False), axis=-1) % 3 + draw(rng, shape, is_complex)
    data = prepare(Segments.from_array(X), None, None, None, Options(tol=0))[1]
    return data, polar_rows(draw(rng, (2, shape[1]), is_complex))


@pytest.mark.parametrize("is_complex", [False, True])
@pytest.mark.parametrize("keys", ["a", "aa", "ab", "aaa", "aba", "abcd", "aabba", "abcde"])
def test_cofactor_gives_the_textbook_cumulant(keys, is_complex):
    rng = np.random.default_rng(0)
    signals = {key: draw(rng, 200, is_complex) for key in "xabcde"}
    series = cofactor(signals, list(keys), np.full(200, 1 / 200))
    assert np.mean(signals["x"] * series) == pytest.approx(
        textbook(*(signals[k] for k in "x" + keys))
    )


TERMS = [
    Cumulants(2, [1, 3, -2], weights=[1, 2, 3]),
    Cumulants(2, [0, 1], n_segments=2),
    Cumulants(3),
    Cumulants(3, [(1, 2), (0, -1)]),
    Cumulants(4),
    Cumulants(4, [(0, 1, 1), (2, 0, 3)], n_segments=2),
    Cumulants(5),
    Cumulants(6, [(0, 0, 1, 1, 2)]),
]


@pytest.mark.parametrize("is_complex", [False, True])
@pytest.mark.parametrize("term", TERMS, ids=repr)
def test_scores_are_cumulants_that_cross_no_epoch_edge(term, is_complex):
    data, rows = whitened(is_complex)
    output, times, expected = data.outputs(rows)[0], np.arange(450), 0
    for lags, weight in zip(term.lags, term.weights, strict=True):
        inside = np.all([(times - lag) // 150 == times // 150 for lag in lags], axis=0)
        for part in np.split(times, term.n_segments):
            factors = [output[part[inside[part]] - lag] for lag in (0, *lags)]
            factors[1::2] = np.conj(factors[1::2])
            expected += weight / term.n_segments * abs(textbook(*factors)) ** 2
    assert term.bind(data).evaluate(rows).scores[0] == pytest.approx(expected)


@pytest.mark.parametrize("is_complex", [False, True])
@pytest.mark.parametrize("term", TERMS[:5], ids=repr)
def test_fast_kernels_agree_with_the_general_routine(term, is_complex):
    data, rows = whitened(is_complex)
    general = CumulantSlices(data, term.lags, np.array(term.weights), term.n_segments)
    np.testing.assert_allclose(
        term.bind(data).evaluate(rows).gradient, general.evaluate(rows).gradient, atol=1e-10
    )


@pytest.mark.parametrize("is_complex", [False, True])
def test_jade_is_the_sum_over_all_fourth_order_slices(is_complex):
    data, rows = whitened(is_complex)
    y = data.outputs(rows)[0]
    expected = sum(abs(textbook(y, y.conj(), a, b.conj())) ** 2 for a in data.z for b in data.z)
    assert bind("jade", data, data)[0].evaluate(rows).scores[0] == pytest.approx(expected)


@pytest.mark.parametrize("is_complex", [False, True])
@pytest.mark.parametrize(
    "contrast", [*TERMS, "auto", "jade", "sobi", TERMS[0] + 2 * TERMS[4]], ids=repr
)
def test_gradient_matches_finite_differences(contrast, is_complex):
    data, rows = whitened(is_complex)
    objective = bind(contrast, data, data)[0]
    change = draw(np.random.default_rng(1), rows.shape, is_complex)
    change -= row_products(change, rows)[:, None] * rows
    up, down = (objective.evaluate(unit_rows(rows + h * change)).scores for h in (1e-6, -1e-6))
    slope = row_products(objective.evaluate(rows).gradient, change)
    np.testing.assert_allclose((up - down) / 2e-6, slope, rtol=1e-5, atol=1e-9)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Cumulants(2), "needs lags"),
        (lambda: Cumulants(2, [0]), "variance"),
        (lambda: Cumulants(2, []), "at least 1"),
        (lambda: Cumulants(1), "at least 2"),
        (lambda: Cumulants(40), "limit of 8"),
        (lambda: Cumulants(3, [1, 2]), "tuple of 2"),
        (lambda: Cumulants(2, range(1, 10**9)), "limit of 2000"),
        (lambda: Cumulants(4, n_segments=10**9), "limit of 2000"),
        (lambda: Cumulants(4, n_segments=1500) + Cumulants(3, n_segments=1500), "limit of 2000"),
        (lambda: Cumulants(2, [1, 2], weights=[1]), "each of the 2"),
        (lambda: -1 * Cumulants(4), "positive"),
    ],
)
def test_bad_terms_are_refused(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def test_terms_add_and_scale():
    total = np.float64(2) * sum([Cumulants(4), Cumulants(3), Cumulants(2, [1]) * 3])
    assert [term.weights for term in total.terms] == [(2,), (2,), (6,)]
