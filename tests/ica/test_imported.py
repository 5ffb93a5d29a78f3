"""MNE's own fitted ICA is labelled, verified and reported."""

import mne
import numpy as np
import pytest

from mne_thinica import (
    CleaningWarning,
    add_to_report,
    clean,
    describe_methods,
    read_ica,
    write_report,
)
from tests.helpers import as_epochs, relative


@pytest.fixture(scope="module")
def recording(simulation):
    return simulation.raw.copy().filter(1, None)


def infomax(raw, n_components=8, **options):
    return mne.preprocessing.ICA(n_components, method="infomax", random_state=0, **options).fit(raw)


@pytest.fixture(scope="module")
def theirs(recording):
    return infomax(recording)


def blink_of(ica, raw):
    sources = ica.get_sources(raw).get_data()
    return int(abs(np.corrcoef(raw.get_data("VEOG"), sources)[0, 1:]).argmax())


def test_clean_finds_the_blink_and_removes_it_as_mne_does(recording, theirs, tmp_path):
    cleaned, ica = clean(recording, ica=theirs)
    blink = blink_of(theirs, recording)
    assert ica.exclude == ica.labels_["blink"] == [blink]
    assert (theirs.exclude, theirs.labels_) == ([], {})
    assert relative(cleaned, theirs.apply(recording.copy(), exclude=[blink])) < 1e-9
    assert relative(ica.get_sources(recording), theirs.get_sources(recording)) < 1e-9
    assert ica.quality_.left["blink"] < 0.2 and ica.rank_ == 32
    text = describe_methods(ica)
    assert "with Infomax ICA" in text and "Cruces" not in text
    ica.save(path := tmp_path / "x-ica.fif")
    assert describe_methods(read_ica(path)) == text
    assert relative(mne.preprocessing.read_ica(path).apply(recording.copy()), cleaned) < 1e-6
    with pytest.raises(ValueError, match="another solver's"):
        ica.fit(recording)


def test_users_choice_stands_and_is_verified(recording, theirs):
    (theirs := theirs.copy()).exclude = [(blink := blink_of(theirs, recording)) + 1]
    with pytest.warns(CleaningWarning, match="blink"):
        cleaned, ica = clean(recording, ica=theirs)
    assert (ica.exclude, ica.labels_["blink"]) == (theirs.exclude, [blink])
    assert relative(cleaned, theirs.apply(recording.copy())) < 1e-9


@pytest.mark.filterwarnings("ignore::mne_thinica.CleaningWarning")
@pytest.mark.parametrize("kind", ["projector", "noise_cov", "epochs", "fewer dimensions"])
def test_any_fit_of_mnes_gives_mnes_result(kind, recording):
    raw = recording.copy().set_eeg_reference(projection=True).apply_proj()
    inst = as_epochs(raw, 4) if kind == "epochs" else raw
    theirs = infomax(
        inst, noise_cov=mne.compute_raw_covariance(raw) if kind == "noise_cov" else None
    )
    theirs.exclude, theirs.n_pca_components = [0], 20 if kind == "fewer dimensions" else None
    cleaned, ica = clean(inst, ica=theirs)
    assert relative(cleaned, theirs.apply(inst.copy())) < 1e-6 and ica.rank_ == 31


def test_reports(recording, theirs, tmp_path):
    (theirs := theirs.copy()).exclude = [blink := blink_of(theirs, recording)]
    cleaned = theirs.apply(recording.copy())
    write_report(tmp_path / "x.html", recording, cleaned, theirs)
    page = (tmp_path / "x.html").read_text("utf-8")
    assert f"Removed ICA{blink:03} (blink)." in page and "<b>31</b> of 32" in page
    assert "converged" not in page  # which MNE's Infomax does not say
    add_to_report(report := mne.Report(), recording, cleaned, theirs)
    assert "with Infomax ICA" in "".join(report.html)


def test_what_is_not_fitted_says_what_to_write(cls, recording):
    with pytest.raises(TypeError, match=rf"write {cls.__name__}\(n_components\) without method"):
        cls(method="picard")
    with pytest.raises(TypeError, match="fitted already, got an unfitted ICA"):
        clean(recording, ica=mne.preprocessing.ICA())


@pytest.mark.parametrize("preload", [True, False])
def test_empty_epochs_get_a_message(preload, cls, recording):
    ica = cls(2).fit(recording)
    with pytest.warns(RuntimeWarning, match="All epochs were dropped"):
        epochs = as_epochs(recording, preload=preload).drop_bad({"eeg": 1e-9})
    for call in (ica.apply, ica.get_sources):
        with pytest.raises(RuntimeError, match="Epochs are empty"):
            call(epochs)


def test_more_components_than_the_rank_are_refused(recording):
    raw = recording.copy().pick(range(6)).set_eeg_reference(projection=True).apply_proj()
    with pytest.warns(RuntimeWarning, match="unstable mixing matrix"):
        theirs = infomax(raw, 6, max_iter=5)
    with pytest.raises(ValueError, match="more than the rank of its data"):
        clean(raw, ica=theirs)
