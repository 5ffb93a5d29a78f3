"""An adjusted lead field holds what `apply` leaves of each source."""

from functools import cache

import mne
import numpy as np
import pytest

from mne_thinica import ThinICA, clean
from mne_thinica.simulation import simulate_raw

pytestmark = pytest.mark.filterwarnings("ignore::mne_thinica.CleaningWarning")


@cache
def recording(kind="eeg"):
    raw = simulate_raw(kind, n_channels=32, duration=60, sfreq=100, artifacts=["blink"]).raw
    sphere = mne.make_sphere_model((0, 0, 0.04), 0.09 if kind == "eeg" else None)
    places = np.array([[0.01, 0.055, 0.06], [-0.04, 0.03, 0.07], [0, -0.04, 0.08]])
    space = mne.setup_volume_source_space(pos={"rr": places, "nn": places})
    return raw, mne.make_forward_solution(raw.info, None, space, sphere)


def referenced(raw, reference):
    raw = raw.copy()
    if reference == "projector":
        return raw.set_eeg_reference(projection=True).apply_proj()
    return raw if reference is None else raw.set_eeg_reference(reference)


@cache
def cleaning(reference=None):
    return clean(
        referenced(recording()[0], list(reference) if type(reference) is tuple else reference)
    )[1]


def gains(forward, names=None):
    """Return the lead field against the average reference."""
    data = mne.pick_channels_forward(forward, names or forward.ch_names)["sol"]["data"]
    return data - data.mean(axis=0) * ("eeg" in forward["info"].get_channel_types())


def left_by_apply(ica, prepare, frequency=4, kind="eeg", **options):
    """Return what is left of each column of the lead field, when it oscillates in the recording."""
    raw, forward = recording(kind)
    wave, columns = 1e-9 * np.sin(2 * np.pi * frequency * raw.times), []
    without = ica.apply(prepare(raw.copy()), **options).get_data()
    for column in forward["sol"]["data"].T[:: 1 if kind == "eeg" else 4]:
        planted = raw.copy()
        planted[:] = raw.get_data() + np.outer(column, wave)
        change = ica.apply(prepare(planted), **options).get_data() - without
        columns.append(change[:, 500:-500] @ wave[500:-500] / np.square(wave[500:-500]).sum())
    columns = np.transpose(columns)
    return columns - columns.mean(axis=0) * (kind == "eeg")


def share_missed(adjusted, plain, truth):
    return np.linalg.norm(adjusted - truth) / np.linalg.norm(plain - truth)


@pytest.mark.parametrize("removal", ["auto", "subtract"])
@pytest.mark.parametrize("reference", [None, "average", "projector", ("Cz",), ("T7", "T8")])
def test_the_lead_field_is_what_apply_leaves(reference, removal):
    ica, forward = cleaning(reference), recording()[1]
    reference, before = list(reference) if type(reference) is tuple else reference, gains(forward)
    truth = left_by_apply(ica, lambda raw: referenced(raw, reference), removal=removal)
    adjusted = ica.apply_to_forward(forward, removal=removal, band=4)
    assert share_missed(gains(adjusted), before, truth) < 0.03
    np.testing.assert_array_equal(gains(forward), before)


def test_each_band_has_its_own_lead_field():
    ica, forward = cleaning("average"), recording()[1]
    truth = left_by_apply(ica, lambda raw: raw.set_eeg_reference(), 10)
    alpha, evoked = (gains(ica.apply_to_forward(forward, band=one)) for one in ((9.5, 10.5), None))
    assert share_missed(alpha, evoked, truth) < 0.2


def test_a_reference_outside_the_channels_is_named_or_estimated():
    def prepare(raw):
        return raw.set_eeg_reference(["Fz"]).drop_channels("Fz")

    raw, forward = recording()
    ica = clean(prepare(raw.copy()))[1]
    truth, plain = left_by_apply(ica, prepare, removal="subtract"), gains(forward, ica.ch_names)
    missed = {}
    for reference in "Fz", "auto", None:
        adjusted = ica.apply_to_forward(forward, removal="subtract", reference=reference)
        missed[reference] = share_missed(gains(adjusted, ica.ch_names), plain, truth)
    assert missed["Fz"] < 1e-3
    assert missed["auto"] < min(missed[None] / 2, 0.3)


def test_a_bad_channel_is_done_without_as_apply_does():
    def prepare(raw):
        raw.info["bads"] = ["Fp1"]
        return raw

    ica, forward = cleaning(), recording()[1].copy()
    forward["info"]["bads"] = ["Fp1"]
    truth = left_by_apply(ica, prepare, removal="subtract")
    adjusted = ica.apply_to_forward(forward, removal="subtract")
    assert share_missed(gains(adjusted), gains(forward), truth) < 1e-3


def test_meg_and_a_choice_of_blind_components():
    raw, forward = recording("meg")
    ica = ThinICA(3).fit(raw.copy().filter(1, None))
    truth = left_by_apply(ica, lambda raw: raw, kind="meg", include=[1])
    adjusted = gains(ica.apply_to_forward(forward, include=[1]))
    assert share_missed(adjusted[:, ::4], gains(forward)[:, ::4], truth) < 1e-3
    np.testing.assert_array_equal(gains(ica.apply_to_forward(forward)), gains(forward))


def test_the_adjustment_survives_reordering_conversion_and_saving(tmp_path):
    ica, forward = cleaning("average"), recording()[1]
    adjusted = ica.apply_to_forward(forward)
    turned = mne.pick_channels_forward(forward, forward.ch_names[::-1], ordered=True)
    adjusted.save(tmp_path / "x-fwd.fif")
    for other in (
        ica.apply_to_forward(turned),
        mne.convert_forward_solution(adjusted),
        mne.read_forward_solution(tmp_path / "x-fwd.fif"),
    ):
        assert share_missed(gains(other, ica.ch_names), gains(forward), gains(adjusted)) < 1e-3


def test_subtraction_lowers_the_rank_and_bands_do_not():
    ica, raw = cleaning(), recording()[0]
    for removal, lost in ("auto", 0), ("subtract", len(ica.exclude)):
        data = ica.apply(raw.copy(), removal=removal).filter(1, None).get_data()
        assert np.linalg.matrix_rank(np.cov(data), rtol=1e-10) == 32 - lost


def test_refusals():
    ica, forward = cleaning(), recording()[1]
    with pytest.raises(TypeError, match="instance of Forward"):
        ica.apply_to_forward(forward["sol"]["data"])
    with pytest.raises(RuntimeError, match="fit"):
        ThinICA().apply_to_forward(forward)
    with pytest.raises(ValueError, match=r"lacks: .*Fp1"):
        ica.apply_to_forward(mne.pick_channels_forward(forward, exclude=["Fp1"], ordered=False))
    for options, words in [
        ({"removal": "wavelet"}, "not linear"),
        ({"removal": "bands"}, "removal"),
        ({"band": "alpha"}, "band must be"),
        ({"band": (13, 8)}, "band must be"),
        ({"band": 51}, "0 to 50 Hz"),
        ({"reference": "M1"}, "reference must be"),
    ]:
        with pytest.raises(ValueError, match=words):
            ica.apply_to_forward(forward, **options)


def test_another_compensation_grade_is_refused(data_folder):
    raw = mne.io.read_raw(data_folder / "systems" / "test_ctf_comp_raw.fif", verbose="error")
    raw.pick(["mag", "ref_meg"]).load_data().apply_gradient_compensation(0)
    sphere = mne.make_sphere_model(head_radius=None)
    forward = mne.make_forward_solution(raw.info, None, recording()[1]["src"], sphere)
    ica = ThinICA(2).fit(
        raw.apply_gradient_compensation(1), picks=forward.ch_names[:60], verbose="error"
    )
    with pytest.raises(RuntimeError, match="Compensation grade"):
        ica.apply_to_forward(forward, exclude=[0])
