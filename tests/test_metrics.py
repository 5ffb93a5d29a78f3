from dataclasses import replace

import mne
import numpy as np
import pytest

from mne_thinica import ThinICA, metrics, thin_ica
from tests.helpers import as_raw


def test_amari_error_and_index_have_their_known_values():
    assert metrics.amari_error(np.eye(3)[::-1] * [2, -1, 5j]) == 0
    assert metrics.amari_error(np.ones((4, 4))) == 2
    assert metrics.amari_error([[1, 0.1], [0, 1]], np.eye(2)) == pytest.approx(0.1)
    assert metrics.performance_index([[2, 1, 0, 0]]) == pytest.approx(0.25 / 4)
    with pytest.raises(ValueError, match="performance_index"):
        metrics.amari_error(np.ones((2, 3)))


def test_each_source_gets_a_match_of_its_own():
    true = np.random.default_rng(0).standard_normal((3, 500))
    indices, correlations = metrics.match_sources(-2 * true[[2, 0]] + 1, true)
    assert indices.tolist() == [1, -1, 0]
    np.testing.assert_allclose(correlations, [1, 0, 1])


def test_whitening_gaussians_removes_their_known_mutual_information():
    factor = np.linalg.cholesky([[1, 0.8], [0.8, 1]])
    X = factor @ np.random.default_rng(0).standard_normal((2, 50000))
    reduction = metrics.mutual_information_reduction(np.linalg.inv(factor), X)
    assert reduction == pytest.approx(-0.5 * np.log(1 - 0.8**2), abs=0.01)
    assert abs(metrics.mutual_information_reduction(np.linalg.inv(factor), X, over_pca=True)) < 0.01


def test_ties_do_not_count_as_infinite_information():
    X = np.random.default_rng(0).standard_normal((2, 5000)).round(1)
    assert np.isfinite(metrics.mutual_information_reduction([[1, 1], [1, -1]], X))


def test_only_sources_of_both_runs_repeat():
    rng = np.random.default_rng(0)
    mixing = rng.normal(size=(12, 12))
    other = np.c_[mixing[:, :8], rng.normal(size=(12, 4))]
    runs = [as_raw(1e-6 * a @ rng.laplace(size=(12, 8000))) for a in (mixing, other)]
    first, second = ThinICA().fit(runs[0]), ThinICA().fit(runs[1])
    indices, correlations = metrics.repeatability(first, first, runs[0])
    assert indices.tolist() == list(range(12))
    np.testing.assert_allclose(correlations, 1)
    is_new = metrics.match_sources(mixing.T, first.patterns_.T)[0] >= 8
    assert metrics.repeatability(first, second, runs[0])[1][is_new].max() < 0.9
    # Another run of the same sources, with its channels in another order, fitted by MNE.
    again = as_raw(1e-6 * mixing @ rng.laplace(size=(12, 8000)))
    again.reorder_channels(again.ch_names[::-1])
    plain = mne.preprocessing.ICA(method="infomax", random_state=0).fit(again)
    assert metrics.repeatability(first, plain, runs[0])[1].min() > 0.95
    with pytest.raises(ValueError, match=r"only one has \['C000'\]"):
        metrics.repeatability(first, ThinICA(2).fit(runs[1], picks=range(1, 12)), runs[0])


def test_two_copies_of_one_source_do_not_repeat():
    X = np.random.default_rng(0).laplace(size=(3, 4000))
    filters = np.array([[1, 0, 0], [1, 0.3, 0], [0, 0, 1]])
    fit = replace(thin_ica(X), filters=filters, patterns=np.linalg.inv(filters))
    np.testing.assert_allclose(metrics.repeatability(fit, fit, X)[1], [0, 0, 1])


@pytest.mark.parametrize("kind", ["eeg", "grad"])
def test_one_dipole_leaves_nothing_and_two_leave_much(kind):
    if kind == "eeg":
        montage = mne.channels.make_standard_montage("biosemi64")
        info = mne.create_info(montage.ch_names, 100.0, "eeg").set_montage(montage)
        sphere = mne.make_sphere_model("auto", "auto", info)
    else:
        info = mne.channels.read_meg_canonical_info("neuromag")
        info = mne.pick_info(info, mne.pick_types(info, meg="grad")[::3])
        info["dev_head_t"] = mne.transforms.Transform("meg", "head")
        sphere = mne.make_sphere_model((0, 0, 0.04), None)
    places = sphere["r0"] + np.array([[0.04, 0.01, 0.01], [-0.04, -0.02, 0.01]])
    dipoles = mne.Dipole([0, 1], places, [1, 1], [[0, 1, 0], [0, 1, 0]], [1, 1])
    fields = mne.make_forward_dipole(dipoles, sphere, info)[0]["sol"]["data"].astype(float)
    fields -= fields[0] * (kind == "eeg")  # any reference
    fields /= fields.std(axis=0)
    left = metrics.dipole_residual_variance(np.c_[fields, fields @ [1, -1]], info)
    assert left[:2].max() < 0.02
    assert left[2] > 0.15


def test_a_dipole_needs_positions_and_a_row_for_each_channel():
    info = mne.create_info(20, 100.0, "eeg")
    with pytest.raises(ValueError, match="set_montage"):
        metrics.dipole_residual_variance(np.ones((20, 2)), info)
    with pytest.raises(ValueError, match="a row for each of the 20 channels"):
        metrics.dipole_residual_variance(np.ones((2, 20)), info)
