"""ICLabel gets its components on the scale on which it was trained."""

import numpy as np
import pytest

from mne_thinica import ThinICA, export_eeglab
from mne_thinica.artifacts import iclabel
from mne_thinica.simulation import simulate_raw

network = pytest.importorskip("mne_icalabel.iclabel")


@pytest.fixture(scope="module")
def fitted():
    raw = simulate_raw(n_channels=32, duration=60).raw.filter(1, 100).set_eeg_reference("average")
    return raw, ThinICA(12).fit(raw)


def test_network_gets_the_sources_that_eeglab_has(fitted, monkeypatch, tmp_path):
    pytest.importorskip("eeglabio")
    from scipy.io import loadmat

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
