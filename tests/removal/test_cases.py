"""Inputs on which a removal can go wrong, from the user's side."""

import mne
import numpy as np
import pytest
from scipy.signal import welch

from mne_thinica import SubbandICA, ThinICA, clean, read_ica
from mne_thinica.adapters.positions import template_positions
from mne_thinica.adapters.private import set_locked
from mne_thinica.simulation import simulate_raw
from tests.helpers import as_epochs, relative
from truth import hardships, measures, planting
from truth import recordings as real
from truth.hardships import referred, with_data

pytestmark = pytest.mark.filterwarnings("ignore::mne_thinica.CleaningWarning")


@pytest.fixture(
    scope="module", params=["simulated", pytest.param("S042R03", marks=pytest.mark.recordings)]
)
def run(request):
    """A run of 64 channels with blinks and glances, and its cleaning. Never change it."""
    if request.param == "simulated":
        raw = simulate_raw(duration=100, sfreq=160, artifacts=["blink", "saccade"], rng=4).raw
    else:
        request.getfixturevalue("data_folder")
        raw = planting.scalp(request.param)
        mne.datasets.eegbci.standardize(raw)
    return raw, *clean(raw)


@pytest.fixture(scope="module")
def rest():
    """Ten minutes without artifacts. Never change it."""
    return simulate_raw(n_channels=32, duration=600, sfreq=160, artifacts=[]).raw


def power(raw, low, high):
    freqs, density = welch(raw.get_data("eeg"), raw.info["sfreq"], nperseg=2 * raw.info["sfreq"])
    return density[:, (freqs >= low) & (freqs <= high)].sum(axis=1)


def with_mains(raw, frequency, size, wander=0.0):
    """Add line noise with another phase in each channel, whose size may wander in each."""
    rng, count = np.random.default_rng(0), len(raw.ch_names)
    sizes = 1 + wander * np.sin(
        rng.uniform(0.1, 1, (count, 1)) * raw.times + rng.random((count, 1))
    )
    waves = np.sin(2 * np.pi * (frequency * raw.times + rng.random((count, 1))))
    return with_data(raw, raw.get_data() + size * sizes * waves)


def beats(raw, waves):
    """Return a course for each list of (delay, size, width) after the beats of one heart."""
    onsets = np.cumsum(np.random.default_rng(1).uniform(0.8, 1.0, int(raw.times[-1] * 1.3)))
    delays = raw.times - np.r_[-9, onsets][np.searchsorted(onsets, raw.times + 0.15)]
    return np.array(
        [
            sum(size * np.exp(-0.5 * ((delays - at) / width) ** 2) for at, size, width in wave)
            for wave in waves
        ]
    )


QRS = [(0, 1, 0.012), (0.03, -0.3, 0.012), (0.26, 0.2, 0.045)]


def with_heart(raw, artifact):
    """Add a heart's artifact, and a lead that sees the heart in another shape."""
    lead = 1e-3 * beats(raw, [[(-0.01, -0.3, 0.01), (0.01, 1, 0.012), (0.27, 0.3, 0.05)]])
    lead += 1e-5 * np.random.default_rng(2).standard_normal(raw.n_times)
    ecg = mne.io.RawArray(lead, mne.create_info(["ECG"], raw.info["sfreq"], "ecg"))
    return with_data(raw, raw.get_data() + artifact).add_channels([ecg], force_update_info=True)


def heart_left(cleaned, truth, artifact):
    """Return the share of the average beat that is left, and the whole error over the artifact."""
    peaks = np.flatnonzero(np.diff(1 * (beats(truth, [QRS])[0] > 0.6)) == 1)[2:-2]
    around = peaks[:, np.newaxis] + np.arange(-20, 100)
    error, artifact = (
        x - x.mean(axis=1, keepdims=True)
        for x in (cleaned.get_data("eeg") - truth.get_data(), artifact)
    )
    left = np.linalg.norm(error[:, around].mean(axis=1)) / np.linalg.norm(
        artifact[:, around].mean(axis=1)
    )
    return left, np.linalg.norm(error) / np.linalg.norm(artifact)


def gradient(raw):
    along = template_positions(raw.info) @ [1, 0.5, 0.3]
    return along / abs(along).max()


def test_find_artifacts_does_not_take_the_brain_for_mains(run):
    raw = with_mains(run[0], 60, 3e-4, wander=0.5)
    ica = SubbandICA().fit(raw)
    findings = ica.find_artifacts(raw, "line")
    kept = set(ica.labels_["line"]) - set(ica.exclude)
    assert kept and all("kept, because" in findings[index].reason for index in kept)
    assert np.median(power(ica.apply(raw.copy()), 8, 13) / power(raw, 8, 13)) > 0.8
    again = clean(raw, "line", ica=ica.copy())[1]
    assert again.exclude == sorted(ica.exclude)


@pytest.mark.parametrize("electrode", ["F7", "FT8", "AFz"])
@pytest.mark.parametrize("frequency", [2.5, 6, 11])
def test_a_strong_rhythm_near_the_eyes_stays_where_it_is(run, electrode, frequency):
    raw = run[0]
    pattern, course = (
        real.bump(raw, electrode, 0.04),
        6e-5 * np.sin(2 * np.pi * frequency * raw.times),
    )
    cleaned, ica = clean(real.plant(raw, pattern, course))
    seen = (cleaned.get_data() - ica.apply(raw.copy()).get_data()) @ course / (course @ course)
    assert ica.labels_["eog"] and real.error(seen, pattern) < 0.25


def test_every_reference_gives_the_same_result(run):
    raw, peaks, shares = run[0], measures.forehead_blinks(run[0]), []
    for reference in ("as recorded", "average", "Cz", "ears"):
        cleaned, ica = clean(other := referred(raw, reference))
        shares.append(measures.left_everywhere(other, cleaned, peaks)[1])
        assert ica.quality_.left["blink"] == pytest.approx(shares[-1], abs=0.07)
    assert max(shares) < 0.15 and np.ptp(shares) < 0.07


def test_left_covers_the_channels_where_the_blink_is_small(run):
    raw, _, ica = run
    blinks = raw.get_data("Fp1") - ica.apply(raw.copy()).get_data("Fp1")
    is_far = real.bump(raw, "Oz", 0.09) > 0.5
    quality = clean(real.plant(raw, 0.3 * is_far, np.roll(blinks, 12)), ica=ica)[1].quality_
    assert quality.left["blink"] > 0.3 and ("left", "blink") in [
        (c.code, c.label) for c in quality.concerns
    ]


@pytest.mark.parametrize("removal", ["auto", "subtract"])
def test_a_faint_heart_costs_no_more_than_it_gains(rest, removal):
    bursts = with_data(rest, rest.get_data() * (0.3 + 4 * (rest.times % 10 < 2)))
    artifact = 8e-6 * np.outer(gradient(rest), beats(rest, [QRS]))
    cleaned, ica = clean(with_heart(bursts, artifact), removal=removal)
    assert ica.quality_.n_events["ecg"] > 400
    assert heart_left(cleaned, bursts, artifact)[1] <= 1 + 1e-6
    assert removal == "auto" or "more brain signal than artifact" in ica.withheld_["ecg"]


@pytest.mark.parametrize("size", [4e-6, 1e-5])
def test_a_faint_heart_goes_by_its_lead(rest, size, tmp_path):
    artifact = size * np.outer(gradient(rest), beats(rest, [QRS]))
    cleaned, ica = clean(raw := with_heart(rest, artifact))
    left, error = heart_left(cleaned, rest, artifact)
    assert left < 0.3 and error < 0.6 and ica.quality_.left["ecg"] < 0.3
    ica.save(tmp_path / "x-ica.fif")
    assert relative(read_ica(tmp_path / "x-ica.fif").apply(raw.copy()), cleaned) < 1e-9
    assert left < heart_left(ica.apply(raw.pick("eeg")), rest, artifact)[1] < 1


def test_a_scanners_pulse_of_five_maps_goes(rest):
    raw, rng = rest.copy().crop(0, 180), np.random.default_rng(3)
    places = template_positions(raw.info)
    maps = np.sin(places @ rng.normal(0, 18, (3, 5)) + rng.uniform(0, 6, 5))
    waves = [[(0.2 + 0.06 * k, 1, 0.03), (0.29 + 0.06 * k, -0.8, 0.04)] for k in range(5)]
    artifact = maps @ (beats(raw, waves) * (1 + 0.15 * np.sin(1.5 * raw.times)))
    artifact *= 1e-4 / abs(artifact).max()
    cleaned, ica = clean(with_heart(raw, artifact))
    assert heart_left(cleaned, raw, artifact)[0] < 0.2 and ica.quality_.left["ecg"] < 0.2


def test_mains_goes_at_its_own_frequencies_whatever_the_header_says(run):
    raw = with_mains(run[0], 60, 2e-5)
    raw.info["line_freq"] = 50
    cleaned, ica = clean(raw, "line")
    assert power(cleaned, 59, 61).sum() < 1.2 * power(run[0], 59, 61).sum()
    assert ica.quality_.left["line"] < 0.1
    change = with_data(raw, raw.get_data() - cleaned.get_data())
    assert power(change, 0, 55).sum() < 1e-5 * power(raw, 0, 55).sum()
    epochs = as_epochs(raw, 1.0)
    assert real.error(ica.apply(epochs).get_data(), as_epochs(cleaned, 1.0).get_data()) < 0.05


def test_muscle_goes_from_the_fast_bands_alone():
    truth = simulate_raw(n_channels=32, duration=60, artifacts=["muscle"])
    cleaned, ica = clean(truth.raw, "muscle")
    brain = truth.without()
    errors = [with_data(brain, one.get_data() - brain.get_data()) for one in (cleaned, truth.raw)]
    assert power(errors[0], 25, 100).sum() < 0.05 * power(errors[1], 25, 100).sum()
    assert ica.quality_.changed["delta"] < 0.02 and ica.quality_.changed["theta"] < 0.03


@pytest.mark.parametrize("baseline", [None, (0, 0.2)])
def test_a_dropout_in_epochs_with_offsets_stays_in_its_channel(run, baseline):
    raw, _, ica = run
    sound = with_data(raw, raw.get_data() + 0.01 * np.random.default_rng(0).normal(size=(64, 1)))
    dropped = sound.copy()
    dropped["AF3", 4000:4400] = 0
    sound, dropped = (as_epochs(one, 1.0).apply_baseline(baseline) for one in (sound, dropped))
    expected, found = (clean(one, ica=ica)[0].drop_channels("AF3") for one in (sound, dropped))
    assert abs(found.get_data() - expected.get_data()).max() < 1e-4
    assert not baseline or abs(found.get_data()[..., :33].mean(axis=2)).max() < 1e-12


@pytest.mark.parametrize("channel", ["Fp1", "F7"])
@pytest.mark.parametrize("decay", [0.5, 1.6, np.inf])
@pytest.mark.parametrize("is_filtered", [False, True])
def test_a_pop_and_its_tail_stay_in_their_channel(run, channel, decay, is_filtered):
    raw, _, ica = run
    pop = 1e-3 * np.exp(-(raw.times - 40.1).clip(0) / decay) * (raw.times > 40.1)
    both = [raw.copy(), raw.copy().apply_function(lambda course: course + pop, channel)]
    expected, found = (
        ica.apply(one.filter(0.1, None) if is_filtered else one).drop_channels(channel).get_data()
        for one in both
    )
    assert abs(found - expected).max() < 1e-4


def test_a_wild_sample_in_all_channels_does_not_ring(run):
    raw, cleaned, ica = run
    wild = raw.copy()
    wild[:, 5000] = 0.01 * np.random.default_rng(0).standard_normal((len(raw.ch_names), 1))
    errors = ica.apply(wild).get_data() - cleaned.get_data()
    assert abs(np.delete(errors, 5000, axis=1)).max() < 5e-5


def test_the_headers_high_pass_decides_nothing(run):
    raw, expected, _ = run
    claimed = raw.copy()
    set_locked(claimed.info, highpass=10.0)
    assert relative(clean(claimed)[0], expected) < 1e-9


@pytest.mark.parametrize("reference", ["average", "Cz", "ears"])
@pytest.mark.parametrize("loss", ["the header", "constant start"])
def test_another_reference_is_told_from_the_data(run, reference, loss):
    raw, _, ica = run
    other = referred(raw, reference)
    if loss == "constant start":
        other[:, :256] = other.get_data()[:, [256]]
    expected = ica.apply(referred(raw, reference)).get_data()[:, 400:]
    set_locked(other.info, custom_ref_applied=0)
    artifact = other.get_data()[:, 400:] - expected
    error = ica.apply(other).get_data()[:, 400:] - expected
    assert np.linalg.norm(error) < 0.02 * np.linalg.norm(artifact)


def test_a_dead_electrode_is_no_reference(run):
    raw, expected, ica = run
    dead = raw.copy()
    dead["Cz"] = 0
    error = (ica.apply(dead).get_data() - expected.get_data())[np.not_equal(raw.ch_names, "Cz")]
    assert np.linalg.norm(error) < 0.15 * np.linalg.norm(raw.get_data() - expected.get_data())


def test_the_same_data_get_the_same_verification(run):
    raw, _, ica = run
    assert clean(raw, fit_on=raw.copy())[1].quality_ == ica.quality_


def test_few_blinks_in_short_epochs_are_measured_truly(data_folder):
    epochs = mne.read_epochs(data_folder / "other_labs" / "pictures3-epo.fif")
    quality = clean(epochs)[1].quality_
    assert quality.left["blink"] < 0.3 and "left" not in [one.code for one in quality.concerns]


def test_a_concern_about_a_kept_artifact_ends_with_its_removal(run):
    few = run[0].copy().pick(["Fp1", "Fp2"])
    ica = clean(few)[1]
    assert [(one.code, one.label) for one in ica.quality_.concerns] == [("kept", "blink")]
    ica.exclude = [0]
    codes = [one.code for one in clean(few, ica=ica)[1].quality_.concerns]
    assert "kept" not in codes and "harm" in codes


@pytest.mark.parametrize("date", [None, 1e9])
def test_marking_the_faults_moves_no_event(run, date):
    raw = run[0].copy().set_meas_date(date).crop(10)
    raw["C3"], raw["F7", 3200:3203] = 0, 0.01
    raw.set_annotations(mne.Annotations([5], [0], ["go"]))
    cleaned, ica = clean(raw)
    assert ica.quality_.mark_bad(cleaned).info["bads"] == ["C3"]
    notes = cleaned.annotations  # of which the real run has a fault of its own elsewhere
    notes = notes[[index for index, names in enumerate(notes.ch_names) if set(names) <= {"F7"}]]
    assert dict(
        zip(notes.description, notes.onset - cleaned.first_time, strict=True)
    ) == pytest.approx({"go": 5, "BAD_glitch": 20}, abs=0.5)


@pytest.mark.parametrize("gap", ["join", "boundary", "NaN", "bad span"])
def test_no_band_reaches_across(run, gap):
    raw, _, ica = run
    offsets = 2e-3 * np.random.default_rng(0).standard_normal((64, 1))
    first, second = raw.copy().crop(0, 30, include_tmax=False), raw.copy().crop(30, 60)
    second[:] = second.get_data() + offsets
    both = mne.concatenate_raws([first.copy(), second.copy()])
    if gap != "join":
        both = hardships.rebuilt(both.get_data(), raw.ch_names, 160)
    if gap == "boundary":
        both.set_annotations(mne.Annotations(30, 0, "boundary"))
    elif gap != "join":
        both[:, 4800:4807] = np.nan if gap == "NaN" else 1.0
        both.set_annotations(mne.Annotations(30, 7 / 160, "BAD") if gap == "bad span" else None)
        second.crop(7 / 160)
    cleaned = ica.apply(both).get_data()
    assert relative(cleaned[:, :4800], ica.apply(first)) < 1e-9
    assert relative(cleaned[:, -second.n_times :], ica.apply(second)) < 1e-9


def test_start_stop_and_blocks_give_the_whole_recordings_result(run, tmp_path):
    raw, expected, ica = run
    part = ica.apply(raw.copy(), start=3001, stop=7777).get_data()
    assert relative(part[:, 3001:7777], expected.get_data()[:, 3001:7777]) < 1e-10
    assert relative(part[:, 7777:], raw.get_data()[:, 7777:]) == 0
    raw.save(tmp_path / "x_raw.fif", fmt="double")
    lazy = ica.apply_lazily(mne.io.read_raw(tmp_path / "x_raw.fif"))
    assert relative(lazy.get_data(start=500, stop=523), expected.get_data()[:, 500:523]) < 1e-6


def test_the_average_of_the_cleaned_epochs_is_the_cleaned_average(run):
    raw, _, ica = run
    epochs = as_epochs(raw, 1.0).apply_baseline((0, 0.2))
    averaged = ica.apply(epochs.average(), on_baseline="ignore")
    assert relative(ica.apply(epochs, on_baseline="ignore").average(), averaged) < 1e-9


def test_the_bands_are_kept_in_hertz(run):
    raw, expected, ica = run
    faster = ica.apply(raw.copy().resample(400, npad=0)).resample(160, npad=0)
    assert real.error(faster.get_data()[:, 160:-160], expected.get_data()[:, 160:-160]) < 0.01


def test_a_fit_on_filtered_data_enlarges_no_drift_or_noise(run):
    ica = clean(run[0].copy().filter(1, 20))[1]
    (bands,) = ica.removal_
    gains = abs(bands.maps @ bands.weights) * (1 - np.eye(64))
    assert gains[0].max() <= 1 and gains[-1].max() < 0.5


def test_a_chosen_target_goes_by_bands_and_a_blind_component_whole(run):
    raw = real.filtered(run[0])
    ica = ThinICA(6, targets="eog").fit(raw)
    blind = min({*range(6)} - {*ica.labels_["eog"]})
    cleaned = ica.apply(raw.copy(), exclude=[*ica.labels_["blink"], blind])
    before, after = (ica.get_sources(one).get_data().std(axis=1) for one in (raw, cleaned))
    assert after[blind] < 1e-6 and after[ica.labels_["blink"][0]] < 0.4
    assert after[ica.labels_["saccade"][0]] > 0.8 * before[ica.labels_["saccade"][0]]
    only = ica.apply(raw.copy(), include=sorted({*range(6)} - {*ica.labels_["blink"]}))
    assert relative(only, ica.apply(raw.copy(), exclude=ica.labels_["blink"])) == 0
    assert (
        power(with_data(raw, only.get_data() - raw.get_data()), 35, 70).sum()
        < 1e-3 * power(raw, 35, 70).sum()
    )
