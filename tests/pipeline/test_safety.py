"""What the default cleaning must keep: discharges, K-complexes and rhythms."""

import mne
import numpy as np
import pytest

from mne_thinica import ThinICA, clean
from mne_thinica.simulation import simulate_raw
from tests.helpers import relative
from truth import hardships, measures
from truth import recordings as real

pytestmark = pytest.mark.filterwarnings("ignore::mne_thinica.CleaningWarning")
MONTAGES = ["stored", "average", "bipolar"]


@pytest.fixture(scope="module")
def rest():
    return simulate_raw(n_channels=21, duration=80, sfreq=128, artifacts=[]).raw


def with_channels(raw, **courses):
    added = hardships.rebuilt(np.vstack(list(courses.values())), courses, raw.info["sfreq"])
    return raw.copy().add_channels([added], force_update_info=True)


@pytest.mark.parametrize(("centre", "has_leads"), [("AFz", False), ("Fz", True)])
def test_k_complexes_stay(rest, centre, has_leads):
    pattern, course = hardships.k_complexes(rest, np.random.default_rng(0), centre, 0.07)
    raw = real.plant(rest, pattern, course)
    if has_leads:
        noise = 3e-6 * np.random.default_rng(1).standard_normal((2, raw.n_times))
        raw = with_channels(raw, LOC=0.4 * course + noise[0], ROC=0.4 * course + noise[1])
    assert clean(raw)[1].exclude == []
    ica = ThinICA(3).fit(raw.filter(1, None), picks=rest.ch_names)
    ica.find_artifacts(raw)
    assert ica.exclude == []


def test_a_wave_that_travels_back_from_the_forehead_stays(rest):
    onsets = np.cumsum(np.random.default_rng(0).uniform(1, 3, 40))[:, np.newaxis]
    raw = rest
    for electrode, delay in (("Fpz", 0), ("Cz", 0.09)):
        course = np.exp(-0.5 * ((rest.times - onsets - delay) / 0.04) ** 2).sum(axis=0)
        raw = real.plant(raw, real.bump(rest, electrode, 0.05), 200e-6 * course)
    assert clean(raw)[1].exclude == []


@pytest.mark.parametrize("content", ["crosstalk", "reference", "mains", "flat"])
@pytest.mark.parametrize(
    "name",
    ["simulated", *(pytest.param(n, marks=pytest.mark.recordings) for n in ("S001R02", "S042R02"))],
)
def test_a_lead_without_a_heartbeat_is_refused(request, rest, name, content):
    raw = (
        rest if name == "simulated" else request.getfixturevalue("data_folder") and real.read(name)
    )
    data = raw.get_data()
    lead = {
        "crosstalk": 0.3 * measures.weights(raw, o2=1) @ data,
        "reference": -data.mean(axis=0),
        "mains": 1e-3 * np.sin(2 * np.pi * 50 * raw.times),
        "flat": 0 * raw.times,
    }[content]
    cleaned, ica = clean(with_channels(raw, ECG=lead))
    assert "ECG" in ica.quality_.bad_channels
    assert relative(cleaned.get_data("eeg"), clean(raw)[0]) < 1e-6


def test_an_irregular_heart_is_a_heart(rest):
    onsets = np.cumsum(np.random.default_rng(0).uniform(0.45, 1.3, 120))[:, np.newaxis]
    course = np.exp(-0.5 * ((rest.times - onsets) / 0.012) ** 2).sum(axis=0)
    raw = real.plant(rest, real.bump(rest, "T7", 0.1) - real.bump(rest, "T8", 0.1), 50e-6 * course)
    noise = 2e-5 * np.random.default_rng(1).standard_normal(rest.n_times)
    ica = clean(with_channels(raw, ECG=1e-3 * course + noise))[1]
    assert ica.exclude == ica.labels_["ecg"] != [] and ica.quality_.left["ecg"] < 0.2


def test_a_faint_heart_is_not_worth_the_alpha_rhythm(rest):
    lead = simulate_raw(n_channels=4, duration=80, sfreq=128, artifacts=["ecg"]).sources["ecg"][0]
    values, vectors = np.linalg.eigh(np.cov(real.band(rest.get_data(), 128, 8, 13)))
    raw = real.plant(rest, vectors[:, -1], 3 * values[-1] ** 0.5 * lead)
    cleaned, ica = clean(with_channels(raw, ECG=1e-3 * lead))
    assert ica.quality_.n_events["ecg"] > 60
    assert abs(measures.alpha_change(raw, cleaned)) < 0.1


def test_glances_go(rest):
    truth = simulate_raw(n_channels=32, duration=80, sfreq=128, artifacts=["saccade"])
    cleaned, ica = clean(truth.raw)
    assert ica.labels_["saccade"] == ica.exclude and ica.quality_.concerns == ()
    steps = np.diff(truth.sources["saccade"][0], prepend=0)
    samples = np.flatnonzero(abs(steps) > 0.1)[::3]
    assert measures.step_left(truth.raw, cleaned, samples, np.sign(steps[samples])) < 0.1


def test_vertical_glances_go():
    truth = simulate_raw(n_channels=32, duration=80, sfreq=128, artifacts=["blink", "saccade"])
    raw = real.plant(
        base := truth.without(), truth.patterns["blink"][:, 0], 0.4 * truth.sources["saccade"][0]
    )
    cleaned, ica = clean(raw)
    assert ica.labels_["eog"] == ica.exclude != []
    assert real.error(*(real.filtered(one).get_data("Fp1") for one in (cleaned, base))) < 0.5


@pytest.mark.usefixtures("data_folder")
@pytest.mark.parametrize("montage", MONTAGES)
@pytest.mark.parametrize("name", ["GPD1", "GPD2", "GRDA1", "SZ1", "SZ3", "Other1"])
def test_discharges_and_seizures_stay(name, montage):
    cleaned, ica = clean(raw := hardships.derived(real.read(name), montage))
    ratios = measures.rms_ratios(raw, cleaned)
    assert ratios.max() < 1.15 and ratios[0] > 0.9
    assert name != "Other1" or "EKG" in ica.quality_.bad_channels


@pytest.mark.usefixtures("data_folder")
@pytest.mark.parametrize("name", real.CLINICAL)
def test_a_real_heart_costs_little_alpha(name):
    cleaned, _ = clean(raw := real.read(name))
    assert abs(measures.alpha_change(raw, cleaned)) < 0.05


def test_the_same_call_on_its_own_result_changes_nothing():
    raw = simulate_raw(duration=60, artifacts=["ecg"]).raw
    first, ica = clean(raw)
    again, second = clean(raw, ica=ica)
    assert ica.labels_["ecg"] and second.exclude == [] and relative(again, first) == 0


def test_a_target_beside_a_fitted_choice_is_honoured_or_refused():
    raw = simulate_raw(n_channels=32, duration=40, artifacts=["blink", "line"]).raw
    blind = ThinICA(6).fit(raw.copy().filter(1, None))
    blind.find_artifacts(raw, "blink")
    ica = clean(raw, "line", ica=blind)[1]
    assert ica.exclude == sorted(blind.exclude + ica.labels_["line"]) and len(ica.exclude) == 3
    for target, message in (("line", "none of its components"), ("blinks", "not for the targets")):
        with pytest.raises(ValueError, match=message):
            clean(raw, target, ica=clean(raw)[1])


def test_a_users_detector_takes_part(simulation):
    def electrode(ica, inst):
        power = ica.patterns_**2
        return power.max(axis=0) / power.sum(axis=0) > 0.7

    spikes = 3e-5 * np.random.default_rng(0).laplace(size=simulation.raw.n_times)
    raw = simulation.raw.copy().apply_function(lambda course: course + spikes, picks="C3")
    cleaned, ica = clean(raw, ["eog", electrode])
    assert ica.exclude == sorted(ica.labels_["blink"] + ica.labels_["electrode"])
    assert real.error(cleaned.get_data("C3"), simulation.without().get_data("C3")) < 0.7


def test_iclabel_as_a_target():
    pytest.importorskip("mne_icalabel")
    raw = simulate_raw(duration=40, artifacts=["blink"]).raw
    ica = clean(raw, "iclabel")[1]
    (finding,) = [row for row in ica.findings_ if row.component in ica.exclude]
    assert finding.label == "eog" and finding.features["probability"] >= 0.8
    strict = (1 + finding.features["probability"]) / 2
    assert clean(raw, "iclabel", iclabel_threshold=strict)[1].exclude == []
    for targets, threshold in (("iclabel", 1.5), ("eog", 0.5)):
        with pytest.raises(ValueError, match="iclabel_threshold"):
            clean(raw, targets, iclabel_threshold=threshold)


def test_many_bad_spans(simulation):
    onsets = np.linspace(1, 58, 100) + np.random.default_rng(0).uniform(0, 0.2, 100)
    raw = simulation.raw.copy().set_annotations(mne.Annotations(onsets, 0.02, "BAD"))
    assert real.error(clean(raw)[0].get_data("eeg"), simulation.without().get_data("eeg")) < 0.35
