"""ICLabel gets its components on the scale on which it was trained."""

import numpy as np
import pytest
from scipy.io import loadmat
from scipy.signal import welch

from mne_thinica import ThinICA, export_eeglab
from mne_thinica.artifacts import iclabel
from mne_thinica.artifacts.preparation import Subspace, prepare
from mne_thinica.simulation import simulate_raw

network = pytest.importorskip("mne_icalabel.iclabel")


@pytest.fixture(scope="module")
def fitted():
    raw = simulate_raw(n_channels=32, duration=60).raw.filter(1, 100).set_eeg_reference("average")
    return raw, ThinICA(12).fit(raw)


def test_network_gets_the_sources_that_eeglab_has(fitted, monkeypatch, tmp_path):
    pytest.importorskip("eeglabio")
    (raw, ica), seen = fitted, []

    def look(inst, plain, inplace):
        maps = network.features._retrieve_eeglab_icawinv(plain)[0]
        seen.append((maps, network.features._compute_ica_activations(inst, plain)))
        return np.eye(7)[[0] * plain.n_components_]

    monkeypatch.setattr(network, "iclabel_label_components", look)
    iclabel.label(ica.info, ica.patterns_, ica.get_sources(raw).get_data(), 0.8)
    ((maps, sources),) = seen
    np.testing.assert_allclose(np.sqrt((maps**2).mean(axis=0)), 1)
    np.testing.assert_allclose(
        maps @ sources, 1e6 * ica.patterns_ @ ica.get_sources(raw)[:][0], atol=1e-6
    )
    export_eeglab(tmp_path / "x.set", raw, ica)
    eeg = loadmat(tmp_path / "x.set", simplify_cells=True)
    assert np.ptp(eeg["icaweights"][:12] @ eeg["data"] - sources, axis=1).max() < 1e-2


@pytest.mark.parametrize("has_gap", [False, True])
def test_sources_keep_the_band_that_eeglab_keeps(has_gap, fitted):
    raw, ica = fitted
    expected, raw = ica.get_sources(raw).get_data(), raw.copy().apply_function(lambda x: x + 0.01)
    if has_gap:
        raw["O1", 5000:5003] = np.nan
    courses = iclabel.courses(ica._unmixing(), prepare([raw], ica.ch_names, Subspace()))
    ours, theirs = (np.median(welch(x, nperseg=250)[1][:, 1]) for x in (courses, expected))
    assert ours == pytest.approx(theirs, rel=0.15)  # at 1 Hz
