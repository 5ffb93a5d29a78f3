"""Recordings from other labs whose eyes must go, and others in which nothing must."""

import mne
import numpy as np
import pytest

from mne_thinica import clean
from mne_thinica.simulation import simulate_raw
from truth import hardships, measures, people, planting, sources
from truth import recordings as real
from truth.hardships import end_to_end
from truth.setups import Setup

pytestmark = pytest.mark.filterwarnings("ignore::mne_thinica.CleaningWarning")


@pytest.fixture(scope="module", params=["S001R03", "S006R03", "S008R03"])
def run(request, data_folder):
    return people.load(request.param)


def left(inst, blinks, quiet=None):
    """Return the share of the average blink that a cleaning leaves, over all channels."""
    quiet = inst if quiet is None else quiet
    after = clean(inst)[1].apply(quiet.copy())
    return measures.left_everywhere(end_to_end(quiet), end_to_end(after), blinks)[1]


def rms(raw, channels, band=(1, 8)):
    return real.band(raw.get_data(channels), raw.info["sfreq"], *band).std()


@pytest.mark.parametrize(
    ("setup", "most"),
    [
        (Setup(filter="causal, order 8"), 0.2),
        (Setup(cap="under the eyes", names="numbers with positions"), 0.2),
        (Setup(reference="Laplacian"), 0.3),
        (Setup(reference="Fpz"), 0.2),
        (Setup(cap="10-20", reference="bipolar", names="numbers with positions"), 0.25),
        (Setup(cap="headset", names="numbers alone", form="epochs of 1 s"), 0.25),
    ],
    ids=lambda one: " ".join(map(str, vars(one).values())) if isinstance(one, Setup) else "",
)
def test_blinks_go_in_any_setup(run, setup, most):
    assert left(setup.record(run.raw), run.blinks) < most


@pytest.mark.parametrize("name", ["S003R03", "S006R03", "S008R03", "S015R03"])
def test_blinks_go_from_a_motor_cap(data_folder, name):
    run = people.load(name)
    assert left(Setup(cap="motor").record(run.raw), run.blinks) < 0.25


def test_unsure_blinks_that_cost_more_than_they_gain_are_kept_with_a_concern(data_folder):
    ica = clean(Setup(cap="motor").record(people.load("S001R03").raw))[1]
    assert [(one.code, one.label) for one in ica.quality_.concerns] == [("kept", "blink")]


@pytest.mark.parametrize("reference", ["Fpz", "REST", "unreferenced"])
def test_an_unusual_reference_costs_neither_blinks_nor_alpha(run, reference):
    raw = run.raw.copy()
    if reference == "REST":
        sphere = mne.make_sphere_model(
            "auto", "auto", raw.set_montage("easycap-M1", on_missing="ignore").info
        )
        raw.pick([one["ch_name"] for one in raw.info["chs"] if np.isfinite(one["loc"][0])])
        space = mne.setup_volume_source_space(sphere=sphere, pos=30.0)
        raw.set_eeg_reference(
            "REST", forward=mne.make_forward_solution(raw.info, None, space, sphere)
        )
    elif reference == "Fpz":
        raw.set_eeg_reference(["Fpz"])
    else:
        raw[:] = raw.get_data() + 1e-3 * np.sin(2 * np.pi * 50 * raw.times)
    cleaned = clean(raw)[0]
    assert measures.left_everywhere(raw, cleaned, run.blinks)[1] < 0.2
    # Under an average reference a blink's own alpha reaches the back, so the blinks do not count.
    is_quiet = abs(np.arange(raw.n_times)[:, np.newaxis] - run.blinks).min(axis=1) > 80
    data = (
        one.copy().set_eeg_reference().get_data(["O1", "O2", "P3", "P4"]) for one in (raw, cleaned)
    )
    before, after = (real.band(one, 160, 8, 13)[:, is_quiet].var() for one in data)
    assert after == pytest.approx(before, rel=0.1)


@pytest.mark.parametrize(("name", "start"), [("rest11_open", 0), ("rest10_open", 60)])
def test_dense_and_ringing_blinks_go(data_folder, name, start):
    cleaned, ica = clean(raw := real.read(name).crop(start))
    before, after = (
        np.quantile(
            abs(
                real.band(
                    measures.weights(one, fp1=1, fp2=1, f3=-1, f4=-1) @ one.get_data(), 256, 1, 8
                )
            ),
            0.9,
        )
        for one in (raw, cleaned)
    )
    assert ica.labels_["blink"] and after < 0.3 * before


def test_a_headsets_blinks_go(data_folder):
    data = np.loadtxt(
        data_folder / "headsets" / "openbci.txt", delimiter=",", skiprows=5, usecols=range(1, 9)
    )
    raw = hardships.rebuilt(1e-6 * data.T, ["Fp1", "Fp2", "C3", "C4", "P7", "P8", "O1", "O2"], 250)
    peaks = measures.forehead_blinks(raw)
    peaks = peaks[peaks < 84 * 250]  # the waves after that are largest at C3 and C4
    assert measures.blink_left(raw, clean(raw)[0], peaks)[1] < 0.2


def test_blinks_at_the_ends_of_epochs_go(data_folder):
    epochs = mne.read_epochs(data_folder / "other_labs" / "pictures4-epo.fif")
    before, after = (
        one.get_data(["Fp1", "Fp2"]).mean(axis=1) for one in (epochs, clean(epochs)[0])
    )
    before, after = (one - np.median(one, axis=1, keepdims=True) for one in (before, after))
    assert (before > 6e-5).sum() > 50 and abs(after[before > 6e-5]).mean() < 0.2 * before[
        before > 6e-5
    ].mean()


@pytest.mark.parametrize("spelling", ["{name}_{tag}", "{tag}-{name}", "P{tag}_{name}"])
def test_both_of_two_people_lose_their_blinks(spelling):
    pair = [
        simulate_raw(n_channels=21, duration=60, sfreq=128, artifacts=["blink"], rng=seed)
        for seed in (1, 2)
    ]
    names = [spelling.format(name=name, tag=tag) for tag in (1, 2) for name in pair[0].raw.ch_names]
    cleaned, ica = clean(
        hardships.rebuilt(np.vstack([one.raw.get_data() for one in pair]), names, 128)
    )
    for own, one in zip(np.split(cleaned.get_data(), 2), pair, strict=True):
        assert real.centred_error(own, one.without()) < 0.4
    assert all("eye_odds" in ica.findings_[index].features for index in ica.labels_["blink"])


def test_blinks_go_while_walking(run):
    steps = sources.walking(run.raw, np.random.default_rng(0))[0]
    walking = Setup().record(run.raw, run.raw.get_data() + 1e-4 * steps / abs(steps).max())
    assert left(walking, run.blinks, run.raw) < 0.2


@pytest.mark.parametrize(
    "name", ["simulated", pytest.param("S042R02", marks=pytest.mark.recordings)]
)
def test_reading_goes(request, name):
    truth = simulate_raw(duration=60, sfreq=160, artifacts=["saccade"])
    base, pattern = truth.without(), truth.patterns["saccade"][:, 0]
    if name != "simulated":
        request.getfixturevalue("data_folder")
        base, pattern = planting.turned(people.load(name).raw, 180), sources.eye_maps("S008R03")[1]
    pattern = pattern / abs(measures.weights(base, f7=1, f8=-1) @ pattern)
    degrees = 2 * (base.times // 0.25 % 10)
    course = 8e-6 * np.convolve(degrees - degrees.mean(), np.full(5, 0.2), "same")
    assert abs(measures.kept(base, pattern, course)) < 0.2


def test_a_second_cleaning_changes_little(run):
    once = clean(run.raw)[0]
    change = hardships.rebuilt(clean(once)[0].get_data() - once.get_data(), once.ch_names, 160)
    assert max(rms(change, one, (1, 30)) / rms(once, one, (1, 30)) for one in ("F7", "F8")) < 0.2


@pytest.mark.parametrize("name", ["S042R03", "S006R04", "S042R02", "rest13_closed", "rest03_open"])
@pytest.mark.parametrize("electrode", ["F7", "FT8"])
def test_spikes_at_the_temple_are_no_saccades(data_folder, name, electrode):
    base = planting.scalp(name, 19)
    assert measures.kept(base, *planting.spikes(base, electrode, np.random.default_rng(0))) > 0.65


def test_depth_electrodes_that_are_typed_as_eeg_keep_their_waves():
    rng, times = np.random.default_rng(0), np.arange(60 * 256) / 256
    names = [f"{shaft}{contact}" for shaft in ("LA", "RHH") for contact in range(1, 9)]
    waves = sources.bell(times[:, np.newaxis], np.array([4, 11, 23, 29, 44, 52]), 0.05).sum(axis=1)
    data = 1e-4 * real.band(rng.standard_normal((16, len(times))), 256, 1, 20)
    data += 6e-4 * np.outer(np.r_[0.9, 1, 0.5, 0.2, np.zeros(12)], waves)
    assert clean(hardships.rebuilt(data, names, 256))[1].exclude == []
    assert clean(hardships.unnamed(hardships.rebuilt(data, names, 256)))[1].exclude != []


def test_nothing_goes_from_occipital_electrodes(data_folder):
    raw = mne.io.read_raw(data_folder / "other_labs" / "flicker_raw.fif", preload=True)
    onsets = np.cumsum(np.random.default_rng(0).uniform(2, 9, 30))
    course = 15 * rms(raw, "PO7") * sources.bell(raw.times[:, np.newaxis], onsets, 0.05).sum(axis=1)
    for one in (raw, real.plant(raw, real.bump(raw, "PO7", 0.04), course)):
        assert clean(one)[1].exclude == []
