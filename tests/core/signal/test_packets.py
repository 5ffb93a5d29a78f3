import numpy as np
import pytest
import pywt
from numpy.testing import assert_allclose, assert_array_equal

from mne_thinica.core.data.whitened import Whitened
from mne_thinica.core.sdica.chunks import excerpt, filter_in_place
from mne_thinica.core.signal.cosines import Leaves
from mne_thinica.core.signal.packets import Node, Packets, check_wavelet

BOTH_TREES = pytest.mark.parametrize("decimated", [False, True])


def packets(name="sym8", decimated=False):
    return Packets(check_wavelet(name), decimated)


def level_of(depth, ndim):
    return [Node(depth, index) for index in np.ndindex(*[2**depth] * ndim)]


def noise(*shape):
    return np.random.default_rng(0).standard_normal(shape)


@BOTH_TREES
@pytest.mark.parametrize("name", ["haar", "db3", "sym8", "coif2"])
@pytest.mark.parametrize(("shape", "ndim"), [((2, 257), 1), ((2, 3, 5), 1), ((2, 37, 50), 2)])
def test_any_tiling_adds_up_to_the_signal(decimated, name, shape, ndim):
    signals, tree = noise(*shape), packets(name, decimated)
    first, *others = level_of(1, ndim)
    parts = [tree.rebuild(signals, [node]) for node in [*first.children, *others]]
    assert_allclose(sum(parts), signals, atol=1e-9)
    assert_allclose(
        tree.rebuild(signals, first.children), signals - tree.rebuild(signals, others), atol=1e-9
    )


@BOTH_TREES
def test_nodes_lie_in_frequency_order(decimated):
    tones = np.sin(np.pi * np.outer(np.arange(16) + 0.5, np.arange(2000)) / 16)
    tree, nodes = packets(decimated=decimated), level_of(4, 1)
    coefficients = tree.analyse(tones, 1, 4)
    assert_array_equal(np.argmax([coefficients(node).var(1) for node in nodes], 0), range(16))
    assert_array_equal(np.argmax([tree.rebuild(tones, [n]).var(1) for n in nodes], 0), range(16))


@BOTH_TREES
def test_the_first_index_of_a_picture_is_down(decimated):
    down, across = np.ogrid[:90, :121]
    picture = np.cos(np.pi * 2.5 / 4 * down) * np.cos(np.pi * 0.5 / 4 * across)
    coefficients = packets(decimated=decimated).analyse(picture, 2, 2)
    assert max(level_of(2, 2), key=lambda node: coefficients(node).var()) == Node(2, (2, 0))


def test_decimated_nodes_are_those_of_pywavelets():
    signal = noise(301)
    coefficients = packets("db4", decimated=True).analyse(signal, 1, 3)
    expected = pywt.WaveletPacket(signal, "db4").get_level(3, "freq")
    for index in [5, 0, 7, 2, 3, 6, 1, 4]:
        assert_allclose(coefficients(Node(3, (index,))), expected[index].data, atol=1e-12)


def test_shift_invariant_nodes_are_the_cascade_of_dilated_filters():
    signal, wavelet = noise(400) + 1j * noise(400)[::-1], pywt.Wavelet("db4")
    taps = np.convolve(wavelet.dec_hi, np.kron(wavelet.dec_lo, [1, 0])[:-1])
    expected = np.convolve(np.pad(signal, 50, "symmetric"), taps, "same")[50:-50]
    assert_allclose(packets("db4").analyse(signal, 1, 3)(Node(2, (3,))), expected, atol=1e-12)


@pytest.mark.parametrize("wavelet", ["bior2.2", "morl", "nothing", 8])
def test_other_than_orthogonal_wavelets_are_refused(wavelet):
    with pytest.raises(ValueError, match="orthogonal wavelet"):
        check_wavelet(wavelet)


def test_cells_split_the_energy_of_any_shape():
    cosines, cells = noise(3, 2, 21, 34), Leaves(2, 2)
    flat = cosines.reshape(3, -1)
    assert_allclose(cells.products(cosines).sum(axis=0), flat @ flat.T)
    assert_array_equal(cells.products(np.ones((1, 2, 21, 34))).ravel(), cells.counts(cosines))


def test_no_filter_crosses_a_join_and_short_stretches_go():
    lengths = np.array([200, 200, 7, 331, 200])
    z, kept = noise(3, lengths.sum()), np.array([True, False, True, False])
    stretches = np.split(z.copy(), lengths.cumsum()[:-1], axis=1)
    expected = [Leaves(2, 1).filter(part, kept) for part in stretches if part.shape[1] > 7]
    data = filter_in_place(Whitened(z, lengths), 1, lambda x: Leaves(2, 1).filter(x, kept), 8)
    assert_allclose(data.z, np.hstack(expected))
    assert_array_equal(data.lengths, [200, 200, 331, 200])
    assert np.shares_memory(data.z, z)


def test_an_excerpt_is_bounded_and_ignores_the_order_of_epochs():
    epochs = noise(8, 300, 500)
    first, second = (
        excerpt(Whitened(z.reshape(8, -1), np.full(300, 500)), 1, np.eye(8), 16)
        for z in (epochs, epochs[:, ::-1])
    )
    assert first.shape[2] == 500
    assert first.size < epochs.size / 2
    assert_array_equal(first, second)


@pytest.mark.parametrize(("name", "level"), [("sym8", 5), ("db2", 4), ("haar", 1)])
def test_many_nodes_at_once_are_pywavelets_packets_in_frequency_order(name, level):
    x = np.random.default_rng(0).normal(size=4096)
    kept = np.arange(2**level) % 3 != 1
    nodes = Packets(check_wavelet(name)).nodes(x, kept)
    assert nodes.shape == (kept.sum(), 4096 >> level)
    for ours, place in zip(nodes, np.flatnonzero(kept), strict=True):
        # PyWavelets samples the same filters, at a phase that depends on where the signal starts.
        path = pywt.WaveletPacket(x, name).get_level(level, "freq")[place].path
        misfits = []
        for shift in range(2**level):
            theirs = pywt.WaveletPacket(x[shift:], name)[path].data
            windows = np.lib.stride_tricks.sliding_window_view(theirs, 20)
            misfits.append(abs(windows - ours[50:70]).max(axis=1).min())
        assert min(misfits) < 1e-9
