"""The benchmarks give the other tools a fair chance."""

import pytest

from benchmarks import peers


@pytest.mark.parametrize("method", [peers.regress_eog, peers.project_blink])
def test_mnes_regression_and_projection_remove_a_blink(method, simulation):
    raw = simulation.raw.copy().pick("eeg").filter(1, None)
    clean = simulation.without().pick("eeg").filter(1, None).get_data()
    before = raw.get_data()
    blink = (before - clean)[(before - clean).std(axis=1).argmax()]
    left = (method(raw, blink) - clean) @ blink
    assert abs(left).max() < 0.15 * (blink @ blink)
    assert (raw.get_data() == before).all()
