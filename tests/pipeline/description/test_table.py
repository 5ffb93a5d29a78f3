"""The table of components, on a recording whose sources are known."""

import pickle
import re

import mne
import numpy as np
import pytest

from mne_thinica import ThinICA, clean, describe_components, write_report
from mne_thinica.adapters.unmixing import sensor_unmixing
from mne_thinica.core.data.linalg import unit_rows
from mne_thinica.simulation import plant_artifacts
from mne_thinica.simulation.background import coloured_noise, electrodes
from tests.helpers import as_epochs, mixed_raw, relative

pytestmark = pytest.mark.filterwarnings("ignore::mne_thinica.CleaningWarning")

PLACES = np.array([[0.02, -0.045, 0.06], [-0.045, 0.01, 0.08]])
ORIENTATIONS = unit_rows(np.array([[0.2, -1, 0.3], [-1, 0, 1]]))
HERTZ, MOMENT = (10, 16), 4e-8


@pytest.fixture(scope="module")
def known():
    """An alpha and a beta dipole, blinks, and each electrode's own noise."""
    info, rng, times = electrodes(32, 128.0), np.random.default_rng(0), np.arange(7680) / 128
    dipoles = mne.Dipole([0, 1], PLACES, [1, 1], ORIENTATIONS, [1, 1])
    sphere = mne.make_sphere_model("auto", "auto", info)
    maps = mne.make_forward_dipole(dipoles, sphere, info)[0]["sol"]["data"]
    peaks = np.array(HERTZ)[:, np.newaxis]
    courses = coloured_noise(2, times, lambda f: (f < 24) / (1 + abs(f - peaks)) ** 2, rng)
    courses *= np.exp(0.5 * coloured_noise(2, times, lambda f: 1.0 * (f < 0.5), rng))
    data = MOMENT * maps @ (courses / courses.std(axis=1, keepdims=True))
    raw = mne.io.RawArray(data + 1e-6 * rng.standard_normal(data.shape), info)
    return plant_artifacts(raw, ["blink"]).raw.filter(1, None)


@pytest.fixture(scope="module")
def thin(known):
    return ThinICA(3).fit(known)


def plain_ica(raw, **options):
    return mne.preprocessing.ICA(3, method="infomax", random_state=0, **options).fit(raw)


def check(table):
    """Assert that a table holds the blink and both dipoles, and return the dipoles' indices."""
    assert [row["label"] for row in table].count("blink") == 1
    found = []
    for place, orientation, hertz in zip(PLACES, ORIENTATIONS, HERTZ, strict=True):
        rhythms = [r for r in table if abs(r["peak_frequency"] - hertz) <= 0.5 and not r["label"]]
        row = max(rhythms, key=lambda row: row["variance"])
        assert np.linalg.norm([row[axis] for axis in "xyz"] - place) < 0.003
        assert abs(orientation @ [row[f"ori_{axis}"] for axis in "xyz"]) > 0.99
        assert row["amplitude"] == pytest.approx(MOMENT, rel=0.1)
        assert row["residual_variance"] < 0.02 and row["score"] < 0.5
        found.append(row["component"])
    assert set(found) <= set(table.brain)
    return found


def test_our_estimators_sources_are_described(cls, known):
    ica = cls().fit(known)
    table = describe_components(ica, known)
    alpha, _ = check(table)
    assert len(table.brain) == 2
    assert re.fullmatch(
        r"Alpha rhythm at (9.5|10|10.5) Hz, largest at P4", table[alpha]["description"]
    )
    assert not ica.labels_ and not ica.exclude


def test_mnes_ica_is_described_with_its_own_labels_and_variances(known):
    raw = known.copy().set_eeg_reference(projection=True).apply_proj()
    ica = plain_ica(raw)
    alpha, beta = check(table := describe_components(ica, raw))
    for row in table:
        theirs = ica.get_explained_variance_ratio(raw, components=row["component"])["eeg"]
        assert row["variance"] == pytest.approx(theirs, abs=0.01)
    ica.labels_, ica.exclude = {"ecg/0/ECG": [alpha]}, [beta]
    table = describe_components(ica, raw)
    assert (table[alpha]["label"], table[beta]["excluded"], table.brain) == ("ecg", True, [])


def test_mnes_filters_and_maps_are_read_with_a_noise_covariance(known):
    raw = known.copy().set_eeg_reference(projection=True).apply_proj()
    for options in {}, {"noise_cov": mne.make_ad_hoc_cov(raw.info)}:
        unmixing = sensor_unmixing(ica := plain_ica(raw, **options))
        sources = unmixing.filters @ (raw.get_data() - unmixing.mean[:, np.newaxis])
        assert relative(sources, ica.get_sources(raw)) < 1e-6
        removed = raw.get_data() - ica.apply(raw.copy(), exclude=[0, 1, 2]).get_data()
        assert relative(unmixing.patterns @ sources, removed) < 1e-6


def test_drift_bad_spans_epochs_and_channel_order_change_nothing(known, thin):
    data = known.get_data() + 1e-3 * np.sin(0.05 * known.times + np.arange(32)[:, np.newaxis])
    data[:, 1300:1400] += 5e-5 * np.random.default_rng(0).standard_normal((32, 100))
    rough = mne.io.RawArray(data, electrodes(32, 128.0))
    rough.set_annotations(mne.Annotations(10, 1, "BAD_cable"))
    smooth = mne.io.RawArray(known.get_data(), rough.info)  # it gets the same second high-pass
    turned = known.copy().reorder_channels(known.ch_names[::-1])
    for pair in (rough, smooth), (as_epochs(known, 4), known), (turned, known):
        tables = [describe_components(thin, inst) for inst in pair]
        check(tables[0])
        np.testing.assert_allclose(*([row["variance"] for row in one] for one in tables), atol=0.02)


def test_the_table_goes_to_mne_a_plot_and_pandas(known, thin):
    table = pickle.loads(pickle.dumps(describe_components(thin, known)))
    found = check(table)
    dipoles = table.to_dipole(found)
    np.testing.assert_allclose(dipoles.pos, PLACES, atol=0.003)
    assert dipoles.times.tolist() == found and dipoles.gof.min() > 98
    assert len(table.to_dipole()) == 3 and len(repr(table).splitlines()) == 4
    texts = table.plot(show=False).axes[0].texts
    alpha, beta = ([t.get_position() for t in texts if t.get_text() == str(i)] for i in found)
    # From above, the alpha is to the right of the beta and behind it; from the right, it is lower.
    assert np.sign(np.subtract(alpha, beta)).tolist() == [[1, -1], [-1, -1], [1, -1]]
    assert not any(text.get_text().isdigit() for text in table.plot([]).axes[0].texts)
    with pytest.raises(ValueError, match="picks holds"):
        table.plot([3])
    frame = pytest.importorskip("pandas").DataFrame(table)
    assert frame.index[frame["brain"]].tolist() == sorted(found)


@pytest.mark.parametrize("is_plain", [False, True])
def test_only_true_sources_are_stable(known, is_plain):
    ica = plain_ica(known) if is_plain else ThinICA(5).fit(known)
    table = describe_components(ica, known, stability=True)
    stabilities = sorted(row["stability"] for row in table)
    assert min(stabilities[-3:]) > 0.9 and max(stabilities[:-3], default=0) < 0.8
    assert not hasattr(ica, "stability_")


def test_iclabel_gives_a_probability_for_each_class(known, thin):
    pytest.importorskip("mne_icalabel")
    for row in describe_components(thin, known, iclabel=True):
        chances = {name: value for name, value in row.items() if name.startswith("iclabel_")}
        assert len(chances) == 7 and sum(chances.values()) == pytest.approx(1, abs=1e-4)
        assert (max(chances, key=chances.get) == "iclabel_eye") == (row["label"] == "blink")


def test_without_positions_all_but_the_dipoles_is_given():
    raw = mixed_raw()[0]
    ica = ThinICA(3).fit(raw)
    with pytest.warns(RuntimeWarning, match="no dipoles.*set_montage"):
        table = describe_components(ica, raw)
    assert np.isnan(table[0]["x"]) and table[0]["variance"] > 0 and table.brain == []
    with pytest.raises(ValueError, match="no dipoles"):
        table.to_dipole()
    with pytest.raises(ValueError, match="set_montage"):
        describe_components(ica, raw, bem=mne.make_sphere_model())


def test_data_that_the_filters_do_not_fit_give_a_warning(known, thin):
    marked, projected = known.copy(), known.copy().set_eeg_reference(projection=True).apply_proj()
    marked.info["bads"] = ["Fp1"]
    with pytest.warns(RuntimeWarning, match="marked as bad.*Fp1"):
        describe_components(thin, marked)
    for inst in known.copy().set_eeg_reference(["Fp1"]), projected:
        with pytest.warns(RuntimeWarning, match="another EEG reference"):
            describe_components(thin, inst)


def test_refusals(known, thin):
    with pytest.raises(TypeError, match="instance of ICA"):
        describe_components(known, thin)
    with pytest.raises(RuntimeError, match="No fit"):
        describe_components(ThinICA(), known)
    with pytest.raises(TypeError, match="Raw"):
        describe_components(thin, known.get_data())
    with pytest.raises(ValueError, match="ch_type"):
        describe_components(thin, known, ch_type="mag")
    imported = thin.to_square()
    imported.method = "imported_eeglab"
    with pytest.raises(ValueError, match="imported_eeglab"):
        describe_components(imported, known, stability=True)


@pytest.mark.parametrize("ch_type", [None, "mag"])
def test_real_meg_with_projectors(data_folder, ch_type):
    raw = mne.io.read_raw(data_folder / "systems" / "neuromag_24s_raw.fif", preload=True)
    raw.pick("meg").apply_proj().filter(1, None)
    table = describe_components(ThinICA(5).fit(raw), raw, ch_type=ch_type)
    assert min(row["residual_variance"] for row in table) < 0.2


def test_the_report_says_what_a_kept_component_is_and_where(known, tmp_path):
    cleaned, ica = clean(known, ica=ThinICA(3))
    write_report(tmp_path / "report.html", known, cleaned, ica)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    table = describe_components(ica, known)
    for row in (table[index] for index in check(table)):
        assert f"ICA{row['component']:03}: {row['description']}</b>" in page
        place = ", ".join(str(round(1000 * row[axis])) for axis in "xyz").replace("-", "−")
        assert f"Dipole at {place} mm" in page
    assert not re.search(r">\s*no (blink|saccade|heartbeat|muscle|line noise):", page)
    assert "Brain sources" in page and "2 dipoles" in page
