"""Dipoles are found where MNE's forward model puts them."""

import mne
import numpy as np
import pytest

from mne_thinica.adapters.private import set_locked
from mne_thinica.core.data.linalg import unit_rows
from mne_thinica.dipoles.fitting import NoDipolesError, fit_dipoles
from mne_thinica.simulation.background import CENTRE, electrodes, helmet


def planted(info, head, count=12, trans=None, centre=CENTRE):
    """Return the positions and the tangential moments of some dipoles, and MNE's maps of them."""
    rng = np.random.default_rng(0)
    directions = unit_rows(rng.standard_normal((count, 3)) + np.array([0, 0, 1]))
    places = centre + directions * rng.uniform(0.02, 0.065, (count, 1))
    moments = 1e-8 * unit_rows(np.cross(directions, rng.standard_normal((count, 3))))
    space = mne.setup_volume_source_space(pos={"rr": places, "nn": directions})
    gains = mne.make_forward_solution(info, trans, space, head)["sol"]["data"]
    return places, moments, np.einsum("csk,sk->cs", gains.reshape(-1, count, 3), moments)


def millimetres(found, places):
    return 1000 * np.linalg.norm(found.positions - places, axis=1)


@pytest.fixture(scope="module")
def eeg():
    info = electrodes(32, 100.0)
    head = mne.make_sphere_model("auto", "auto", info)
    return info, head, *planted(info, head)


@pytest.mark.parametrize("reference", [[], [5], range(32)])
def test_eeg_dipoles_are_found_under_any_reference(eeg, reference):
    info, _, places, moments, maps = eeg
    found = fit_dipoles(maps - maps[reference].sum(axis=0) / max(len(reference), 1), info)
    assert millimetres(found, places).max() < 0.1
    np.testing.assert_allclose(found.moments, moments, atol=5e-11)
    assert found.residual_variances.max() < 1e-5


@pytest.mark.parametrize("ch_type", ["grad", "mag"])
def test_meg_dipoles_are_found_through_a_projector(ch_type):
    info = helmet(100.0)
    places, moments, maps = planted(info, mne.make_sphere_model(tuple(CENTRE), None))
    evoked = mne.EvokedArray(maps, info)
    projectors = mne.compute_proj_evoked(evoked, n_grad=1, n_mag=1)
    evoked.add_proj(projectors).apply_proj()
    found = fit_dipoles(evoked.data, evoked.info, ch_type=ch_type)
    assert millimetres(found, places).max() < 0.3
    np.testing.assert_allclose(found.moments, moments, atol=2e-10)


def test_compensated_ctf_dipoles_are_found(data_folder):
    raw = mne.io.read_raw(data_folder / "systems" / "test_ctf_comp_raw.fif", verbose="error")
    raw.pick(["mag", "ref_meg"]).apply_gradient_compensation(3)
    head = mne.make_sphere_model(tuple(CENTRE), None)
    places, _, maps = planted(raw.info, head)
    info = mne.pick_info(raw.info, mne.pick_types(raw.info, meg=True, ref_meg=False, exclude=()))
    assert millimetres(fit_dipoles(maps, info, raw.info, bem=head), places).max() < 0.3


def test_noisy_maps_get_mnes_dipoles(eeg):
    info, head, *_, maps = eeg
    maps = maps + 0.3 * maps.std(axis=0) * np.random.default_rng(1).standard_normal(maps.shape)
    maps[:, 0] = np.arange(32) == 7  # its dipole presses against the skull
    evoked = mne.EvokedArray(1e-6 * unit_rows(maps.T).T, info).set_eeg_reference(projection=True)
    theirs = mne.fit_dipole(evoked, mne.make_ad_hoc_cov(evoked.info), head)[0]
    found = fit_dipoles(maps, info)
    assert millimetres(found, theirs.pos).max() < 1
    np.testing.assert_allclose(found.residual_variances, 1 - theirs.gof / 100, atol=0.003)


def test_the_users_own_sphere_is_used(eeg):
    info = eeg[0]
    head = mne.make_sphere_model((0, 0.005, 0.04), 0.1, sigmas=(0.33, 1, 0.03, 0.33))
    places, _, maps = planted(info, head)
    assert millimetres(fit_dipoles(maps, info, bem=head), places).max() < 0.1
    assert np.median(millimetres(fit_dipoles(maps, info), places)) > 3


def test_a_bem_is_used_with_its_transform():
    info, ball = helmet(100.0), mne.surface._get_ico_surface(2)
    info = mne.pick_info(info, mne.pick_types(info, meg="mag")[::2])
    surface = {"rr": ball["rr"] * [75, 95, 80], "tris": ball["tris"]}
    head = mne.make_bem_solution(mne.bem._surfaces_to_bem([surface], [1], [0.3]))
    trans = mne.transforms.Transform("head", "mri", mne.transforms.translation(*-CENTRE))
    places, moments, maps = planted(info, head, 2, trans, centre=0)
    found = fit_dipoles(maps, info, bem=head, trans=trans)
    assert millimetres(found, places + CENTRE).max() < 1
    np.testing.assert_allclose(found.moments, moments, atol=1e-9)


def test_bad_and_unplaced_channels_and_empty_maps_are_left_out(eeg):
    info, head, places, _, maps = eeg
    info, recorded, maps = info.copy(), info.copy(), maps.copy()
    recorded["bads"], info["chs"][4]["loc"][:] = [info.ch_names[9]], np.nan
    maps[[4, 9]], maps[:, 0] = 1, 0
    found = fit_dipoles(maps, info, recorded, bem=head)
    assert millimetres(found, places)[1:].max() < 0.1
    assert np.isnan(found.positions[0]).all() and found.residual_variances[0] == 1
    assert fit_dipoles(0 * maps, info).residual_variances.min() == 1


def test_electrodes_without_digitised_points_give_their_own_sphere(eeg):
    info, _, places, _, maps = eeg
    set_locked(info := info.copy(), dig=None)
    assert millimetres(fit_dipoles(maps, info), places).max() < 1


def test_what_allows_no_dipole_is_named(eeg):
    info, head, *_, maps = eeg
    pairs = mne.set_bipolar_reference(
        mne.EvokedArray(maps, info), info.ch_names[:12], info.ch_names[1:13], list("abcdefghijkl")
    ).pick(list("abcdefghijkl"))
    headless = helmet(100.0)
    set_locked(headless, dev_head_t=None)
    for own, words in [
        (pairs.info, "bipolar"),
        (mne.pick_info(info, range(7)), "at least 8 .* got 7"),
        (mne.create_info(12, 100.0, "ecog"), "these channels are ecog"),
        (headless, "dev_head_t"),
    ]:
        with pytest.raises(NoDipolesError, match=words):
            fit_dipoles(np.eye(own["nchan"], 2), own)
    with pytest.raises(ValueError, match="leave it out"):
        fit_dipoles(maps, info, bem=head, trans="fsaverage")
    with pytest.raises(ValueError, match="needs shells"):
        fit_dipoles(maps, info, bem=mne.make_sphere_model(head_radius=None))
