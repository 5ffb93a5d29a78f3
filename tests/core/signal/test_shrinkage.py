import numpy as np

from mne_thinica.core.signal import shrinkage
from tests.helpers import bumps


def signals():
    rng = np.random.default_rng(0)
    return 4 * np.maximum(bumps(20000, rng, every=600), 0), rng.standard_normal(20000)


def test_the_artifact_goes_and_the_background_stays():
    artifact, background = signals()
    part = shrinkage.outstanding((artifact + background)[np.newaxis], np.array([20000]), 160)
    assert np.std(part - artifact) < 0.5 * background.std()


def test_blocks_leave_no_seams(monkeypatch):
    course, lengths = np.array([sum(signals()), signals()[1]]), np.array([20000])
    whole = shrinkage.outstanding(course, lengths, 160)
    monkeypatch.setattr(shrinkage, "_BLOCK", 777)
    np.testing.assert_allclose(shrinkage.outstanding(course, lengths, 160), whole, atol=1e-9)


def test_nothing_crosses_a_join():
    course = signals()[1]
    course[:10000] += 1e4
    assert (
        abs(shrinkage.outstanding(course[None], np.array([10000, 10000]), 160)[0, 10000:]).max() < 3
    )


def test_a_further_map_goes_while_the_main_one_stands_out():
    artifact, background = signals()
    courses = np.array([0.1 * artifact + background[::-1], 3 * (artifact + background)])
    shared = shrinkage.outstanding(courses, np.array([20000]), 160)[0]
    alone = shrinkage.outstanding(courses[:1], np.array([20000]), 160)[0]
    assert shared @ artifact > 0.08 * (artifact @ artifact) > alone @ artifact
