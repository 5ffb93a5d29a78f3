import os
import threading

import numpy as np
import pytest
from threadpoolctl import ThreadpoolController

from mne_thinica.core.data import threads
from mne_thinica.core.data.glitches import find_glitches, find_padding
from mne_thinica.core.data.segments import Segments, survey
from mne_thinica.core.data.threads import map_blocks
from mne_thinica.core.data.whitened import Whitened
from mne_thinica.core.data.whitening import find_whitening
from tests.helpers import bumps


@pytest.mark.parametrize("seed", range(10))
def test_survey_equals_numpy_on_what_is_left(seed):
    rng = np.random.default_rng(seed)
    shape = rng.integers(1, 30), rng.integers(1, 200), rng.integers(300, 900)
    epochs = rng.standard_normal(shape) + 1e6
    data = np.hstack(epochs)
    gaps = rng.integers(0, data.shape[1], (5, 1)) + np.array([0, rng.integers(0, 15)])
    kept = np.ones(data.shape[1], bool)
    for start, stop in gaps:
        kept[start:stop] = False
    segments = Segments.from_array(epochs).without(gaps)
    np.testing.assert_array_equal(segments.gather(), data[:, kept])
    np.testing.assert_allclose(
        survey(segments).covariance, np.cov(data[:, kept], bias=True), atol=1e-9
    )


def test_a_gap_of_no_length_splits_and_a_limit_spreads():
    segments = Segments.from_array(np.zeros((1, 64000)))
    assert segments.without([(10, 10)]).spans.tolist() == [[0, 10], [10, 64000]]
    spans = segments.limited(6400).spans
    assert np.diff(spans).sum() == 6400
    assert spans[0, 0] < 2000 < 62000 < spans[-1, 1]


def test_only_brief_and_rare_outliers_are_glitches():
    rng = np.random.default_rng(0)

    def glitches(added):
        segments = Segments.from_array(rng.standard_normal((4, 60000)) + added)
        return find_glitches(segments, survey(segments), 250).tolist()

    spikes = np.zeros(60000)
    spikes[[100, 30000]] = 100, -1e5
    assert sorted(glitches(spikes)) == [[100, 101], [30000, 30001]]
    spikes[250::500] = 100
    assert glitches(spikes) == [[30000, 30001]]
    assert glitches(3 * bumps(60000, rng, every=20000, width=20)) == []


def test_padding_is_found_at_both_ends():
    data = np.random.default_rng(0).standard_normal((3, 1000))
    data[:, :20], data[:, 700:] = 0, data[:, [700]]
    assert find_padding(Segments.from_array(data)).tolist() == [[0, 20], [700, 1000]]


def test_an_error_in_any_thread_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        map_blocks(lambda item: 1 / (item - 7), range(20))


def with_gaps(data, n_gaps):
    """Return segments with evenly spread gaps of 5 samples, and the list of their reads."""
    reads, starts = [], np.linspace(50, data.shape[1] - 50, n_gaps).astype(int)

    def read(start, stop):
        reads.append(stop - start)
        return data[:, start:stop]

    whole = Segments(read, np.array([[0, data.shape[1]]]), len(data))
    return whole.without(np.c_[starts, starts + 5]), reads


def test_many_gaps_cost_no_more_reads_than_few():
    data, counts = np.random.default_rng(0).standard_normal((32, 60000)), []
    for n_gaps in (10, 1000):
        segments, reads = with_gaps(data, n_gaps)
        find_padding(segments)
        moments = survey(segments)
        find_glitches(segments, moments, 250)
        z = Whitened.load(segments, find_whitening(moments.mean, moments.covariance)).z
        np.testing.assert_allclose(np.cov(z, bias=True), np.eye(32), atol=1e-4)
        counts.append(len(reads))
        assert max(reads) <= 2 * segments.block_size
    assert counts[1] <= 1.2 * counts[0]


def test_glitches_and_faults_keep_their_places_among_gaps():
    data = np.random.default_rng(0).standard_normal((4, 60000))
    segments, _ = with_gaps(data, 100)
    before, after = segments.spans[40, 1], segments.spans[41, 0]
    data[1, before - 1 : after + 1] = 1e5
    found = find_glitches(segments, survey(segments), 250)
    assert found.tolist() == [[before - 1, before], [after, after + 1]]
    data[2, before] = data[3, after + 7] = np.nan
    with pytest.raises(ValueError, match=f"channel 3 at sample {after + 7}"):
        survey(segments)


@pytest.mark.parametrize(
    ("limits", "expected"),
    [
        ({}, 4),
        ({"VECLIB_MAXIMUM_THREADS": "1"}, 1),
        ({"OMP_NUM_THREADS": "3,2"}, 3),
        ({"OMP_NUM_THREADS": "", "VECLIB_MAXIMUM_THREADS": "0"}, 4),
    ],
)
def test_threads_work_where_the_blas_is_unseen(limits, expected, monkeypatch):
    monkeypatch.setattr(threads, "_blas", lambda: ThreadpoolController().select(user_api="none"))
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(4), raising=False)
    monkeypatch.setattr(os, "environ", limits)
    together = threading.Barrier(expected, timeout=30)

    def meet(_):
        together.wait()
        return threading.get_ident()

    assert len(set(map_blocks(meet, range(24)))) == expected
