"""The repair by itself, told the truth about the faulty channels in place of a screening."""

import re

import mne
import numpy as np
import pytest

from mne_thinica.quality.record import Quality
from mne_thinica.quality.repair import check_repair, repair_recording, running
from mne_thinica.simulation import FAULTS, plant_artifacts, simulate_raw
from tests.helpers import as_epochs, relative

SIZES = dict.fromkeys(FAULTS, 0.4)  # the simulated brain is that much weaker than a real one


@pytest.fixture(scope="module")
def brain():
    return simulate_raw(n_channels=32, duration=60, sfreq=160, artifacts=[]).raw


@pytest.fixture(scope="module")
def messy(brain):
    return plant_artifacts(brain, SIZES)


def screening(planted):
    """Return the truth as a screening gives it, to half a second."""
    noisy, pops = (planted.faults[planted.faults.description == name] for name in ("noisy", "pop"))
    pops = pops[np.array([names not in list(noisy.ch_names) for names in pops.ch_names], bool)]
    onsets = np.floor(2 * pops.onset) / 2
    spans = mne.Annotations(onsets, 1, "BAD", ch_names=pops.ch_names)
    return Quality({names[0]: "noisy" for names in noisy.ch_names}, spans)


def error(inst, truth):
    got, wanted = (x.copy().filter(1, 40, method="iir").get_data() for x in (inst, truth))
    return np.linalg.norm(got - wanted) / np.linalg.norm(wanted)


def recorded(raw, repairs):
    mask = np.zeros((len(raw.ch_names), raw.n_times), bool)
    for note in raw.copy().set_annotations(repairs).annotations:
        edges = note["onset"] - raw.first_time + np.r_[0, note["duration"]]
        rows = [raw.ch_names.index(name) for name in note.get("ch_names", [])] or slice(None)
        mask[rows, slice(*raw.time_as_index(edges, use_rounding=True))] = True
    return mask


def add(raw, signals):
    raw = raw.copy()
    raw[:] = raw.get_data() + signals
    return raw


def waves(raw, centres, width):
    return np.exp(-0.5 * ((raw.times - np.c_[centres]) / width) ** 2).sum(axis=0)


def brain_map(raw, name):
    column = np.cov(raw.get_data())[raw.ch_names.index(name)]
    return column[:, np.newaxis] / column.max()


@pytest.mark.parametrize(
    ("fault", "most"), [("noisy", 0.15), ("pop", 0.2), ("clench", 0.5), ("movement", 0.25)]
)
def test_each_fault_falls(brain, fault, most):
    planted = plant_artifacts(brain, {fault: 0.4})
    repaired, _ = repair_recording(planted.raw.copy(), screening(planted))
    assert error(repaired, brain) < most * error(planted.raw, brain)


def test_meg_is_repaired():
    brain = simulate_raw("meg", duration=30, sfreq=100, artifacts=[]).raw.pick("mag")
    planted = plant_artifacts(brain, ["noisy", "movement"])
    repaired, _ = repair_recording(planted.raw.copy(), screening(planted))
    assert error(repaired, brain) < 0.2 * error(planted.raw, brain)


def test_a_clean_recording_stays_as_it_is(brain):
    repaired, quality = repair_recording(brain.copy(), Quality())
    np.testing.assert_array_equal(repaired.get_data(), brain.get_data())
    assert not (len(quality.repairs) or quality.concerns)


@pytest.mark.parametrize("date", [None, 1e9])
@pytest.mark.parametrize("repair", [True, "channels", ["bursts"]])
def test_exactly_what_is_recorded_changes(messy, repair, date):
    raw = mne.io.RawArray(messy.raw.get_data(), messy.raw.info, first_samp=777).set_meas_date(date)
    repaired, quality = repair_recording(raw.copy(), screening(messy), repair)
    changed, listed = repaired.get_data() != raw.get_data(), recorded(raw, quality.repairs)
    assert not (changed & ~listed).any() and changed.sum() > 0.8 * listed.sum()
    assert not len(repaired.annotations)
    kinds = set(quality.repairs.description)
    assert ("repaired_burst" in kinds) == (repair != "channels")
    assert ({"repaired_channel", "repaired_span"} <= kinds) == (repair != ["bursts"])


def test_marked_channels_are_interpolated_as_by_mne(brain):
    raw = brain.copy()
    raw.info["bads"] = ["C3"]
    raw["C3"] = np.nan
    repaired, _ = repair_recording(raw, Quality({"Pz": "noisy"}), "channels")
    expected = brain.copy()
    expected.info["bads"] = ["C3", "Pz"]
    assert relative(repaired, expected.interpolate_bads()) < 1e-9
    assert not repaired.info["bads"]


def test_without_positions_channels_are_marked_and_spans_are_still_repaired(brain, messy):
    raw, found = messy.raw.copy().set_montage(None), screening(messy)
    repaired, quality = repair_recording(raw, found, "channels")
    placed = repair_recording(messy.raw.copy(), found, "channels")[0]
    sound = [name for name in raw.ch_names if name not in found.bad_channels]
    np.testing.assert_array_equal(repaired.get_data(sound), placed.get_data(sound))
    assert repaired.info["bads"] == list(found.bad_channels) and not len(repaired.annotations)
    assert "set a montage" in quality.concerns[0]


def test_a_span_with_too_few_sensors_beside_it_is_marked(brain):
    found = Quality(bad_spans=mne.Annotations(20, 1, "BAD", ch_names=[["Cz"]]))
    raw = brain.copy().pick(["Cz", "Fz", "Pz", "C3", "C4"])
    (note,) = repair_recording(raw, found, "channels")[0].annotations
    assert (note["description"], note["ch_names"]) == ("BAD_unrepaired", ("Cz",))


def test_most_channels_are_not_made_from_a_few(brain):
    found = Quality(dict.fromkeys(brain.ch_names[:17], "noisy"))
    assert len(repair_recording(brain.copy(), found, "channels")[0].info["bads"]) == 17
    found = Quality(dict.fromkeys(brain.ch_names[:7], "noisy"))
    assert "7 of 32" in repair_recording(brain.copy(), found, "channels")[1].concerns[0]


def test_a_pop_is_patched_from_its_edge_and_at_its_electrodes_level(brain):
    truth = add(brain, np.random.default_rng(0).normal(0, 0.01, (32, 1)))
    pop = np.where(brain.times >= 20.4, 4e-4 * np.exp(-abs(brain.times - 20.4) / 0.4), 0)
    raw = add(truth, np.outer(np.array(brain.ch_names) == "Cz", pop))
    found = Quality(bad_spans=mne.Annotations(20, 1, "BAD", ch_names=[["Cz"]]))
    repaired, quality = repair_recording(raw, found, "channels")
    assert 20.3 < quality.repairs.onset[0] < 20.4 and 1 < quality.repairs.duration[0] < 2.5
    assert abs(repaired.get_data() - truth.get_data()).max() < 4e-5


def test_missing_samples_are_filled_or_stay_where_they_are(messy):
    raw = messy.raw.copy()
    raw["Cz", 800:900] = raw[:, 3000:3050] = np.nan
    found = Quality(bad_spans=mne.Annotations(5, 1, "BAD", ch_names=[["Cz"]]))
    is_missing = np.isnan(repair_recording(raw, found)[0].get_data())
    assert is_missing[:, 3000:3050].all() and is_missing.sum() == 32 * 50


def test_the_reference_and_the_unit_do_not_matter(brain):
    raw = plant_artifacts(brain, {"movement": 0.4}).raw.set_eeg_reference()
    repaired = repair_recording(raw.copy(), Quality())[0].get_data()
    assert abs(repaired.mean(axis=0)).max() < 1e-5 * abs(repaired).max()
    small = repair_recording(raw.apply_function(lambda x: x * 1e-9), Quality())[0].get_data()
    assert relative(small * 1e9, repaired) < 1e-3


def test_a_rhythm_that_comes_and_goes_stays(brain):
    alpha = 1e-4 * waves(brain, [15, 40], 1) * np.sin(2 * np.pi * 10.5 * brain.times)
    raw = add(brain, brain_map(brain, "Oz") * alpha)
    np.testing.assert_array_equal(repair_recording(raw.copy(), Quality())[0][:][0], raw[:][0])


@pytest.mark.parametrize("shape", ["raw", "epochs"])
def test_a_response_far_above_the_background_is_neither_shrunk_nor_created(brain, shape):
    onsets = np.arange(2, 58, 2.5)
    events = np.c_[160 * onsets, 0 * onsets, 1 + (np.arange(len(onsets)) % 4 == 0)].astype(int)
    response = 3e-4 * brain_map(brain, "Cz") * waves(brain, onsets[::4] + 0.3, 0.06)
    truth = add(brain, response).set_annotations(mne.annotations_from_events(events, 160))
    raw = plant_artifacts(truth, {"movement": 1}).raw

    def cut(raw):
        return mne.Epochs(raw, events, tmin=-0.5, tmax=1.5, baseline=None, preload=True)

    if shape == "raw":
        repaired = cut(repair_recording(raw, Quality())[0])
    else:
        repaired = repair_recording(cut(raw), Quality())[0]
    for condition, most in (("1", 5e-6), ("2", 1e-5)):
        got, wanted = (x[condition].average().get_data("Cz") for x in (repaired, cut(truth)))
        assert abs(got - wanted).max() < most


def test_a_rare_events_burst_is_no_response(brain):
    planted = plant_artifacts(brain, {"movement": 0.4})
    raw = planted.raw.copy().set_annotations(mne.Annotations(planted.faults.onset + 0.5, 0, "go"))
    assert error(repair_recording(raw, Quality())[0], brain) < 0.25 * error(planted.raw, brain)


def test_epochs_keep_their_baseline_and_list_what_changed(brain):
    raw = plant_artifacts(brain, {"movement": 0.4}).raw
    events = mne.make_fixed_length_events(raw, start=1, stop=58, duration=2)
    epochs, truth = (mne.Epochs(x, events, tmin=-0.5, tmax=1.4, preload=True) for x in (raw, brain))
    repaired, quality = repair_recording(epochs.copy(), Quality())
    change = repaired.get_data() - epochs.get_data()
    left, before = (np.linalg.norm(x.get_data() - truth.get_data()) for x in (repaired, epochs))
    assert left < 0.4 * before
    assert abs(change[..., epochs.times <= 0].mean(axis=2)).max() < 1e-15
    listed = repaired.set_annotations(quality.repairs).get_annotations_per_epoch()
    for notes, is_changed in zip(listed, change.any(axis=1), strict=True):
        for onset, duration, _ in notes:
            is_changed &= (epochs.times < onset - 1e-6) | (epochs.times > onset + duration)
        assert not is_changed.any()
    assert 0 < sum(map(bool, listed)) <= 6


def test_nothing_crosses_a_join(brain):
    raw = mne.concatenate_raws([brain.copy(), add(brain, 1e-3 * brain_map(brain, "Fz"))])
    assert not len(repair_recording(raw, Quality())[1].repairs)


@pytest.mark.parametrize("shape", [lambda raw: raw.copy(), as_epochs], ids=["raw", "epochs"])
def test_blocks_leave_no_seams(messy, shape, monkeypatch):
    whole, first = repair_recording(shape(messy.raw), screening(messy))
    monkeypatch.setattr(running, "_BLOCK_VALUES", 32 * 3333)
    pieces, second = repair_recording(shape(messy.raw), screening(messy))
    assert error(pieces, whole) < 0.02
    np.testing.assert_allclose(first.repairs.onset, second.repairs.onset)


def test_on_disk_equals_in_memory(messy, tmp_path, monkeypatch):
    monkeypatch.setattr(running, "_BLOCK_VALUES", 1)
    events = mne.Annotations(np.arange(1, 58, 1.3), 0, "go")
    messy.raw.copy().set_annotations(events).save(tmp_path / "x_raw.fif")
    on_disk = mne.io.read_raw(tmp_path / "x_raw.fif")
    on_disk.info["bads"] = ["Fz"]
    lazy, quality = repair_recording(on_disk, screening(messy))
    assert not (lazy.preload or on_disk.preload) and on_disk.info["bads"] == ["Fz"]
    lazy.save(tmp_path / "y_raw.fif", fmt="double")
    saved = mne.io.read_raw(tmp_path / "y_raw.fif")
    expected, wanted = repair_recording(on_disk.load_data(), screening(messy))
    assert relative(saved, expected) < 1e-12 and saved.info["bads"] == []
    assert quality.repairs == wanted.repairs


def test_what_hides_the_brain_is_annotated_as_bad(brain):
    noise = 1e-3 * np.random.default_rng(0).standard_normal((32, brain.n_times))
    raw = add(brain, noise * (abs(brain.times - 31) < 1)).crop(5)
    repaired, quality = repair_recording(raw, Quality())
    (note,) = repaired.annotations
    assert note["description"] == "BAD_unrepaired"
    assert 28.5 < note["onset"] <= 30 and 32 <= note["onset"] + note["duration"] < 33.5
    assert "beyond repair" in quality.concerns[0]


@pytest.mark.parametrize(
    ("words", "course"),
    [
        ("same map", lambda raw: waves(raw, [8, 20, 33, 41, 52], 0.12)),
        ("same map", lambda raw: waves(raw, [8, 20, 33, 41, 52], 0.004)),
        ("seizure", lambda raw: waves(raw, [30], 2.5) * np.sin(19 * raw.times)),
        ("% of the", lambda raw: waves(raw, np.arange(4, 60, 6), 0.3) * np.sin(200 * raw.times)),
    ],
)
def test_what_may_be_the_brain_raises_a_concern(brain, words, course):
    raw = add(brain, 5e-4 * brain_map(brain, "Fz") * course(brain))
    (concern,) = repair_recording(raw, Quality())[1].concerns
    assert words in concern


def test_a_long_burst_of_muscle_is_named_with_its_channel_band_and_time(brain):
    noise = np.random.default_rng(0).standard_normal(brain.n_times)
    muscle = 5e-5 * mne.filter.filter_data(noise, 160, 20, 70) * (abs(brain.times - 30) < 6)
    raw = add(brain, np.outer(np.array(brain.ch_names) == "T8", muscle))
    (concern,) = repair_recording(raw, Quality())[1].concerns
    assert re.search(r"at 2\d to [67]\d Hz, largest at T8, from 2[34] to 3[67] s.*muscle", concern)
    assert "seizure" not in concern


def test_bad_input_is_named(brain):
    assert check_repair({"bursts", "channels"}) == check_repair(True) != check_repair([]) == ()
    for wrong in ("pops", ["bursts", "pops"], 2):
        with pytest.raises(ValueError, match=r"repair.*channels"):
            check_repair(wrong)
    with pytest.raises(ValueError, match="scalp EEG or MEG"):
        repair_recording(
            brain.copy().set_channel_types(dict.fromkeys(brain.ch_names, "seeg")), Quality()
        )
    assert "No bursts" in repair_recording(brain.copy().crop(0, 5), Quality())[1].concerns[0]


def test_short_epochs_lose_a_bursts_mean_too_and_keep_their_own_offsets(brain):
    raw = plant_artifacts(brain, {"movement": 0.4}).raw
    epochs, truth = (as_epochs(x, 0.5).get_data() for x in (raw, brain))
    repaired = repair_recording(as_epochs(raw, 0.5), Quality())[0].get_data()
    assert np.linalg.norm(repaired - truth) < 0.25 * np.linalg.norm(epochs - truth)
    offsets = 1e-4 * np.random.default_rng(0).standard_cauchy((len(truth), 32, 1))
    drifting = mne.EpochsArray(truth + offsets, brain.info)
    assert repair_recording(drifting, Quality())[1].repairs.duration.sum() < 2


def test_a_large_burst_does_not_ring_into_the_samples_around_it(brain):
    raw = add(brain, 3e-3 * brain_map(brain, "Pz") * waves(brain, [30], 0.2))
    assert repair_recording(raw, Quality())[1].repairs.duration.sum() < 4
