"""Inputs that break ICA for real users, each with the right result."""

import mne
import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from mne_thinica import ConvergenceWarning, Cumulants, clean
from mne_thinica.adapters.private import set_locked
from mne_thinica.metrics import match_sources
from mne_thinica.simulation import simulate_raw
from tests.helpers import as_epochs, as_raw, likeness, mixed_raw, mixture, relative, sources_of


@pytest.fixture(params=["raw", "epochs"])
def shape(request):
    """Leave a Raw as it is, or cut it into epochs."""
    return (lambda raw: raw) if request.param == "raw" else as_epochs


def test_average_reference(cls, shape, capsys):
    inst = shape(mixed_raw(10)[0].set_eeg_reference())
    ica = cls().fit(inst, verbose="info")
    assert ica.rank_ == ica.n_components_ == 9
    assert "rank 9" in capsys.readouterr().out
    assert relative(ica.apply(inst.copy()), inst) < 1e-10
    with pytest.raises(ValueError, match="rank of the data, which is 9"):
        cls(10).fit(inst)


@pytest.mark.parametrize(
    "stored", [np.float32, lambda data: np.round(data, 7)], ids=["float32", "0.1 µV"]
)
def test_rounding_hides_no_lost_rank(cls, shape, raw, stored):
    raw.pick("eeg").apply_function(lambda data: 4 * data).info["bads"] = ["Cz", "P3"]
    raw.interpolate_bads(origin=(0, 0, 0.04)).set_eeg_reference()
    raw[:] = stored(raw.get_data())
    ica = cls().fit(shape(raw))
    assert ica.rank_ == 29
    assert np.linalg.norm(ica.patterns_, axis=0).min() > 1e-6


def test_projectors(cls, shape):
    raw, sources = mixed_raw(20)
    raw.add_proj(mne.compute_proj_raw(mixed_raw(20, seed=1)[0], n_eeg=3))
    projected = shape(raw.copy().apply_proj())
    ica = cls(3).fit(projected)
    assert ica.rank_ == 17
    assert likeness(sources_of(ica, projected), sources[:1]) > 0.95
    assert relative(sources_of(ica, raw), sources_of(ica, projected)) < 1e-9
    assert cls(3).fit(raw).rank_ == 20


@pytest.fixture(scope="module")
def maxfiltered():
    raw = simulate_raw("meg", duration=20, artifacts=["blink"]).raw.filter(1, None)
    raw = mne.preprocessing.maxwell_filter(raw, origin=(0, 0, 0), coord_frame="meg")
    raw[:] = raw.get_data().astype(np.float32)
    return raw


@pytest.mark.parametrize("rank", [None, "info", "no history"])
def test_maxfiltered(cls, maxfiltered, rank):
    raw = maxfiltered.copy()
    if rank == "no history":
        set_locked(raw.info, proc_history=[])
    ica = cls(3, rank="info" if rank == "info" else None).fit(raw)
    assert ica.rank_ == mne.compute_rank(maxfiltered, "info")["meg"]
    assert relative(mne.preprocessing.ICA.apply(ica, raw.copy()), raw) < 1e-6


def test_mixed_units_and_a_flat_channel(cls, shape):
    data = mixture()[0]
    types = ["mag"] * 3 + ["grad"] * 4 + ["eeg"] * 4 + ["eog"]
    units = np.array([{"mag": 1e-13, "grad": 1e-11}.get(kind, 1e-5) for kind in types])[:, None]
    plain, mixed = shape(as_raw(data)), shape(as_raw(data * units, types))
    expected = sources_of(cls(3).fit(plain), plain)
    assert likeness(sources_of(cls(3).fit(mixed, picks="all"), mixed), expected) > 0.9999
    flat = shape(as_raw(np.vstack([data * units, np.full(6000, 3e-4)]), [*types, "eog"]))
    with pytest.warns(RuntimeWarning, match="flat.*C012"):
        ica = cls(3).fit(flat, picks="all")
    assert likeness(sources_of(ica, flat), expected) > 0.9999
    np.testing.assert_allclose(ica.apply(flat, exclude=[0]).get_data("C012"), 3e-4, rtol=1e-12)


def test_one_exclusion_changes_one_dimension(cls):
    raw = mixed_raw(32)[0]
    change = cls(3).fit(raw).apply(raw.copy(), exclude=[1]).get_data() - raw.get_data()
    sizes = np.linalg.svd(change, compute_uv=False)
    assert sizes[1] < 1e-12 * sizes[0]


@pytest.mark.parametrize("count", [5, 20, None])
def test_repeats_permutations_scales_and_threads(cls, raw, count):
    raw.pick("eeg")
    ica = cls(count).fit(raw)
    np.testing.assert_array_equal(cls(count).fit(raw).filters_, ica.filters_)
    expected = sources_of(ica, raw)[np.argsort(-ica.scores_)[:3] if count is None else slice(None)]
    permuted = raw.copy().reorder_channels(list(np.random.default_rng(0).permutation(raw.ch_names)))
    for other, n_threads in ((permuted, 1), (raw.copy().apply_function(lambda x: 1e6 * x), 3)):
        with threadpool_limits(n_threads):
            sources = sources_of(cls(count).fit(other), other)
        places, matches = match_sources(sources, expected)
        # The best of a full sub-band fit tie for the last place here, within half a percent.
        n_tied = int(cls.METHOD == "subbandica" and count is not None)
        assert np.sort(matches)[n_tied] > 0.99
        if count == 5:  # their order and their signs repeat too
            is_same = matches > 0.99
            assert (np.diff(places[is_same]) > 0).all()
            assert (sources[places] * expected).mean(axis=1)[is_same].min() > 0.99


def test_nan(cls):
    raw = mixed_raw()[0]
    raw[4, 1234] = np.nan
    with pytest.raises(ValueError, match=r"'C004'.*at 12\.340 s"):
        cls(2).fit(raw)
    with pytest.raises(ValueError, match=r"'C004'.*epoch 6 at 0\.340 s"):
        cls(2).fit(as_epochs(raw))
    ica = cls(2).fit(raw.set_annotations(mne.Annotations(12, 1, "BAD")))
    for removal in ("subtract", "wavelet"):
        cleaned = ica.apply(raw.copy(), exclude=[0], removal=removal)
        assert np.argwhere(np.isnan(cleaned.get_data())).tolist() == [[4, 1234]]


@pytest.mark.parametrize("contrast", ["auto", "sobi"])
def test_garbage_and_order_do_not_matter(cls, contrast):
    rng = np.random.default_rng(0)
    raw = as_raw(mixture(n_times=30000)[0], first_samp=777)
    raw.set_annotations(mne.Annotations([10, 100], 5, "BAD_x"))
    spoilt = raw.copy()
    spoilt[:, 1000:1500] = 1e9 * rng.standard_normal((12, 500))

    def filters(inst):
        return cls(1 if contrast == "sobi" else 3, contrast=contrast).fit(inst).filters_

    np.testing.assert_array_equal(filters(spoilt), filters(raw))
    # A full sub-band fit is weighted by an excerpt. This is half of the sampling error.
    limit = 3e-3 if (cls.METHOD, contrast) == ("subbandica", "auto") else 1e-3
    epochs = as_epochs(raw)
    assert relative(filters(epochs[rng.permutation(len(epochs))]), filters(epochs)) < limit
    runs = [raw.copy().crop(0, 130), raw.copy().crop(130.01)]
    joined = [mne.concatenate_raws([run.copy() for run in runs[::step]]) for step in (1, -1)]
    assert relative(*map(filters, joined)) < limit


def test_apply_matches_channels_by_name(cls, shape):
    raw = mixed_raw(13)[0]
    ica = cls(3).fit(shape(raw), picks=raw.ch_names[:12])
    ica.exclude = [0]
    expected = ica.apply(shape(raw.copy()))
    assert relative(expected.get_data("C012"), shape(raw).get_data("C012")) == 0
    other = shape(raw.copy().reorder_channels(raw.ch_names[::-1]))
    assert relative(ica.apply(other).reorder_channels(raw.ch_names), expected) < 1e-12
    with pytest.raises(RuntimeError, match="C005"):
        ica.apply(other.drop_channels("C005"))


@pytest.mark.parametrize("count", [1, 3, 5])
def test_find_bads_eog_at_small_p(cls, shape, count):
    data, sources, _ = mixture()
    noise = np.random.default_rng(1).standard_normal(6000)
    leads = [sources[0] + 0.1 * sources[0].std() * noise, noise, 0 * noise]
    inst = shape(as_raw(1e-5 * np.vstack([data, leads]), ["eeg"] * 12 + ["eog"] * 3))
    ica = cls(count).fit(inst)
    assert (
        ica.find_bads_eog(inst, "C012")[0]
        == match_sources(sources_of(ica, inst), sources[:1])[0].tolist()
    )
    assert ica.find_bads_eog(inst, "C013")[0] == []
    with pytest.warns(RuntimeWarning, match="'C014' is flat"):
        assert ica.find_bads_eog(inst, "C014")[0] == []


def test_baselines_and_unfiltered_data(cls, simulation):
    raw = simulation.raw
    epochs = mne.Epochs(
        raw, mne.make_fixed_length_events(raw, start=1, duration=1.5), tmax=1.2, preload=True
    )
    with pytest.warns(RuntimeWarning, match="high-pass|baseline") as caught:
        ica = cls(2).fit(epochs)
    assert len(caught) == 1 + ica.NEEDS_HIGHPASS
    with pytest.warns(RuntimeWarning, match="baseline"):
        ica.apply(epochs.copy())
    with pytest.raises(ValueError, match="baseline"):
        ica.apply(epochs.copy(), on_baseline="raise")
    for removal in ("subtract", "wavelet"):
        cleaned, ica = clean(epochs, ica=cls(), removal=removal)
        assert ica.labels_["blink"]
        assert (cleaned.baseline, cleaned.info["highpass"]) == (epochs.baseline, 0)
        assert abs(cleaned.get_data("eeg")[..., epochs.times <= 0].mean(axis=2)).max() < 1e-15


@pytest.mark.parametrize(
    "fault", ["offsets", "glitch", "filtered glitch", "padding", "zero padding"]
)
def test_offsets_glitches_and_padding(cls, simulation, raw, fault):
    rng = np.random.default_rng(0)
    spoilt = simulation.raw.copy()
    data = spoilt.get_data()
    data[:32] += 0.03 * rng.standard_normal((32, 1)) * (fault in ("offsets", "zero padding"))
    if "glitch" in fault:
        data[:32, [900, 4000, 4001, 7000]] += 0.012 * rng.standard_normal((32, 4))
    if "padding" in fault:
        data[:, -160:] = data[:, [-160]] * (fault == "padding")
    spoilt[:] = data
    expected, fits = clean(simulation.raw, "blink", ica=cls(3))[1], []
    if fault == "filtered glitch":
        fits.append(cls(3).fit(spoilt.filter(1, None)))
    fits.append(clean(spoilt, "blink", ica=cls(3))[1])
    for ica in fits:
        assert likeness(sources_of(ica, raw), sources_of(expected, raw)[expected.exclude]) > 0.99
        assert likeness(ica.patterns_.T, expected.patterns_.T[expected.exclude]) > 0.99
        assert sources_of(ica, raw).std(axis=1).min() > 0.8  # none is made of the glitch


def test_untidy_names_and_types(cls, simulation, capsys):
    tidy = simulation.raw.copy().set_montage(None)
    extras = np.random.default_rng(0).random((2, tidy.n_times)).round()
    extras = mne.io.RawArray(extras, mne.create_info(["Status", "Accel X"], 160, "misc"))
    tidy.add_channels([extras], force_update_info=True)
    styles = [lambda name: name + ".", str.upper, "EEG {}-Ref".format]
    names = [styles[i % 3](name) for i, name in enumerate(tidy.ch_names[:32])]
    names += ["EOG v", "heog", "EKG1", "Status", "Accel X"]
    untidy = mne.io.RawArray(tidy.get_data(), mne.create_info(names, 160, "eeg"))
    cleaned, ica = clean(untidy, ica=cls(), verbose="info")
    assert ica.exclude
    assert relative(cleaned, clean(tidy, ica=cls())[0]) < 1e-10
    assert list(ica.retyped_) == names[32:]
    assert "'EKG1' as ecg" in capsys.readouterr().out
    with pytest.warns(RuntimeWarning, match="names say otherwise.*EKG1"):
        assert cls(1).fit(untidy.filter(1, None)).ch_names == names


def test_missing_positions(cls, raw):
    placed = raw.copy()
    raw.set_montage(None).rename_channels({"Cz": "mystery"})
    ica = cls(2).fit(raw)
    assert ica.plot_components(show=False).axes[0].images
    assert raw.get_montage() is None
    numbered = {name: f"ch{index}" for index, name in enumerate(placed.ch_names[:32])}
    placed.rename_channels(numbered)
    ica = cls(2).fit(placed.copy().set_montage(None))
    with pytest.raises(RuntimeError, match="set_montage"):
        ica.plot_components(show=False)
    assert ica.plot_components(inst=placed, show=False).axes[0].images
    assert clean(placed.set_montage(None).pick("eeg"), ica=cls())[1].labels_["blink"]


def test_decim_keeps_lags_and_aliases_nothing(cls):
    rng, times = np.random.default_rng(0), np.arange(8000) / 100
    sources = np.vstack(
        [np.sin(2 * np.pi * np.outer([5, 20], times)), rng.standard_normal((3, 8000))]
    )
    raw = as_raw(rng.standard_normal((5, 5)) @ sources)
    ica = cls(2, contrast=Cumulants(2, [0.01, 0.02])).fit(raw, decim=4)
    assert likeness(sources_of(ica, raw), sources[:2]) > 0.99


def test_too_little_data(cls):
    raw = mixed_raw()[0]
    with pytest.raises(ValueError, match="more samples than channels, got 10"):
        cls(2).fit(raw, stop=10)
    with pytest.raises(RuntimeError, match="nothing is left after rejection"):
        cls(2).fit(raw, reject={"eeg": 1e-9})
    with pytest.raises(RuntimeError, match="No epochs"):
        cls(2).fit(as_epochs(raw).drop(range(30)))
    short = as_epochs(raw, 0.06)
    with pytest.raises(ValueError, match="longest here has 6"):
        cls(2, contrast=Cumulants(2, [10])).fit(short)
    assert likeness(sources_of(cls(3).fit(short), short), mixed_raw()[1][:3]) > 0.97


def test_a_fit_that_does_not_converge(cls):
    with pytest.warns(ConvergenceWarning, match=r"Components \[.*Raise max_iter") as caught:
        ica = cls(6, max_iter=1).fit(mixed_raw()[0])
    assert (ica.converged_, len(caught)) == (False, 1)
