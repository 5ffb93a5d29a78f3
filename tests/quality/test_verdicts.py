"""Which electrodes the screening names, and what a repair of channels then changes."""

import mne
import numpy as np
import pytest

from mne_thinica import clean
from mne_thinica.adapters.recordings import Recording
from mne_thinica.artifacts.fields import potentials
from mne_thinica.core.data.linalg import unit_rows
from mne_thinica.quality.screening import bad_channels, screen
from mne_thinica.simulation import plant_artifacts, simulate_raw
from tests.helpers import as_epochs, band_error

pytestmark = pytest.mark.filterwarnings("ignore::mne_thinica.CleaningWarning")
TEN_TWENTY = "Fp1 Fp2 F7 F3 Fz F4 F8 T7 C3 Cz C4 T8 P7 P3 Pz P4 P8 O1 O2"
UNLIKE = "unrelated to its neighbours"


def noise(shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape)


def slow_noise(course):
    slow = mne.filter.filter_data(noise(len(course)), 160, 1, 30)
    return slow * course.std() / slow.std()


FAULTS = {
    "noisy": lambda course: course + 1.4 * slow_noise(course),
    "clipped": lambda course: np.clip(course, *np.quantile(course, (0.15, 0.85))),
    UNLIKE: lambda course: np.roll(course, len(course) // 2),
    "nearly dead": lambda course: course / 10,
}


@pytest.fixture(
    scope="module", params=["simulated", pytest.param("real", marks=pytest.mark.recordings)]
)
def run(request):
    """A minute of 64 sound channels with blinks. Never change it."""
    if request.param == "simulated":
        return simulate_raw(duration=60, sfreq=160, artifacts=["blink", "saccade"]).raw
    path = next(request.getfixturevalue("data_folder").rglob("S002R01.edf"))
    raw = mne.io.read_raw(path, preload=True).crop(0, 59).set_annotations(None)
    mne.datasets.eegbci.standardize(raw)
    return raw.set_montage("easycap-M1", on_missing="ignore")


@pytest.fixture(scope="module")
def brain():
    return simulate_raw(duration=60, sfreq=160, artifacts=[]).raw


def screened(inst):
    return screen(Recording.open(inst, np.arange(len(inst.ch_names))))


def named(inst):
    return bad_channels([screened(inst)])


def spoilt(raw, names, function):
    return raw.copy().apply_function(function, picks=names)


def changed(raw, repair="channels"):
    return clean(raw, repair=repair)[0].get_data() != clean(raw)[0].get_data()


@pytest.mark.parametrize("form", ["whole", "10-20", "numbered", "cropped", "epochs", "Cz"])
@pytest.mark.parametrize("reason", FAULTS)
def test_each_fault_is_named_with_its_reason(run, reason, form):
    raw = run.copy().set_eeg_reference(["Cz"]) if form == "Cz" else run
    raw = spoilt(raw, "P7", FAULTS[reason])
    if form == "10-20":
        raw.pick(TEN_TWENTY.split())
    elif form == "numbered":
        raw.set_montage(None).rename_channels(lambda name: name if name == "P7" else f"x{name}x")
    inst = as_epochs(raw) if form == "epochs" else raw.crop(1.3 * (form == "cropped"))
    assert named(inst) == {"P7": reason}


@pytest.mark.parametrize("reason", ["noisy", UNLIKE, "nearly dead"])
def test_an_average_reference_hides_no_fault(run, reason):
    assert list(named(spoilt(run, "Pz", FAULTS[reason]).set_eeg_reference())) == ["Pz"]


def test_swapped_cables_are_named(run):
    swapped = run.copy()
    swapped[["F3", "P4"]] = run.get_data(["P4", "F3"])
    assert named(swapped) == {"F3": UNLIKE, "P4": UNLIKE}


@pytest.mark.parametrize("reason", FAULTS)
def test_meg_sensors_are_named_too(reason):
    raw = simulate_raw("meg", duration=20, sfreq=160, artifacts=["blink", "ecg"]).raw.pick("meg")
    names = ["MEG 0722", "MEG 2041"] if "MEG 0722" in raw.ch_names else ["MEG0722", "MEG2041"]
    assert named(spoilt(raw, names, FAULTS[reason])).keys() == set(names)


@pytest.mark.parametrize("size", [0, 3e-7, 2e-3])
@pytest.mark.parametrize("reference", [[], "average"])
def test_the_sound_channels_are_cleaned_when_most_inputs_are_empty(run, size, reference):
    raw = run.copy()
    empty = [name for name in raw.ch_names if name not in TEN_TWENTY.split()]
    raw[empty] = size * noise((len(empty), raw.n_times))
    cleaned, ica = clean(raw.set_eeg_reference(reference), "blink")
    # After an average reference an input at zero shows the old reference, so one of them may stay.
    named = ica.quality_.bad_channels.keys()
    assert named <= set(empty) and len(named) >= len(empty) - bool(reference)
    # An average reference adds the empty inputs' noise to all, so the 19 get a reference anew.
    sound = run.copy().pick(TEN_TWENTY.split())
    alone = clean(sound, "blink")[0]
    assert band_error(cleaned.pick(sound.ch_names), alone) < 0.3 * band_error(sound, alone)


@pytest.mark.parametrize("seconds", [2, 60])
def test_a_channels_own_muscle_is_no_fault(run, seconds):
    muscle = 6e-5 * mne.filter.filter_data(noise(run.n_times), 160, 20, 70)
    found = screened(spoilt(run, "T8", lambda x: x + muscle * (abs(run.times - 30) < seconds)))
    assert not found.bad and not found.windows.faults[:, run.ch_names.index("T8")].any()


@pytest.mark.parametrize("seed", range(3))
def test_spikes_under_one_electrode_stay_because_its_neighbours_see_them(run, seed):
    raw = run.copy().pick(TEN_TWENTY.split())
    places = np.array([channel["loc"][:3] for channel in raw.info["chs"]])
    sites, row = unit_rows(places - [0, 0.012, 0.04]), raw.ch_names.index("C3")
    pattern = potentials(sites, np.r_[0.75 * sites[row], sites[row], 0][np.newaxis])[0]
    delays = raw.times - np.c_[np.arange(3, 56, 5) + np.random.default_rng(seed).random(11)]
    spikes = np.exp(-((delays / 0.017) ** 2)) + 0.6 * np.exp(-(((delays - 0.18) / 0.1) ** 2))
    planted, alone = raw.copy(), spoilt(raw, "C3", lambda x: x - 2e-4 * spikes.sum(axis=0))
    planted[:] = raw.get_data() - 2e-4 * np.outer(pattern / pattern[row], spikes.sum(axis=0))
    is_spike = spikes.sum(axis=0) > 0.9
    assert not changed(planted)[row, is_spike].any()
    assert changed(alone)[row, is_spike].mean() > 0.7


@pytest.mark.parametrize("decay", [0.1, 1.5, np.inf])
def test_one_pop_in_a_long_recording_costs_only_its_seconds(decay):
    raw = simulate_raw(n_channels=19, duration=1200, sfreq=100, artifacts=[]).raw
    pop = 1e-3 * (raw.times > 700.2) * np.exp(-abs(raw.times - 700.2) / decay)
    repaired, ica = clean(spoilt(raw, "C3", lambda x: x + pop), repair="channels")
    (note,) = ica.quality_.repairs
    assert not ica.quality_.bad_channels and note["ch_names"] == ("C3",)
    assert 698 < note["onset"] < 700.2 and note["duration"] < min(10, 6 * decay + 1)
    error = mne.filter.filter_data(repaired.get_data() - raw.get_data(), 100, 1, None)
    assert abs(error).max() < 4e-5


@pytest.mark.parametrize("reason", ["noisy", "flat"])
def test_a_channel_that_is_faulty_for_a_while_is_named_and_keeps_the_rest(brain, reason):
    is_faulty, row = abs(brain.times - 30.1) < 10, brain.ch_names.index("P3")
    fault = (reason == "noisy") * (brain.get_data(row)[0] + 3 * slow_noise(brain.get_data(row)[0]))
    raw = spoilt(brain, "P3", lambda course: np.where(is_faulty, fault, course))
    repaired, ica = clean(raw, repair="channels")
    assert ica.quality_.bad_channels["P3"].startswith(f"{reason} 3")
    is_changed = repaired.get_data() != raw.get_data()
    assert is_changed[row, is_faulty].mean() > 0.98 and is_changed.sum() < 1.1 * is_faulty.sum()
    assert np.corrcoef(*(x.get_data(row)[0, is_faulty] for x in (repaired, brain)))[0, 1] > 0.9


def test_small_pops_are_found_among_blinks_and_clenches(brain):
    planted = plant_artifacts(brain, {"pop": 0.25, "clench": 1, "blink": 1})
    found = clean(planted.raw, repair="channels")[1].quality_.repairs
    pops = planted.faults[planted.faults.description == "pop"]
    assert list(found.ch_names) == list(pops.ch_names)
    np.testing.assert_allclose(found.onset, pops.onset, atol=0.4)
