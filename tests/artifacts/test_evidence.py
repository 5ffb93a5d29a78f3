"""The fitted evidence, the physics behind it, and the names that it reads."""

import mne
import numpy as np
import pytest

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
