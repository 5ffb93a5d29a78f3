"""The generator of recordings, the fit of the evidence, and the count of numbers."""

import numpy as np
import pytest
from scipy.special import expit

from mne_thinica.artifacts import evidence
from truth import people
from truth import recordings as real

from . import numbers
from .labs import additive, draws, examples, fit

MODELS = evidence.fitted()["models"]


@pytest.mark.parametrize("model", fit.SHAPES)
def test_the_shipped_curves_are_those_that_the_script_fits(model):
    curves, shapes = MODELS[model]["curves"], fit.SHAPES[model]
    assert curves.keys() == shapes.keys()
    for name, (knots, odds) in curves.items():
        way = {additive.RISES: 1, additive.FALLS: -1, additive.FREE: 0}[shapes[name]]
        assert (np.diff(knots) > 0).all() and (way * np.diff(odds) >= 0).all()


def test_the_fit_finds_known_curves_and_is_calibrated():
    rng = np.random.default_rng(0)
    values = rng.uniform(-2, 2, (6000, 2))
    odds = 1.5 * values[:, 0] + 1 - values[:, 1] ** 2
    labels = rng.random(6000) < expit(odds)
    rows = [
        {"features": {"a": a, "b": b}, "label": label, "weight": 1.0, "person": index % 7}
        for index, ((a, b), label) in enumerate(zip(values, labels, strict=True))
    ]
    model, held_out = additive.fit(rows, {"a": additive.RISES, "b": additive.FREE})
    fitted = model["intercept"] + sum(
        np.interp(one, *model["curves"][name]) for name, one in zip("ab", values.T, strict=True)
    )
    assert abs(expit(fitted) - expit(odds)).mean() < 0.03
    assert labels[held_out > 1].mean() == pytest.approx(
        expit(held_out[held_out > 1]).mean(), abs=0.02
    )


@pytest.mark.usefixtures("data_folder")
def test_draws_repeat_and_keep_the_people_apart():
    groups = [
        {
            people.person_of(name)
            for kind in ("open", "closed", "patient")
            for own in people.runs(group, kind)
            for name in own
        }
        for group in (people.DEVELOPMENT, people.SET_ASIDE)
    ]
    assert not groups[0] & groups[1] and groups[1] >= set(real.SET_ASIDE)
    first, again = (draws.ordinary(people.SET_ASIDE, 3) for _ in range(2))
    np.testing.assert_array_equal(first.recorded().get_data(), again.recorded().get_data())
    rows = examples.collect(people.DEVELOPMENT, 4)
    assert {row["person"] for row in rows} <= groups[0]
    assert any(row["label"] for row in rows if row["model"] == "blink")


def test_every_number_that_decides_a_cleaning_has_a_name():
    found = [one for patterns in numbers.STAGES.values() for one in numbers.literals(patterns)]
    assert found and [one for one in found if not one[2]] == []
