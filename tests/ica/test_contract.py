"""What an MNE user may expect of both estimators."""

import pickle

import mne
import numpy as np
import pytest
from mne.preprocessing import ICA, corrmap, create_eog_epochs
from scipy.stats import skew

from mne_thinica import Cumulants
from mne_thinica.simulation import simulate_raw
from tests.helpers import as_epochs, likeness, mixed_raw, relative, sources_of


@pytest.fixture(params=["raw", "epochs"])
def inst(request):
    raw = mixed_raw()[0]
    return raw if request.param == "raw" else as_epochs(raw)


@pytest.mark.parametrize("count", [1, 3, None])
def test_fit_gives_a_consistent_mne_ica(cls, inst, count):
    before = inst.get_data()
    ica = cls(count).fit(inst)
    np.testing.assert_array_equal(inst.get_data(), before)
    assert isinstance(ica, ICA)
    assert (ica.n_components_, ica.rank_, ica.n_samples_) == (count or 12, 12, 6000)
    assert (ica.exclude, ica.labels_, ica.converged_) == ([], {}, True)
    assert ica.method in repr(ica)
    assert ica.method in ica._repr_html_()
    sources, data = sources_of(ica, inst), before if before.ndim == 2 else np.hstack(before)
    np.testing.assert_allclose(
        sources, ica.filters_ @ (data - data.mean(1, keepdims=True)), atol=1e-9
    )
    np.testing.assert_allclose(sources.std(axis=1), 1)
    np.testing.assert_allclose(ica.filters_ @ ica.patterns_, np.eye(len(sources)), atol=1e-10)
    assert likeness(ica.get_components().T, ica.patterns_.T) > 1 - 1e-10
    assert (np.diff(np.linalg.norm(ica.patterns_, axis=0)) <= 0).all()
    assert likeness(sources, mixed_raw()[1][: min(len(sources), 3)]) > 0.98


@pytest.mark.parametrize(
    "options",
    [
        {"exclude": [0, 2]},
        {"include": [1]},
        {"exclude": [1], "n_pca_components": 7},
        {"n_pca_components": 0.9},
    ],
)
def test_apply_equals_that_of_mne_and_of_the_square_form(cls, inst, options):
    ica = cls(3).fit(inst)
    evoked = [inst.average()] if isinstance(inst, mne.BaseEpochs) else []
    for one in [inst, *evoked]:
        cleaned = ica.apply(one.copy(), **options)
        assert relative(cleaned, one) > 0.01
        assert relative(cleaned, ICA.apply(ica, one.copy(), **options)) < 1e-10
    square = ica.to_square()
    assert (type(square), square.pre_whitener_.shape) == (ICA, (12, 1))
    assert (
        relative(square.apply(inst.copy(), exclude=[1]), ica.apply(inst.copy(), exclude=[1]))
        < 1e-10
    )
    assert relative(sources_of(square, inst)[:3], sources_of(ica, inst)) < 1e-9


def test_apply_keeps_to_start_and_stop_and_refuses_wrong_indices(cls):
    raw = mixed_raw()[0]
    ica = cls(3).fit(raw)
    change = ica.apply(raw.copy(), exclude=[0], start=100, stop=5.0).get_data() - raw.get_data()
    assert np.flatnonzero(change.any(axis=0))[[0, -1]].tolist() == [100, 499]
    for wrong in ([3], [-1], [0.5]):
        with pytest.raises(ValueError, match="from 0 to 2"):
            ica.apply(raw, exclude=wrong)
    with pytest.raises(RuntimeError, match="fit"):
        cls(3).apply(raw)


def test_every_argument_of_fit(cls):
    raw, sources = mixed_raw(n_times=12000)
    assert cls(2).fit(raw, picks=["C005", "C001", "C002"]).ch_names == ["C005", "C001", "C002"]
    assert cls(2).fit(raw, start=1000, stop=50.0).n_samples_ == 4000
    assert cls(2).fit(raw, decim=3).n_samples_ == 4000
    raw[0, 1000:1100], raw[1, 2000:2200] = np.linspace(-1e-3, 1e-3, 100), 0
    raw.set_annotations(mne.Annotations(30, 10, "bad_span"))
    ica = cls(3).fit(raw, reject={"eeg": 1e-3}, flat={"eeg": 1e-7}, tstep=1.0)
    assert ica.drop_inds_ == [(1000, 1100), (2000, 2100), (2100, 2200)]
    assert (ica.n_samples_, ica.reject_) == (10700, {"eeg": 1e-3})
    assert likeness(sources_of(ica, raw)[:, 3000:], sources[:3, 3000:]) > 0.98
    assert cls(2).fit(raw, start=2500, reject_by_annotation=False).n_samples_ == 9500
    with pytest.warns(RuntimeWarning, match="ignored for epochs: start, reject"):
        cls(1).fit(as_epochs(mixed_raw()[0]), start=1, reject={"eeg": 1})


def test_settings(cls):
    raw = mixed_raw()[0]
    reduced = cls(0.8).fit(raw)
    assert (
        reduced.n_components_
        == reduced.rank_
        == ICA(0.8, method="infomax", max_iter=1).fit(raw).n_components_
    )
    assert [cls(2, rank=rank).fit(raw).rank_ for rank in (7, {"eeg": 8}, "full", "info")] == [
        7,
        8,
        12,
        12,
    ]
    in_seconds, in_samples = (cls(2, contrast=Cumulants(2, [lag])).fit(raw) for lag in (0.03, 3))
    np.testing.assert_array_equal(in_seconds.filters_, in_samples.filters_)
    options = {"contrast": "kurtosis", "extraction": "hierarchical", "fit_params": {"n_inner": 2}}
    assert likeness(sources_of(cls(3, **options).fit(raw), raw), mixed_raw()[1][:3]) > 0.97
    for wrong in (
        {"fit_params": {"ortho": 1}},
        {"rank": "all"},
        {"contrast": "tanh"},
        {"max_iter": 0},
    ):
        with pytest.raises(ValueError, match=next(iter(wrong))):
            cls(2, **wrong)


def test_a_refit_starts_afresh_and_a_failed_one_loses_nothing(cls):
    raw = mixed_raw()[0]
    ica = cls(3).fit(raw)
    ica.exclude, ica.labels_["eog"] = [1], [1]
    with pytest.raises(ValueError, match="rank"):
        ica.fit(raw, picks=[0, 1])
    assert (ica.exclude, len(ica.ch_names)) == ([1], 12)
    ica.fit(raw, picks=range(6))
    assert (ica.exclude, ica.labels_) == ([], {})
    np.testing.assert_array_equal(ica.filters_, cls(3).fit(raw, picks=range(6)).filters_)


def test_copy_and_pickle(cls):
    raw = mixed_raw()[0]
    ica = cls(2).fit(raw)
    ica.exclude = [0]
    for twin in (ica.copy(), pickle.loads(pickle.dumps(ica))):
        assert type(twin) is cls
        assert relative(twin.apply(raw.copy()), ica.apply(raw.copy())) == 0
        twin.exclude.append(1)
    assert ica.exclude == [0]


def test_explained_variance_and_scores(cls):
    raw, sources = mixed_raw()
    ica = cls(3).fit(raw)
    data, rest = raw.get_data(), ica.apply(raw.copy(), exclude=[0]).get_data()
    expected = 1 - rest.var(axis=0).mean() / data.var(axis=0).mean()
    assert ica.get_explained_variance_ratio(raw, components=0)["eeg"] == pytest.approx(
        expected, abs=0.01
    )
    assert abs(ica.score_sources(raw, sources[0]))[0] > 0.99
    assert abs(ica.score_sources(raw, score_func=skew)).argmax() == 0
    assert ica.get_sources(raw, add_channels=["C001"], start=100, stop=300).get_data().shape == (
        4,
        200,
    )


@pytest.mark.parametrize("date", [None, 1e9])
def test_sources_of_a_raw_are_those_that_mne_gives(cls, date):
    raw = mixed_raw()[0].set_meas_date(date).crop(1)
    raw.set_annotations(mne.Annotations([0.2, 3, 20], 1, ["early", "BAD", "late"]))
    ica = cls(3).fit(raw)
    ica.exclude = [1]
    ours, theirs = (one.get_sources(raw, ["C004"], 0.5, 10.0) for one in (ica, ica.to_square()))
    assert relative(ours, theirs.pick(ours.ch_names)) < 1e-9
    assert (ours.first_samp, ours.info["bads"]) == (theirs.first_samp, ["ICA001"])
    assert list(ours.annotations.description) == ["early", "BAD"]
    np.testing.assert_allclose(ours.annotations.onset, theirs.annotations.onset)


@pytest.mark.parametrize("count", [1, 3])
def test_mne_finds_the_eyes_the_heart_and_muscle(cls, count):
    for artifact, find, options in [
        ("blink", "find_bads_eog", {}),
        ("ecg", "find_bads_ecg", {}),
        ("ecg", "find_bads_ecg", {"method": "correlation"}),
        ("muscle", "find_bads_muscle", {}),
    ]:
        truth = simulate_raw(duration=60, artifacts=[artifact], leads=True)
        raw = truth.raw.filter(1, None)
        ica = cls(count, targets=artifact).fit(raw)
        found, _ = getattr(ica, find)(raw, **options)
        assert len(found) == 1
        assert likeness(sources_of(ica, raw)[found], truth.sources[artifact]) > 0.7


def test_mne_detectors_on_epochs_evoked_and_meg_without_a_lead(cls):
    truth = simulate_raw("meg", duration=30, artifacts=["blink", "ecg"], leads=True)
    raw = truth.raw.drop_channels("ECG").pick(["mag", "eog"]).filter(1, None)
    ica = cls(targets=["blink", "ecg"]).fit(raw)
    blink, heart, before = ica.labels_["blink"], ica.labels_["ecg"], raw.get_data()
    epochs = create_eog_epochs(raw, "VEOG")
    for inst in (raw, epochs):
        found, scores = ica.find_bads_eog(inst)
        assert (found, np.shape(scores), ica.labels_["eog/0/VEOG"]) == (blink, (2, 2), blink)
    assert ica.find_bads_eog(epochs.average("all"), "VEOG")[0][0] == blink[0]
    for method in ("ctps", "correlation"):
        assert ica.find_bads_ecg(raw, method=method)[0][0] == heart[0]
    np.testing.assert_array_equal(raw.get_data(), before)


@pytest.mark.parametrize("count", [1, 4])
def test_plots_and_the_report(cls, raw, count):
    ica = cls(count).fit(raw)
    ica.exclude, scores = ica.find_bads_eog(raw, "VEOG")
    epochs = create_eog_epochs(raw, "VEOG")
    assert (
        ica.plot_components(inst=raw, show=False).axes[count - 1].get_title() == f"ICA00{count - 1}"
    )
    assert len(ica.plot_properties(epochs, picks=0, show=False)[0].axes) >= 5
    assert ica.plot_scores(scores, show=False).axes[0].patches[0].get_height() == scores[0]
    assert ica.plot_sources(raw, show=False).mne.ch_names[0] == "ICA000"
    assert len(ica.plot_sources(epochs.average(), show=False).axes[0].lines) >= count
    assert ica.plot_overlay(raw, show=False).axes[0].lines
    np.testing.assert_array_equal(ica.plot_convergence().axes[0].lines[0].get_ydata(), ica.history_)
    assert [bar.get_height() for bar in ica.plot_contrast().axes[0].patches] == sorted(ica.scores_)[
        ::-1
    ]
    report = mne.Report()
    report.add_ica(
        ica,
        "Thin",
        inst=raw if count == 1 else None,
        eog_evoked=epochs.average(),
        eog_scores=scores,
    )
    assert "".join(report.html).count("<img") >= 3


def test_corrmap_finds_the_blink_in_another_fit(cls, raw):
    icas = [cls(3).fit(raw, stop=30.0), cls(4).fit(raw, start=30.0)]
    blinks = [ica.find_bads_eog(raw, "VEOG")[0] for ica in icas]
    corrmap(icas, (0, blinks[0][0]), threshold=0.9, label="blink", plot=False)
    assert [ica.labels_["blink"] for ica in icas] == blinks


def test_stability_tells_sources_from_noise(cls):
    raw = mixed_raw(20)[0]
    ica = cls(5).fit(raw)
    stability = ica.estimate_stability(raw, 4)
    order = np.argsort(-ica.scores_)
    assert stability[order[:3]].min() > 0.95
    # A sub-band component is sought among all 20 of a refit, so chance matches it better.
    assert stability[order[3:]].max() < (0.8 if cls.METHOD == "subbandica" else 0.7)
    np.testing.assert_array_equal(stability, ica.estimate_stability(raw, 4))


@pytest.mark.parametrize("kind", ["raw", "epochs"])
def test_data_on_disk_stay_there_and_give_the_same_fit(cls, kind, tmp_path):
    mixed_raw()[0].save(tmp_path / "x_raw.fif")
    inst = mne.io.read_raw(tmp_path / "x_raw.fif")
    if kind == "epochs":
        events = mne.make_fixed_length_events(inst, duration=2)
        inst = mne.Epochs(inst, events, tmin=-0.5, tmax=1.49, baseline=None)
    ica = cls(3).fit(inst)
    assert not inst.preload
    np.testing.assert_allclose(
        ica.filters_, cls(3).fit(inst.copy().load_data()).filters_, rtol=1e-6
    )
    with pytest.raises(RuntimeError, match="load_data"):
        ica.apply(inst)
