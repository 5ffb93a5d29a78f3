"""Every kind of sensor that MNE's ICA takes."""

import mne
import numpy as np
import pytest

from mne_thinica import clean, read_ica
from mne_thinica.adapters.private import set_locked
from tests.helpers import as_raw, likeness, mixture, relative, sources_of

pytestmark = pytest.mark.filterwarnings("ignore:These channels are f(lat|itted):RuntimeWarning")


def read(data_folder, name):
    raw = mne.io.read_raw(data_folder / "systems" / name, preload=True, verbose="error")
    set_locked(raw.info, highpass=1.0)
    return raw


@pytest.mark.parametrize(
    "name",
    [
        "exported4D_solaris_raw.fif",
        "sample_ecog_ieeg.fif",
        "test.edf",
        "test.sqd",
        "test_ctf_comp_raw.fif",
    ],
)
def test_fit_apply_save_and_read(cls, data_folder, name, tmp_path):
    raw = read(data_folder, name)
    picks = mne.pick_types(raw.info, meg=True, eeg=True, ecog=True, seeg=True, ref_meg=False)
    ica = cls(2).fit(raw, picks=picks[: raw.n_times // 4])
    ica.exclude = [0]
    cleaned = ica.save(tmp_path / "x-ica.fif").apply(raw.copy())
    assert relative(cleaned, raw) > 1e-4
    plain = mne.preprocessing.ICA.apply(ica, raw.copy())  # it does not look for faulty channels
    for reader, expected in (read_ica, cleaned), (mne.preprocessing.read_ica, plain):
        assert relative(reader(tmp_path / "x-ica.fif").apply(raw.copy()), expected) < 1e-6


@pytest.mark.parametrize("with_references", [False, True])
def test_ctf_compensation(cls, data_folder, with_references):
    raw = read(data_folder, "test_ctf_comp_raw.fif").apply_gradient_compensation(1)
    picks = mne.pick_types(raw.info, meg=True, ref_meg=with_references)[:60]
    ica = cls(2, allow_ref_meg=with_references).fit(raw, picks=picks)
    assert ("ref_meg" in ica) == with_references
    assert relative(ica.apply(raw.copy(), exclude=[0]), raw) > 1e-3
    for method in (ica.apply, ica.get_sources):
        with pytest.raises(RuntimeError, match="Compensation grade"):
            method(raw.copy().apply_gradient_compensation(0))
    with pytest.raises(ValueError, match=r"Invalid channel type.*ref_meg"):
        cls(2).fit(raw, picks=["mag", "ref_meg"])


@pytest.mark.parametrize("with_noise_cov", [False, True])
def test_neuromag_with_eeg_and_projectors(cls, data_folder, with_noise_cov, tmp_path):
    evoked = mne.read_evokeds(data_folder / "systems" / "test-ave.fif.gz", 0).pick(
        ["meg", "eeg"][: 2 - with_noise_cov]
    )
    noise = mne.read_cov(data_folder / "systems" / "test_erm-cov.fif") if with_noise_cov else None
    sizes = np.array(
        [{"mag": 1e-13, "grad": 1e-11, "eeg": 1e-5}[k] for k in evoked.get_channel_types()]
    )
    data, sources, _ = mixture(len(sizes), 8000)
    with evoked.info._unlock():
        for projector in evoked.info["projs"]:
            projector["active"] = False
    raw = mne.io.RawArray(sizes[:, None] * data, evoked.info).apply_proj()
    set_locked(raw.info, highpass=1.0)
    ica = cls(1, noise_cov=noise).fit(raw).save(tmp_path / "x-ica.fif")
    assert ica.rank_ == len(ica.ch_names) - (3 if with_noise_cov else 4)
    assert likeness(sources_of(ica, raw), sources[:1]) > 0.9
    plain = mne.preprocessing.read_ica(tmp_path / "x-ica.fif")
    assert relative(plain.apply(raw.copy(), exclude=[0]), ica.apply(raw.copy(), exclude=[0])) < 1e-6


@pytest.mark.parametrize(
    "types", [["seeg"], ["ecog", "seeg", "eeg"], ["dbs"], ["csd"], ["hbo", "hbr"], ["mag"]]
)
def test_other_sensors(cls, types):
    data, sources, _ = mixture()
    raw = as_raw(1e-6 * data, types * (12 // len(types)))
    if types == ["mag"]:
        for channel in raw.info["chs"]:
            channel["coil_type"] = mne.io.constants.FIFF.FIFFV_COIL_QUSPIN_ZFOPM_MAG
    assert likeness(sources_of(cls(3).fit(raw), raw), sources[:3]) > 0.98


def test_nothing_is_removed_from_implanted_electrodes_unasked(cls, raw):
    raw.set_channel_types(dict.fromkeys(raw.ch_names[:32], "seeg"))
    cleaned, ica = clean(raw, ica=cls())
    assert (ica.exclude, ica.labels_, relative(cleaned, raw)) == ([], {}, 0)
    assert clean(raw, "eog", ica=cls())[1].exclude


@pytest.mark.parametrize("count", [1, 3])
def test_find_bads_ref(cls, count):
    rng = np.random.default_rng(0)
    _, sources, mixing = mixture(40)
    mixing[36:] *= 0.02
    mixing[36:, 0] = rng.uniform(3, 4, 4)
    raw = as_raw(
        1e-13 * np.vstack([mixing, mixing[-1]]) @ sources, ["mag"] * 36 + ["ref_meg"] * 4 + ["misc"]
    )
    ica = cls(count, allow_ref_meg=True).fit(raw)
    for options in ({}, {"method": "separate", "ch_name": ["C040"]}):
        found, _ = ica.find_bads_ref(raw, **options)
        assert len(found) == 1
        assert likeness(sources_of(ica, raw)[found], sources[:1]) > 0.99
