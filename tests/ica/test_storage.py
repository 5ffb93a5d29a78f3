import pathlib

import mne
import numpy as np
import pytest
from mne.preprocessing import ICA

from mne_thinica import Cumulants, ThinICA, read_ica
from mne_thinica.ica import storage
from mne_thinica.simulation import simulate_raw
from tests.helpers import as_raw, mixed_raw, mixture, relative

SAVED = pathlib.Path(__file__).parent / "data"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "x-ica.fif"


@pytest.mark.parametrize("count", [1, 3, None])
def test_round_trip_through_us_and_through_mne(cls, count, path):
    raw, sources = mixed_raw()
    raw.rename_channels({"C001": "a rather long name é"})
    contrast = Cumulants(4) + 0.5 * Cumulants(2, [1, 0.02])
    settings = {"contrast": contrast, "rank": {"eeg": 11}, "fit_params": {"tol": np.float32(0.5)}}
    ica = cls(count, targets={"mine;": sources[0]}, rng=np.random.default_rng(0), **settings)
    ica.fit(raw, reject={"eeg": np.float32(1)})
    ica.exclude, ica.labels_["œil; gauche"] = [np.int64(0)], np.array([0])
    ica.save(path)
    plain = mne.preprocessing.read_ica(path)
    assert relative(plain.apply(raw.copy()), ica.apply(raw.copy(), removal="subtract")) < 1e-8
    plain.save(again := path.with_name("again-ica.fif.gz"))
    for loaded in (read_ica(path), read_ica(again)):
        assert type(loaded) is cls
        assert relative(loaded.apply(raw.copy()), ica.apply(raw.copy())) < 1e-12
        assert (loaded.exclude, loaded.labels_) == ([0], {"mine;": [0], "œil; gauche": [0]})
        assert {name: getattr(loaded, name) for name in settings} == settings
        assert (loaded.n_components, loaded.findings_, loaded.rank_) == (count, ica.findings_, 11)
        np.testing.assert_array_equal(loaded.scores_, ica.scores_)
        np.testing.assert_allclose(loaded.fit(raw).filters_, ica.filters_)


def test_a_noise_covariance_is_kept(path):
    raw = mixed_raw()[0]
    noise = mne.compute_raw_covariance(mixed_raw(seed=1)[0].set_eeg_reference(projection=True))
    ica = ThinICA(2, noise_cov=noise, rank=6).fit(raw).save(path)
    assert relative(ica.filters_, ThinICA(2, rank=6).fit(raw).filters_) > 0.1
    np.testing.assert_allclose(read_ica(path).fit(raw).filters_, ica.filters_)


def test_a_colon_in_a_channel_name(path):
    raw = mixed_raw()[0].rename_channels({"C001": "a:b"})
    ThinICA(2).fit(raw).save(path)
    assert read_ica(path).ch_names == raw.ch_names


def test_a_plain_ica_stays_plain(path):
    ICA(2, method="infomax", max_iter=1).fit(mixed_raw()[0]).save(path)
    assert type(read_ica(path)) is ICA


def test_a_file_of_format_version_3_still_opens():
    ica = read_ica(SAVED / "version3_ThinICA-ica.fif")
    truth = simulate_raw(n_channels=12, duration=40, artifacts=["blink", "ecg", "line"], leads=True)
    assert [(one.lead, one.mains) for one in ica.removal_] == [
        (None, None),
        ("ECG", None),
        (None, 50),
    ]
    cleaned, whole = (ica.apply(truth.raw.copy(), removal=how) for how in ("auto", "subtract"))
    errors = [
        np.std((one.get_data() - truth.without().get_data())[:12]) for one in (cleaned, whole)
    ]
    assert errors[0] < 0.6 * errors[1]
    assert [(one.code, one.label) for one in ica.quality_.concerns] == [("review", "blink")]
    assert ica.quality_.changed["gamma"] < 0.1 and len(ica.quality_.events["blink"]) > 5


def test_earlier_formats_are_subtracted():
    ica = read_ica(SAVED / "version2_ThinICA-ica.fif")
    data = 1e-5 * np.random.default_rng(0).standard_normal((len(ica.ch_names), 2000))
    raw = mne.io.RawArray(data.copy(), mne.create_info(ica.ch_names, ica.info["sfreq"], "eeg"))
    removed = (
        ica.patterns_[:, ica.exclude] @ ica.filters_[ica.exclude] @ (data - ica.mean_[:, None])
    )
    assert relative(ica.apply(raw), data - removed) < 1e-12


def test_a_file_of_format_version_2_still_opens():
    ica = read_ica(SAVED / "version2_ThinICA-ica.fif")
    quality, blink = ica.quality_, ica.findings_[ica.exclude[0]]
    assert (blink.label, blink.features["width_ms"]) == ("blink", pytest.approx(140, abs=30))
    assert (quality.bad_channels, quality.exclude) == ({"O1": "flat"}, tuple(ica.exclude))
    assert quality.left["blink"] < 0.1 < quality.n_events["blink"]
    assert [(span["description"], span["ch_names"]) for span in quality.bad_spans] == [
        ("BAD_glitch", ("C3",))
    ]


@pytest.mark.parametrize("name", ["ThinICA", "SubbandICA"])
def test_files_of_format_version_1_still_open(name):
    ica = read_ica(SAVED / f"version1_{name}-ica.fif")
    assert (type(ica).__name__, ica.exclude, ica.labels_) == (name, [0], {"bumps; large": [0]})
    assert (ica.contrast, ica.rank_, ica.converged_) == (
        Cumulants(4) + Cumulants(2, [0.01]),
        4,
        True,
    )
    data, sources, mixing = mixture(4)
    cleaned = ica.apply(as_raw(1e-5 * data)).get_data()
    assert relative(cleaned, 1e-5 * mixing[:, 1:] @ sources[1:]) < 0.15


def test_newer_and_damaged_files_are_refused(path, monkeypatch):
    ica = ThinICA(2).fit(mixed_raw()[0]).save(path)
    content = path.read_bytes()
    place = content.index(ica.pca_mean_.astype(">f8").tobytes())
    for damaged in (
        b"",
        content[:40],
        content[:-200],
        content[:place] + b"\x40" + content[place + 1 :],
    ):
        path.write_bytes(damaged)
        with pytest.raises(ValueError, match="damaged"):
            read_ica(path)
    with monkeypatch.context() as patch:
        patch.setattr(storage, "FORMAT_VERSION", 99)
        ica.save(path, overwrite=True)
    with pytest.raises(ValueError, match=r"version 99.*Upgrade"):
        read_ica(path)


@pytest.mark.parametrize("failure", [OSError("No space left on device"), KeyboardInterrupt()])
def test_a_failed_write_harms_nothing(path, monkeypatch, failure):
    ica = ThinICA(2).fit(mixed_raw()[0]).save(path)
    content = path.read_bytes()
    with pytest.raises(FileExistsError):
        ica.save(path)

    def fail(self, fname, **options):
        fname.write_bytes(b"half")
        raise failure

    monkeypatch.setattr(ICA, "save", fail)
    with pytest.raises(type(failure)):
        ica.save(path, overwrite=True)
    assert (list(path.parent.iterdir()), path.read_bytes()) == ([path], content)


def test_no_file_is_written_that_mne_would_clean_wrongly_with(path):
    raw = as_raw(mixture()[0] * np.repeat([1e-13, 1e2], 6)[:, None], ["mag"] * 6 + ["eeg"] * 6)
    ica = ThinICA(2).fit(raw)
    np.testing.assert_allclose(ica.filters_ @ ica.patterns_, np.eye(2), atol=1e-10)
    with pytest.raises(ValueError, match="SI units"):
        ica.save(path)
    assert not path.exists()
