import mne
import numpy as np
import pytest

from mne_thinica import CleaningWarning, SubbandICA, ThinICA, clean
from mne_thinica.simulation import simulate_raw
from tests.helpers import as_epochs, likeness, relative, sources_of
from truth import hardships, measures
from truth import recordings as real
from truth.planting import brain_waves


def test_clean_equals_apply_and_leaves_its_input(cls, simulation):
    raw, before, estimator = simulation.raw, simulation.raw.get_data(), cls()
    cleaned, ica = clean(raw, ica=estimator)
    np.testing.assert_array_equal(raw.get_data(), before)
    assert (type(ica), estimator.current_fit, ica.exclude) == (
        cls,
        "unfitted",
        ica.labels_["blink"],
    )
    assert relative(cleaned, ica.apply(raw.copy())) == 0
    assert real.error(cleaned.get_data("eeg"), simulation.without().get_data("eeg")) < 0.2
    assert cleaned.info["highpass"] == 0


def test_with_nothing_to_find_the_data_come_back_unchanged(simulation):
    cleaned, ica = clean(raw := simulation.without())
    assert (ica.n_components_, ica.exclude, relative(cleaned, raw)) == (1, [], 0)
    assert not any(ica.labels_.values())


def test_the_heart_goes_only_with_a_lead_or_when_asked():
    raw = simulate_raw(duration=60, artifacts=["ecg"], leads=True).raw
    assert clean(raw)[1].exclude == [0]
    ica = clean(raw.pick("eeg"))[1]
    assert (ica.labels_["ecg"], ica.exclude) == ([0], [])
    assert clean(raw, "ecg")[1].exclude == clean(raw, ica=ThinICA(targets="ecg"))[1].exclude == [0]
    fitted = ThinICA(3).fit(raw.filter(1, None))
    assert clean(raw, ica=fitted)[1].exclude == []


def test_a_fitted_estimator_is_used_as_it_is(simulation, raw):
    fitted = ThinICA(3).fit(raw)
    ica = clean(simulation.raw, ica=fitted)[1]
    assert (ica.exclude, fitted.exclude) == ([0], [])
    np.testing.assert_array_equal(ica.filters_, fitted.filters_)
    fitted.exclude = [2]
    with pytest.warns(CleaningWarning, match="of the average blink is still there"):
        assert clean(simulation.raw, ica=fitted)[1].exclude == [2]
    with pytest.raises(TypeError, match="ThinICA or a SubbandICA"):
        clean(raw, ica=mne.preprocessing.ICA())


def test_fit_on_other_data(simulation, raw):
    runs = [simulation.raw.copy().crop(0, 30), simulation.raw.copy().crop(30)]
    runs[1].reorder_channels(runs[1].ch_names[::-1]).info["bads"] = ["Cz"]
    epochs = as_epochs(simulation.raw, preload=False)[:20]
    cleaned, ica = clean(epochs, fit_on=runs)
    assert (len(cleaned), epochs.preload, "Cz" in ica.ch_names) == (20, False, True)
    assert likeness(sources_of(ica, raw), sources_of(clean(simulation.raw)[1], raw)) > 0.99
    with pytest.raises(ValueError, match="one sampling rate"):
        clean(epochs, fit_on=[runs[0], runs[1].resample(100)])


def test_a_time_course_as_the_target(simulation):
    raw = simulation.raw.copy().set_annotations(mne.Annotations(20, 4, "BAD"))
    cleaned, ica = clean(raw, simulation.sources["blink"][0])
    assert ica.labels_ == {"reference": [0]}
    assert real.error(cleaned.get_data("eeg"), simulation.without().get_data("eeg")) < 0.2


@pytest.mark.usefixtures("data_folder")
@pytest.mark.parametrize("name", real.BLINKING + real.EYES_CLOSED)
def test_real_blinks_go_and_alpha_stays(name):
    cleaned, _ = clean(raw := real.read(name))
    assert name in real.EYES_CLOSED or abs(real.blink_left(raw, cleaned)) <= 0.1
    assert abs(real.alpha_change(raw, cleaned)) <= 0.05


@pytest.mark.usefixtures("data_folder")
@pytest.mark.parametrize("name", ["S001R04", "S002R01"])
@pytest.mark.parametrize("order", [2, 4])
def test_blinks_go_after_an_amplifiers_high_pass(name, order):
    design = {"order": order, "ftype": "butter"}
    raw = real.read(name).filter(1, None, method="iir", iir_params=design, phase="forward")
    cleaned, ica = clean(raw)
    assert ica.labels_["blink"]
    assert measures.blink_left(raw, cleaned, real.blink_peaks(raw)[1])[1] <= 0.2


@pytest.mark.parametrize("frequency", [1.5, 2, 3])
def test_bursts_of_delta_over_the_eyes_are_no_eye_movements(simulation, frequency):
    base = simulation.without().pick("eeg")
    cycles = frequency * (base.times % 7)
    course = 150e-6 * np.sin(2 * np.pi * cycles) * (cycles < 3)
    with pytest.warns(CleaningWarning, match="waves like blinks"):
        assert clean(real.plant(base, real.bump(base, "Fpz", 0.05), course))[1].exclude == []


@pytest.mark.usefixtures("data_folder")
@pytest.mark.filterwarnings("ignore::mne_thinica.CleaningWarning")
@pytest.mark.parametrize("name", real.CLINICAL)
def test_real_eeg_without_blinks_is_left_alone(name):
    raw = real.read(name).drop_channels("ECG ECG")
    cleaned, ica = clean(raw)
    assert ica.exclude == [] and np.array_equal(cleaned.get_data(), raw.get_data())
    # Subject00_1 has three waves of 50 µV at Fp1 and Fp2, which may be the eyes' and may be named.
    assert {one.code for one in ica.quality_.concerns} <= {"kept"}


@pytest.mark.usefixtures("data_folder")
@pytest.mark.filterwarnings("ignore:.*waves like blinks")
@pytest.mark.parametrize("kind", brain_waves(np.zeros(1)))
@pytest.mark.parametrize("name", ["S001R03", "S003R02"])
def test_planted_brain_waves_survive(name, kind):
    base = real.read(name)
    electrode, reach, course = brain_waves(base.times)[kind]
    pattern = real.bump(base, electrode, reach)
    cleaned, ica = clean(real.plant(base, pattern, course))
    kept = pattern @ (cleaned.get_data() - ica.apply(base).get_data()) @ course
    assert kept / (pattern @ pattern) / (course @ course) > (0.85 if ica.exclude else 0.999)


@pytest.mark.usefixtures("data_folder")
def test_a_blind_fit_holds_the_blink_of_extended_infomax():
    pytest.importorskip("picard")
    from truth.peers import infomax_blink

    raw = real.filtered(real.read("S003R01"))
    blink = infomax_blink(raw)
    for ica, least in ((ThinICA(10), 0.95), (ThinICA(5), 0.9), (SubbandICA(), 0.9)):
        assert likeness(sources_of(ica.fit(raw), raw), blink) >= least


@pytest.mark.usefixtures("data_folder")
@pytest.mark.parametrize("name", ["S001R03", "S003R03"])
def test_an_average_reference_costs_no_blink_map(name):
    raw = real.read(name)
    peaks, referred = real.blink_peaks(raw)[1], raw.copy().set_eeg_reference()
    cleaned, ica = clean(referred)
    assert ica.removal_[0].labels.count("blink") >= 2
    assert measures.blink_left(referred, cleaned, peaks)[1] < 0.06


@pytest.mark.usefixtures("data_folder")
def test_a_few_blinks_under_wrong_names_raise_a_concern():
    raw = real.read("S014R04")
    raw[:] = raw.get_data()[np.random.default_rng(0).permutation(64)]
    with pytest.warns(CleaningWarning, match="names and positions"):
        assert clean(raw)[1].exclude == []


@pytest.mark.usefixtures("data_folder")
def test_without_names_the_forehead_is_not_taken_for_the_back_of_the_head():
    raw, peaks = hardships.hard_copy(real.read("S004R04"), np.random.default_rng(0))
    cleaned, _ = clean(copy := hardships.unnamed(raw))
    assert measures.blink_left(copy, cleaned, peaks, np.r_[1, 1, np.zeros(17)])[1] < 0.15
