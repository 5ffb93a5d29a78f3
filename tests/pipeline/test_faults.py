"""The default cleaning of recordings with faults, on a simulation and on a real run."""

import mne
import numpy as np
import pytest

from mne_thinica import CleaningWarning, ThinICA, clean, read_ica
from mne_thinica.core.data import whitened
from mne_thinica.simulation import simulate_raw
from tests.helpers import as_epochs, relative
from truth import hardships, measures
from truth import recordings as real

doubts_allowed = pytest.mark.filterwarnings("ignore::mne_thinica.CleaningWarning")


@pytest.fixture(
    scope="module", params=["simulated", pytest.param("S003R03", marks=pytest.mark.recordings)]
)
def run(request):
    """A run of 64 channels with blinks, where they peak, and its cleaning. Never change it."""
    if request.param == "simulated":
        raw = simulate_raw(duration=80, sfreq=160, artifacts=["blink"], rng=3).raw
    else:
        request.getfixturevalue("data_folder")
        raw = real.read(request.param).crop(0, 120)
        mne.datasets.eegbci.standardize(raw)
    raw.set_annotations(None)
    return raw, real.blink_peaks(raw)[1], *clean(raw)


def spoilt(raw, channel, added):
    return raw.copy().apply_function(lambda course: course + added, picks=channel)


def elsewhere(cleaned, expected, channel):
    """Return the largest difference in the other channels, but for offsets."""
    others = [name for name in expected.ch_names if name != channel]
    change = cleaned.get_data(others) - expected.get_data(others)
    return abs(change - np.median(change, axis=1, keepdims=True)).max()


def noise(raw, start, stop):
    is_noisy = (raw.times >= start) & (raw.times < stop)
    return 1e-3 * np.random.default_rng(0).standard_normal(raw.n_times) * is_noisy


def left(raw, cleaned, peaks, **electrodes):
    rows = measures.weights(raw, **electrodes) if electrodes else None
    return measures.blink_left(raw, cleaned, peaks, rows)[1]


def new_faults(ica, fitted):
    """Return the bad channels that the run does not have by itself."""
    return dict(ica.quality_.bad_channels.items() - fitted.quality_.bad_channels.items())


def test_a_sound_run_is_cleaned_linearly_and_raises_no_concern(run, tmp_path):
    raw, peaks, cleaned, ica = run
    quality, removal = ica.quality_, ica.patterns_[:, ica.exclude] @ ica.filters_[ica.exclude]
    subtracted = raw.get_data() - removal @ (raw.get_data() - ica.mean_[:, None])
    assert relative(ica.apply(raw.copy(), removal="subtract"), subtracted) < 1e-9
    backwards, both = (
        mne.io.RawArray(gain * raw.get_data() + 2 * raw.get_data()[:, ::-1], raw.info)
        for gain in (0, 1)
    )
    added = ica.apply(backwards).get_data() + cleaned.get_data() - ica.apply(both).get_data()
    assert abs(added).max() < 1e-9
    # The real run has some noise in FC5 and TP8, and a few pops of 150 µV.
    assert not quality.concerns and quality.bad_channels.keys() <= {"FC5", "TP8"}
    assert (
        quality.bad_spans.duration.sum() <= 5 and "BAD_gross" not in quality.bad_spans.description
    )
    assert quality.n_events["blink"] == pytest.approx(len(peaks), rel=0.15)
    assert max(quality.left["blink"], left(raw, cleaned, peaks)) < 0.1
    assert ica.converged_ and ica.n_iter_ >= 1 and (np.diff(ica.history_) > 0).all()
    with pytest.raises(AttributeError):
        quality.concerns = ("changed",)


def test_the_unit_changes_nothing(run):
    raw, _, cleaned, ica = run
    scaled, other = clean(raw.copy().apply_function(lambda data: 1e6 * data))
    assert relative(1e-6 * scaled.get_data(), cleaned) < 1e-3
    assert other.findings_[0].features == pytest.approx(
        ica.findings_[0].features, abs=0.02, rel=0.02
    )


@doubts_allowed
@pytest.mark.parametrize(("count", "seconds"), [(3, 2), (1, 8)])
def test_blinks_go_despite_movements_which_are_listed(run, count, seconds, tmp_path):
    raw, peaks, *_ = run
    added, is_moving = hardships.movements(
        raw, np.random.default_rng(1), count, (5e-4, 5e-4), seconds
    )
    moved = raw.copy().apply_function(lambda data: data + added, channel_wise=False)
    if seconds == 8:
        lead = hardships.rebuilt(moved.get_data("Fp1") - moved.get_data("Cz"), ["VEOG"], 160)
        moved.add_channels([lead], force_update_info=True)
    cleaned, ica = clean(moved.set_meas_date(1e9))
    assert left(moved, cleaned, peaks[~is_moving[peaks]]) < 0.15
    spans = ica.quality_.bad_spans
    spans = spans[spans.description == "BAD_gross"]
    assert not len(moved.annotations) and not new_faults(ica, run[3])
    is_listed = np.isnan(moved.set_annotations(spans).get_data(0, reject_by_annotation="NaN")[0])
    assert (
        is_listed[abs(added).max(axis=0) > 4e-4].mean() > 0.6
        and is_listed[~is_moving].mean() < 0.02
    )
    assert (
        read_ica(ica.save(tmp_path / "x-ica.fif") and tmp_path / "x-ica.fif").quality_
        == ica.quality_
    )


@pytest.mark.parametrize("shape", ["ramp", "wave"])
def test_a_drift_stays_in_its_channel(run, shape):
    raw, _, expected, fitted = run
    drift = 2e-3 * (raw.times / raw.times[-1] if shape == "ramp" else np.sin(0.3 * raw.times))
    cleaned, ica = clean(drifting := spoilt(raw, "AF7", drift))
    assert new_faults(ica, fitted) == {"AF7": "drifting"} and not drifting.info["bads"]
    assert elsewhere(cleaned, expected, "AF7") < 2e-4
    assert elsewhere(fitted.apply(drifting), expected, "AF7") < 2e-4


@pytest.mark.parametrize("value", [5e-3, np.nan])
@pytest.mark.parametrize("in_epochs", [False, True])
def test_three_wild_samples_stay_in_their_channel(run, value, in_epochs):
    raw, _, _, fitted = run
    offsets = 0.02 * np.random.default_rng(0).standard_normal((len(raw.ch_names), 1))
    raw = raw.copy().apply_function(lambda data: data + offsets, channel_wise=False)
    glitchy = spoilt(raw, "AF7", np.where(abs(np.arange(raw.n_times) - 4020) < 2, value, 0))
    if in_epochs:
        raw, glitchy = as_epochs(raw), as_epochs(glitchy)
    for ica in (fitted, clean(glitchy)[1]):
        change = (
            ica.apply(glitchy.copy()).drop_channels("AF7").get_data()
            - ica.apply(raw.copy()).drop_channels("AF7").get_data()
        )
        assert abs(change).max() < 1e-4
    assert ica.quality_.bad_spans.ch_names.tolist().count(("AF7",)) == 1
    assert not new_faults(ica, fitted)


@pytest.mark.parametrize("how", ["annotated", "unmarked", "bad", "on disk"])
def test_a_noisy_channel_is_not_copied_into_the_others(run, how, tmp_path, monkeypatch):
    raw, peaks, expected, ica = run
    noisy = spoilt(raw, "AF7", noise(raw, 0, np.inf) if how == "bad" else noise(raw, 30, 50))
    if how == "annotated":
        noisy.set_annotations(mne.Annotations(30, 20, "BAD_noise", ch_names=[["AF7"]]))
    noisy.info["bads"] = ["AF7"] * (how == "bad")
    if how == "on disk":
        monkeypatch.setattr(whitened, "samples_to_hold", lambda *_: 6000)
        noisy.save(tmp_path / "x_raw.fif")
        cleaned = ica.apply_lazily(mne.io.read_raw(tmp_path / "x_raw.fif"))
    else:
        cleaned = ica.apply(noisy.copy())
    assert elsewhere(cleaned, expected, "AF7") < 1.5e-4
    assert left(raw, cleaned, peaks[(peaks > 4900) & (peaks < 7900)]) < 0.2
    if how == "annotated":
        assert left(raw, clean(noisy)[0], peaks) < 0.12


def test_a_mark_alone_keeps_a_channel_out(run):
    raw, _, _, ica = run
    marked = [spoilt(raw, "Fp1", size * noise(raw, 30, 35)) for size in (0, 0.02)]
    for one in marked:
        ica.apply(one.set_annotations(mne.Annotations(30, 5, "BAD", ch_names=[["Fp1"]])))
    assert elsewhere(*marked, "Fp1") < 1e-12


def test_faulty_channels_are_named_and_still_cleaned(run):
    raw, peaks, *_ = run
    faulty = spoilt(raw, "AF7", 0.2 * noise(raw, 0, np.inf))
    faulty["C3"], faulty["P4"] = 0.0, faulty.get_data("Pz")
    cleaned, ica = clean(faulty)
    assert new_faults(ica, run[3]) in [
        {"AF7": "noisy", "C3": "flat", second: f"bridged with {first}"}
        for first, second in (("Pz", "P4"), ("P4", "Pz"))
    ]
    weights = abs(ica.filters_[ica.exclude]).max(axis=0)
    assert weights[raw.ch_names.index("AF7")] < 1e-9 * weights.max()
    assert (
        left(raw, spoilt(cleaned, "AF7", -0.2 * noise(raw, 0, np.inf)), peaks, af7=1) < 0.3
        and not cleaned.get_data("C3").any()
    )
    blind = ThinICA(2).fit(faulty.filter(1, None), picks=["AF7", "Fz", "Pz", "P4"])
    assert set(blind.ch_names) == {"AF7", "Fz", "Pz", "P4"}


@doubts_allowed
def test_a_channel_that_is_bad_in_one_run_is_cleaned_in_the_other(run):
    raw, peaks, *_ = run
    good, bad = raw.copy().crop(0, 40), spoilt(raw, "Fp1", noise(raw, 0, np.inf)).crop(40)
    bad.info["bads"] = ["Fp1"]
    cleaned, ica = clean(good, fit_on=[good, bad])
    assert left(good, cleaned, peaks[peaks < 6300], fp1=1) < 0.15
    assert elsewhere(ica.apply(bad), ica.apply(raw.copy().crop(40)), "Fp1") < 1e-4


@doubts_allowed
@pytest.mark.parametrize("change", ["dies", "weakens", "another sitting"])
def test_a_change_half_way_is_followed_or_said(run, change):
    raw, peaks, *_ = run
    data, half = raw.get_data(), raw.n_times // 2
    if change == "another sitting":
        data[:, half:] *= np.random.default_rng(0).uniform(0.6, 1.4, (len(data), 1))
    else:
        data[raw.ch_names.index("Fp1"), half:] *= 0.6 * (change == "weakens")
    cleaned, ica = clean(changed := mne.io.RawArray(data, raw.info))
    shares = [
        left(changed, cleaned, part, fp2=1) for part in (peaks[peaks < half], peaks[peaks > half])
    ]
    shares += [left(changed, cleaned, peaks[peaks < half], fp1=1)]
    assert max(shares) < 0.2 or any(
        concern.code == "left_in_part" for concern in ica.quality_.concerns
    )
    assert change != "dies" or not cleaned.get_data("Fp1")[:, half + 80 :].any()


@doubts_allowed
def test_blinks_go_without_the_forehead(run):
    raw, peaks, *_ = run
    names = hardships.channel_of(raw)
    few = raw.copy().pick([names[one] for one in hardships.TEN_TWENTY.split() if one != "fp2"])
    few.info["bads"] = ["Fp1"]
    assert left(few, clean(few)[0], peaks, f3=1, f4=1, f7=1, f8=1, o1=-2, o2=-2) < 0.3


def test_an_eye_trackers_marks_are_events(run):
    raw, peaks, expected, _ = run
    marked = raw.copy().set_annotations(
        mne.Annotations(peaks / 160 - 0.2, 0.5, "BAD_blink"), emit_warning=False
    )
    assert relative(clean(marked)[0], expected) < 1e-9


@doubts_allowed
@pytest.mark.parametrize("montage", ["average", "bipolar", "Laplacian", "Fz", "unnamed"])
def test_any_derivation(run, montage):
    raw, peaks, *_ = run
    if montage == "Laplacian":
        placed = raw.copy().set_montage("easycap-M1", on_missing="ignore", match_case=False)
        placed.pick([ch["ch_name"] for ch in placed.info["chs"] if np.isfinite(ch["loc"][0])])
        derived = mne.preprocessing.compute_current_source_density(
            placed, sphere=(0, 0, 0.04, 0.09)
        )
    elif montage == "Fz":
        derived = raw.copy().set_eeg_reference(["Fz"])
    else:
        derived = (
            hardships.unnamed(raw) if montage == "unnamed" else hardships.derived(raw, montage)
        )
    cleaned, ica = clean(derived)
    sizes = real.band(derived.get_data(), 160, 1, 10)[:, peaks].mean(axis=1)
    assert measures.blink_left(derived, cleaned, peaks, abs(sizes) == abs(sizes).max())[1] < 0.2
    assert len(ica.quality_.bad_channels) <= len(run[3].quality_.bad_channels)


@doubts_allowed
@pytest.mark.parametrize("layout", ["headband", "two", "swapped", "two people"])
def test_odd_layouts_are_cleaned_or_raise_a_concern(run, layout):
    raw, peaks, *_ = run
    data, count = raw.get_data(), len(raw.ch_names)
    if layout == "swapped":
        odd, row = (
            mne.io.RawArray(np.roll(data, count // 2, axis=0), raw.info),
            (raw.ch_names.index("Fp1") + count // 2) % count,
        )
    elif layout == "two people":
        names = [*raw.ch_names, *(f"{name} b" for name in raw.ch_names)]
        odd, row = (
            hardships.rebuilt(np.vstack([data, np.roll(data, 3000, axis=1)]), names, 160),
            count + raw.ch_names.index("Fp1"),
        )
        peaks = np.sort((peaks + 3000) % raw.n_times)
    else:
        odd, row = (
            raw.copy().pick(
                ["AF7", "AF8", "TP7", "TP8"] if layout == "headband" else ["Fp1", "Fp2"]
            ),
            0,
        )
    cleaned, ica = clean(odd)
    share = measures.blink_left(odd, cleaned, peaks, np.eye(len(odd.ch_names))[row])[1]
    assert share < 0.2 or "blink" in " ".join(ica.quality_.concerns)


def test_one_warning_holds_every_concern(run):
    with pytest.warns(CleaningWarning) as caught:
        cleaned, ica = clean(two := run[0].copy().pick(["Fp1", "Fp2"]))
    assert len(caught) == 1 and all(one in str(caught[0].message) for one in ica.quality_.concerns)
    assert ica.quality_.concerns[0].code == "kept" and relative(cleaned, two) == 0


def test_channels_without_the_eyes_field_are_left_alone(run):
    raw, peaks, *_ = run
    light = mne.io.RawArray(
        raw.get_data(["Fp1", "Fp2", "Cz", "Oz"]),
        mne.create_info(
            ["S1_D1 hbo", "S1_D1 hbr", "S2_D1 hbo", "S2_D1 hbr"], 160, ["hbo", "hbr"] * 2
        ),
    )
    both = raw.copy().add_channels([light], force_update_info=True)
    cleaned, _ = clean(both)
    assert relative(cleaned.get_data("fnirs"), light) == 0 and left(both, cleaned, peaks) < 0.1
    ica = ThinICA(targets="blink").fit(both.filter(1, None))
    assert abs(ica.patterns_[-4:]).max() < 1e-9 * abs(ica.patterns_).max()
    assert clean(light)[1].exclude == []


def test_a_series_is_no_lead_and_a_lead_gets_its_type(run):
    raw = run[0].copy()
    series = {name: f"LOC{index}" for index, name in enumerate(["C3", "C4", "P3", "P4"], 1)}
    cleaned, ica = clean(raw.rename_channels(series | {"AF7": "VEOG"}))
    assert ica.retyped_ == {"VEOG": "eog"}
    assert cleaned.get_channel_types(["VEOG", "LOC1"]) == ["eog", "eeg"] and "eog" not in raw


@pytest.mark.parametrize(
    ("fitted", "applied"),
    [(["Cz"], ["TP7", "TP8"]), ("average", ["Cz"]), (None, "average"), ("average", None)],
)
def test_another_reference_at_apply(run, fitted, applied):
    def referred(raw, reference):
        return raw.copy().set_eeg_reference(reference) if reference else raw.copy()

    raw, peaks, *_ = run
    ica = clean(referred(raw, fitted))[1]
    cleaned = ica.apply(other := referred(raw, applied))
    if fitted and applied:
        assert relative(cleaned, referred(ica.apply(referred(raw, fitted)), applied)) < 1e-6
    assert left(referred(raw, applied), other, peaks) < 0.1


def test_a_pending_projector_is_no_other_reference(run):
    raw = run[0].copy().filter(1, None).set_eeg_reference(projection=True)
    ica = ThinICA(targets="blink").fit(as_epochs(raw))
    ica.exclude = ica.labels_["blink"]
    assert relative(ica.apply(raw.copy()).apply_proj(), ica.apply(raw.copy().apply_proj())) < 1e-6


def test_an_average_whose_reference_does_not_show_is_refused(run):
    ica = clean(run[0].copy().set_eeg_reference())[1]
    with pytest.raises(ValueError, match="Give it the reference of the fit"):
        ica.apply(as_epochs(run[0]).average())


def test_a_recording_with_no_sound_channels_is_refused(run):
    raw = run[0].copy().pick(["Fp1", "Fp2", "Cz"])
    raw[:2] = np.nan
    with pytest.raises(ValueError, match="Fewer than two channels"):
        clean(raw)
