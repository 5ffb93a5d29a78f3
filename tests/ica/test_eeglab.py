"""EEGLAB's removal of our components, by its arithmetic and by its makers' port to Python."""

import mne
import numpy as np
import pytest
from scipy.io import loadmat, savemat

from mne_thinica import ThinICA, clean, export_eeglab, read_ica
from mne_thinica.cli import main
from mne_thinica.simulation import simulate_raw

pytest.importorskip("eeglabio")
pytestmark = pytest.mark.filterwarnings(
    "ignore::mne_thinica.CleaningWarning", "ignore:Estimated head radius"
)


@pytest.fixture(scope="module")
def recording():
    raw = simulate_raw(n_channels=19, duration=60, sfreq=128, artifacts=["blink", "saccade"]).raw
    return raw.filter(1, None)


@pytest.fixture(autouse=True)
def _inside(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def pruned(path):
    """Return a dataset after EEGLAB's removal: the data are rebuilt from what is not marked."""
    eeg = {k: v for k, v in loadmat(path, simplify_cells=True).items() if not k.startswith("__")}
    rows, is_kept = eeg["icachansind"].astype(int) - 1, eeg["reject"]["gcompreject"] == 0
    weights, maps = eeg["icaweights"][is_kept], eeg["icawinv"][:, is_kept]
    eeg["data"][rows] = maps @ weights @ eeg["icasphere"] @ eeg["data"][rows]
    return eeg | {"icaweights": weights, "icawinv": maps, "reject": {"gcompreject": []}}


@pytest.fixture(params=["arithmetic", "eegprep"])
def error_in_eeglab(request):
    """The largest error of the removal, as a share of what is removed. EEGLAB keeps no mean."""
    eegprep = request.param == "eegprep" and pytest.importorskip("eegprep")

    def measure(raw, ica, expected):
        export_eeglab("x.set", raw, ica)
        eeg = eegprep.pop_subcomp(eegprep.pop_loadset("x.set"), []) if eegprep else pruned("x.set")
        errors = 1e-6 * eeg["data"] - expected.get_data()
        return errors.std(axis=1).max() / (raw.get_data() - expected.get_data()).std(axis=1).max()

    return measure


def referred(raw, reference):
    return raw.copy().set_eeg_reference(reference) if reference else raw.copy()


@pytest.mark.parametrize(
    ("fitted", "exported"),
    [
        (None, None),
        (None, "average"),
        (None, ["Cz"]),
        ("average", ["T7", "T8"]),
        (["Fz"], "average"),
    ],
)
def test_removal_after_a_change_of_reference(fitted, exported, recording, error_in_eeglab):
    ica, raw = clean(referred(recording, fitted), ica=ThinICA(5))[1], referred(recording, exported)
    assert len(ica.exclude) == 2
    # EEGLAB's filters have a gain of exactly 1. Ours lose a little with an unrecorded reference.
    limit = 0.01 if exported and not fitted else 1e-4
    assert error_in_eeglab(raw, ica, ica.apply(raw.copy(), removal="subtract")) < limit


def test_component_that_is_marked_in_eeglab_goes_in_the_new_reference(recording):
    ica, raw = ThinICA(5).fit(recording), referred(recording, "average")
    export_eeglab("x.set", raw, ica)
    truth = ica.apply(recording.copy(), exclude=[0]).set_eeg_reference()[:][0]
    ours, theirs, unadapted = (
        (one.apply(raw.copy(), exclude=[0])[:][0] - truth).std()
        for one in (ica, read_ica("x.set"), ica.to_square())
    )
    assert theirs < 1.2 * ours and theirs < 0.6 * unadapted


@pytest.mark.parametrize("is_bad", [False, True])
def test_more_components_than_dimensions(is_bad, recording, error_in_eeglab):
    ica, raw = ThinICA().fit(recording), referred(recording, None if is_bad else "average")
    ica.exclude, raw.info["bads"] = [0], ["O1"] * is_bad
    with pytest.warns(RuntimeWarning, match="remove only the components that are marked"):
        assert error_in_eeglab(raw, ica, ica.apply(raw.copy())) < 0.01


@pytest.mark.parametrize("has_noise_cov", [False, True])
def test_mnes_ica_under_the_average_reference(has_noise_cov, recording, error_in_eeglab):
    raw = recording.copy().set_eeg_reference(projection=True).apply_proj()
    noise_cov = mne.compute_raw_covariance(raw, tmax=20) if has_noise_cov else None
    ica = mne.preprocessing.ICA(8, method="infomax", noise_cov=noise_cov, random_state=0).fit(raw)
    ica.exclude = [0, 3]
    assert error_in_eeglab(raw, ica, ica.apply(raw.copy())) < 1e-3


def test_dataset_without_its_removed_components_is_refused(recording, capsys):
    export_eeglab("x.set", recording, clean(recording)[1])
    eeg = {k: v for k, v in loadmat("x.set").items() if not k.startswith("__")}
    after = pruned("x.set")
    savemat("pruned.set", eeg | {k: after[k] for k in ("data", "icaweights", "icawinv", "reject")})
    with pytest.raises(ValueError, match="Components have been removed"):
        read_ica("pruned.set")
    # A new reference in EEGLAB makes the filters from the maps, which hides the removal.
    hidden = {"icaweights": np.linalg.pinv(after["icawinv"]), "icawinv": after["icawinv"]}
    savemat("hidden.set", eeg | hidden | {"reject": after["reject"]})
    recording.save("x_raw.fif")
    for name in ("pruned.set", "hidden.set"):
        assert main(["apply", "x_raw.fif", f"--ica={name}", "--out=out"]) == 1
        assert "save the dataset without removing" in capsys.readouterr().err
    assert main(["apply", "x_raw.fif", "--ica=hidden.set", "--exclude=0", "--out=out"]) == 0


def test_eeglabs_ica_is_verified_like_ours(recording):
    ica = clean(recording, removal="subtract")[1]
    export_eeglab("x.set", recording, ica)
    cleaned, imported = clean(recording, ica=read_ica("x.set"))
    np.testing.assert_allclose(
        cleaned[:][0], ica.apply(recording.copy(), removal="subtract")[:][0], atol=1e-9
    )
    assert imported.quality_.left == pytest.approx(ica.quality_.left, abs=0.01)
