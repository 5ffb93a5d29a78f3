"""Seeded draws of shape, rank, scale, annotations and epoch length."""

import tracemalloc

import mne
import numpy as np
import pytest

from mne_thinica.core.data import whitened
from tests.helpers import as_epochs, as_raw, likeness, mixed_raw, relative, sources_of


@pytest.mark.parametrize("seed", range(20))
def test_any_recording_gives_a_consistent_fit(cls, seed):
    rng = np.random.default_rng(seed)
    n_channels, n_times = rng.integers(2, 25), rng.integers(2000, 5000)
    rank = rng.integers(max(n_channels // 2, 1), n_channels + 1)
    count = int(rng.integers(1, rank + 1))
    sources = rng.laplace(size=(rank, n_times))
    mixing = np.linalg.qr(rng.standard_normal((n_channels, rank)))[0] * rng.uniform(0.3, 3, rank)
    data = (mixing @ sources + 100 * rng.standard_normal((n_channels, 1))) * 10.0 ** rng.integers(
        -9, 4
    )
    inst = raw = as_raw(data, sfreq=float(rng.choice([50, 128, 1000])), first_samp=seed * 100)
    if seed % 2:
        inst = as_epochs(raw, rng.integers(5, 400) / raw.info["sfreq"])
    else:
        onsets = rng.uniform(0, 0.9 * raw.times[-1], 6)
        raw.set_annotations(
            mne.Annotations(onsets, rng.random(6) * raw.times[-1] / 30, ["BAD", "EDGE", "go"] * 2)
        )
    ica = cls(count).fit(inst)
    assert ica.rank_ == rank
    np.testing.assert_allclose(ica.filters_ @ ica.patterns_, np.eye(count), atol=1e-9)
    assert likeness(sources, sources_of(ica, raw)) > 0.93
    cleaned = ica.apply(inst.copy(), exclude=[0])
    assert relative(cleaned, mne.preprocessing.ICA.apply(ica, inst.copy(), exclude=[0])) < 1e-9
    assert abs(sources_of(ica, cleaned)[0]).max() < 1e-8


def peak_bytes(function):
    tracemalloc.start()
    try:
        return function(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_a_fit_needs_less_than_three_quarters_of_the_data(cls):
    raw = mixed_raw(32, 400_000)[0]
    assert peak_bytes(lambda: cls(3).fit(raw))[1] < 0.75 * 8 * 32 * 400_000


def test_a_long_recording_on_disk_is_sampled(cls, tmp_path, monkeypatch):
    raw, sources = mixed_raw(16, 1_000_000)
    raw.save(tmp_path / "long_raw.fif")
    monkeypatch.setattr(whitened, "_HELD_VALUES", 16 * 50_000)
    ica, peak = peak_bytes(lambda: cls(3).fit(mne.io.read_raw(tmp_path / "long_raw.fif")))
    assert peak < 0.25 * 8 * 16 * 1_000_000
    found = sources_of(ica, raw)
    assert likeness(found, sources[:3]) > 0.995
    np.testing.assert_allclose(found.std(axis=1), 1, rtol=1e-5)


def test_too_many_channels_are_refused(cls):
    with pytest.raises(ValueError, match="limit of 4096"):
        cls(1).fit(as_raw(np.zeros((4097, 2))))
