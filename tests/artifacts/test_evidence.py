"""The fitted evidence, the physics behind it, and the generator and the fit that make it."""

import mne
import numpy as np
import pytest
from scipy.special import expit

from benchmarks import numbers
from benchmarks import recordings as real
from benchmarks.labs import additive, draws, examples, fit, people
from mne_thinica.adapters.names import are_depth_contacts, split_people
from mne_thinica.artifacts import evidence
from mne_thinica.artifacts.fields import potentials
from mne_thinica.core.data.linalg import unit_rows

MODELS = evidence.fitted()["models"]


def test_the_dipoles_are_those_of_mnes_sphere():
    rng = np.random.default_rng(0)
    sites, moments = unit_rows(rng.standard_normal((2, 30, 3)))
    places = rng.uniform(0.1, 0.85, (30, 1)) * unit_rows(rng.standard_normal((30, 3)))
    info = mne.create_info(30, 100.0, "eeg")
    positions = dict(zip(info.ch_names, 0.09 * sites, strict=True))
    info.set_montage(mne.channels.make_dig_montage(positions, coord_frame="head"))
    sphere = mne.make_sphere_model((0, 0, 0), 0.09, relative_radii=(0.99, 1), sigmas=(0.33, 0.331))
    space = mne.setup_volume_source_space(pos={"rr": 0.09 * places, "nn": moments})
    gains = mne.make_forward_solution(info, None, space, sphere)["sol"]["data"].reshape(30, 30, 3)
    ours = potentials(sites, np.c_[places, moments, np.zeros(30)])
    assert (
        np.vecdot(unit_rows(ours), unit_rows(np.einsum("csk,sk->sc", gains, moments))).min() > 0.999
    )


@pytest.mark.parametrize("model", fit.SHAPES)
def test_the_shipped_curves_are_those_that_the_script_fits(model):
    curves, shapes = MODELS[model]["curves"], fit.SHAPES[model]
    assert curves.keys() == shapes.keys()
    for name, (knots, odds) in curves.items():
        way = {additive.RISES: 1, additive.FALLS: -1, additive.FREE: 0}[shapes[name]]
        assert (np.diff(knots) > 0).all() and (way * np.diff(odds) >= 0).all()


@pytest.mark.parametrize("model", [name for name in MODELS if not name.endswith("event")])
def test_every_answer_has_a_reason_in_words(model):
    curves = MODELS[model]["curves"]
    for choose, holds in ((np.argmax, True), (np.argmin, False)):
        features = {name: knots[choose(odds)] for name, (knots, odds) in curves.items()}
        verdict = evidence.weigh(model, features)
        assert verdict.holds == holds and verdict.features == features
        assert " " in verdict.reason and "_" not in verdict.reason
    for name, (knots, _) in curves.items():
        assert evidence.weigh(model, {name: knots[0]}).reason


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


CAP = ["Fp1", "Fp2", "F3", "F4", "C3", "C4", "O1", "O2"]


@pytest.mark.parametrize("spelling", ["{}_{}", "{}-{}", "{1}-{0}", "EEG {1} {0}", "sub{1}_{0}"])
def test_people_are_told_apart_by_their_tags(spelling):
    first, second = split_people([spelling.format(name, tag) for tag in (1, 2) for name in CAP])
    assert first == dict(enumerate(CAP)) and second == dict(enumerate(CAP, 8))


@pytest.mark.parametrize(
    "names",
    [
        [f"EEG {name}-A{2 - int(name[-1]) % 2}" for name in CAP],
        [f"{first}-{second}" for first, second in zip(CAP, CAP[2:], strict=False)],
        [f"EEG {number:03}" for number in range(60)],
        [f"{letter}{number}" for letter in "ABCD" for number in range(1, 33)],
        [f"A{number}" for number in range(1, 17)] + [f"EXG{number}" for number in range(1, 9)],
        [f"Ch {number}" for number in range(1, 9)],
    ],
)
def test_one_cap_is_one_person_and_no_implant(names):
    assert split_people(names) == [dict(enumerate(names))] and not are_depth_contacts(names)


@pytest.mark.parametrize("spelling", ["{}{}", "POL {}{}", "EEG {} {:02}-Ref"])
def test_shafts_are_known_by_their_names(spelling):
    assert are_depth_contacts(
        [spelling.format(shaft, n) for shaft in ("LA", "RHH", "B'") for n in range(1, 9)]
    )
