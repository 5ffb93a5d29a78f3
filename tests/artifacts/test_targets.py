import mne
import numpy as np
import pytest

from mne_thinica import ThinICA
from mne_thinica.simulation import simulate_raw
from tests.helpers import as_epochs, likeness, sources_of

NAMES = ["blink", "saccade", "ecg", "line", "muscle"]


def truth_of(simulation, name):
    return mne.filter.filter_data(simulation.sources[name], simulation.raw.info["sfreq"], 1, None)


@pytest.fixture(scope="module", params=["eeg", "meg"])
def full(request):
    return simulate_raw(request.param, duration=70, rng=5)


@pytest.mark.parametrize("in_epochs", [False, True])
def test_each_artifact_is_found_by_name_without_leads(full, in_epochs):
    raw = full.raw.copy().filter(1, None)
    ica = ThinICA(targets=NAMES).fit(as_epochs(raw, 3.5) if in_epochs else raw)
    assert ica.exclude == []
    assert [row.component for row in ica.findings_] == list(range(ica.n_components_))
    for name in NAMES:
        truth, sources = truth_of(full, name), sources_of(ica, raw)[ica.labels_[name]]
        assert len(sources) == len(truth), name
        fitted = np.linalg.lstsq(sources.T, truth.T)[0].T @ sources
        assert likeness(fitted, truth) > 0.8, name


def test_an_artifact_that_is_not_there_is_not_invented(full):
    raw = full.without().filter(1, None)
    ica = ThinICA(targets=["eog", "ecg", "line", "muscle"]).fit(raw)
    assert (ica.n_components_, ica.findings_) == (1, ())
    assert ica.labels_ == {name: [] for name in [*NAMES, "eog"]}
    blind = ThinICA(12).fit(raw)
    assert [row.label for row in blind.find_artifacts(raw)] == [""] * 12
    assert blind.exclude == []


@pytest.mark.parametrize("seed", range(4))
def test_a_lead_alone_does_not_make_a_heart_in_a_short_recording(seed):
    truth = simulate_raw(duration=15, artifacts=["ecg"], leads=True, rng=seed)
    raw = truth.without()
    raw["ECG"] = truth.raw.get_data("ECG")
    assert ThinICA(targets="ecg").fit(raw.filter(1, None)).labels_ == {"ecg": []}
    assert ThinICA(targets="ecg").fit(truth.raw.filter(1, None)).labels_ == {"ecg": [0]}


def test_detectors_label_blind_components(full):
    raw = full.raw.copy().filter(1, None)
    ica = ThinICA(10).fit(raw)
    table = ica.find_artifacts(raw)
    for name in ("blink", "ecg", "muscle"):
        assert likeness(sources_of(ica, raw)[ica.labels_[name]], truth_of(full, name)) > 0.8
    assert len(ica.labels_["line"]) == 2
    # Without a lead, a pulse in EEG is only reported.
    assert (ica.labels_["ecg"][0] in ica.exclude) == ("meg" in raw)
    assert len(str(table).splitlines()) == 11
    assert all(row.reason and 0 <= row.score <= 1 for row in table)


def test_the_rest_is_extracted_blindly(cls, raw):
    ica = cls(4, targets="eog").fit(raw)
    assert (ica.n_components_, ica.labels_) == (4, {"eog": [0], "blink": [0], "saccade": []})
    np.testing.assert_allclose(np.corrcoef(sources_of(ica, raw))[0], [1, 0, 0, 0], atol=0.1)
    np.testing.assert_allclose(ica.filters_ @ ica.patterns_, np.eye(4), atol=1e-10)
    assert cls(32, targets="eog").fit(raw).n_components_ == 32


def test_too_few_components_for_the_targets():
    raw = simulate_raw(n_channels=32, duration=40, artifacts=["blink", "line"]).raw.filter(1, None)
    with pytest.warns(RuntimeWarning, match="need 3 components"):
        ica = ThinICA(2, targets=["line", "blink"]).fit(raw)
    assert sorted(map(len, ica.labels_.values())) == [1, 1]


def test_a_channel_a_course_or_a_map(cls, simulation, raw):
    blink = truth_of(simulation, "blink")
    elsewhere = simulate_raw(n_channels=32, duration=40, artifacts=["blink"], rng=1).raw.filter(
        1, None
    )
    other_map = ThinICA(targets="blink").fit(elsewhere).patterns_[:, 0]
    raw.set_annotations(mne.Annotations(10, 3, "BAD"))
    for target, label in [
        ("VEOG", "VEOG"),
        ("Fp1", "Fp1"),
        (blink[0], "reference"),
        ({"x": other_map}, "x"),
    ]:
        ica = cls(targets=target).fit(raw)
        assert ica.labels_ == {label: [0]}
        assert likeness(sources_of(ica, raw), blink) > 0.97
    rng = np.random.default_rng(0)
    unrelated = [
        np.cumsum(rng.standard_normal(raw.n_times)),
        rng.standard_normal(32),
        "ECG",
        "HEOG",
    ]
    assert not any(cls(targets=unrelated).fit(raw).labels_.values())


@pytest.mark.parametrize(
    ("targets", "message"),
    [("blinks", "neither one of"), (np.ones(7), "32 fitted channels"), ([np.nan] * 32, "finite")],
)
def test_bad_targets(raw, targets, message):
    with pytest.raises(ValueError, match=message):
        ThinICA(targets=targets).fit(raw)


def test_both_usual_line_frequencies_are_sought_beside_the_headers():
    raw = simulate_raw(n_channels=32, duration=20, artifacts=["line"]).raw.filter(1, None)
    for line in (None, 50, 60):
        raw.info["line_freq"] = line
        assert len(ThinICA(targets="line").fit(raw).labels_["line"]) == 2
    railway = mne.io.RawArray(raw.get_data(), mne.create_info(32, 250 / 3, "eeg")).filter(1, None)
    for line, count in ((None, 0), (50 / 3, 2)):
        railway.info["line_freq"] = line
        assert len(ThinICA(targets="line").fit(railway).labels_["line"]) == count
