import numpy as np
import pytest

from mne_thinica import ThinICA
from mne_thinica.simulation import simulate_raw
from tests.helpers import as_epochs


@pytest.mark.parametrize(
    "answer", [[2], np.array([False, False, True]), [0.1, 0.4, 0.9], {"mine": [2], "other": []}]
)
def test_a_users_detector(cls, raw, answer):
    def mine(ica, inst):
        assert (ica.n_components_, inst) == (3, raw)
        return answer

    ica = cls(3).fit(raw)
    table = ica.find_artifacts(raw, ["eog", mine])
    assert (ica.exclude, ica.labels_["eog"], ica.labels_["mine"]) == ([0, 2], [0], [2])
    assert [row.label for row in table] == ["blink", "", "mine"]


@pytest.mark.parametrize(
    "detector", ["eyes", lambda ica, inst: [7], lambda ica, inst: [0.5], lambda ica, inst: None]
)
def test_a_bad_detector_changes_nothing(raw, detector):
    ica = ThinICA(3).fit(raw)
    with pytest.raises(ValueError, match=r"must|holds"):
        ica.find_artifacts(raw, ["eog", detector])
    assert (ica.exclude, ica.labels_) == ([], {})


def test_iclabel_sees_the_blink():
    pytest.importorskip("mne_icalabel")
    raw = simulate_raw(duration=40, artifacts=["blink"]).raw.filter(1, 100).set_eeg_reference()
    ica = ThinICA(3).fit(raw)
    assert "ICLabel says eye blink" in ica.find_artifacts(raw, "iclabel")[0].reason
    assert ica.labels_["eog"] == [0]


def test_the_log_of_autoreject(raw):
    autoreject = pytest.importorskip("autoreject")
    epochs = as_epochs(raw)
    is_bad = np.arange(30) % 7 == 0
    log = autoreject.RejectLog(is_bad, np.zeros((30, 35)), epochs.ch_names)
    expected = ThinICA(2).fit(epochs[~log.bad_epochs]).filters_
    np.testing.assert_allclose(
        ThinICA(2).fit(epochs, reject=log).filters_, expected, rtol=1e-3, atol=1
    )
    with pytest.raises(ValueError, match="each of the 5 epochs"):
        ThinICA(2).fit(epochs[:5], reject=log)
