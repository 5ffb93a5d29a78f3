import shutil
from pathlib import Path

import mne
import numpy as np
import pytest
from scipy.io import loadmat, savemat

from mne_thinica import ThinICA, clean_study, export_eeglab, read_export, read_ica
from mne_thinica.adapters.private import DerivedRaw
from mne_thinica.cli import main
from mne_thinica.pipeline.study.exports import writing
from mne_thinica.pipeline.study.reading import read_recording
from mne_thinica.simulation import simulate_raw

for package in ("edfio", "pybv", "eeglabio"):
    pytest.importorskip(package)
pytestmark = pytest.mark.filterwarnings(
    "ignore::mne_thinica.CleaningWarning",
    "ignore:Estimated head radius",
    "ignore:The data contains .boundary",
)
FORMATS = ["fif", "edf", "brainvision", "eeglab"]
CODES = [1, 2, 3, 5, 7, 29, 100, 254]


@pytest.fixture(scope="module")
def recording():
    """Leads, a bad channel, triggers, and events whose onsets lie between the samples."""
    raw = simulate_raw(n_channels=12, duration=42, sfreq=250, artifacts=["blink"], leads=True).raw
    triggers = np.zeros((1, raw.n_times))
    triggers[0, 700:1500:100] = CODES
    stim = mne.io.RawArray(triggers, mne.create_info(["STI 014"], 250, "stim"))
    raw.add_channels([stim], force_update_info=True).set_meas_date(1e9)
    raw.info["bads"] = ["Cz"]
    onsets = np.sort(np.random.default_rng(0).uniform(3, 40, 40))
    notes = mne.Annotations(onsets, 0, ["go, left", "Stimulus/S  1", "=sound/high", "go"] * 10)
    notes.append([10.0013, 30.5], [2.2, 0], ["BAD_move", "EDGE boundary"])
    return raw.set_annotations(notes).crop(2)


@pytest.fixture(scope="module")
def ica(recording):
    ica = ThinICA(3).fit(recording.copy().filter(1, None))
    ica.exclude = [0, 2]
    return ica


@pytest.fixture(autouse=True)
def _inside(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def export(inst, fmt, name="x.fif", **options):
    inst.save(name, overwrite=True, verbose="error")
    return clean_study(name, "out", fmt=fmt, report=False, **options)[0]


def events_of(raw):
    events, codes = mne.events_from_annotations(raw)
    names = {code: name for name, code in codes.items()}
    return [(sample - raw.first_samp, names[code]) for sample, _, code in events]


def rejected(raw):
    """Return which of many overlapping epochs lie under a bad span."""
    samples = raw.first_samp + np.arange(1900, 2700)
    epochs = mne.Epochs(raw, np.c_[samples, 0 * samples, 0 * samples + 1], None, 0, 0.1, None, [0])
    return [bool(reasons) for reasons in epochs.drop_bad().drop_log]


@pytest.mark.parametrize("fmt", FORMATS)
def test_export_means_the_same(fmt, recording):
    outcome = export(recording, fmt)
    source, plain = (mne.io.read_raw(f, verbose="error") for f in ("x.fif", outcome.cleaned))
    expected = read_ica(outcome.ica).apply(source.copy().load_data())
    whole = read_export(outcome.cleaned)
    assert events_of(whole) == events_of(source)
    marks = [(t, name.removeprefix("Comment/")) for t, name in events_of(plain)]
    assert [mark for mark in marks if mark[1] != "boundary"] == events_of(source)
    assert whole.info["bads"] == ["Cz"]
    assert whole.get_channel_types() == source.get_channel_types()
    np.testing.assert_allclose(
        whole.info["chs"][0]["loc"][:3], source.info["chs"][0]["loc"][:3], atol=1e-6
    )
    for back in (plain, whole):
        assert rejected(back) == rejected(source)
        np.testing.assert_allclose(back[:-1][0], expected[:-1][0], atol=1e-7)
        if back is whole or fmt != "eeglab":  # in which MNE takes the codes for microvolts
            assert mne.find_events(back, "STI 014")[:, 2].tolist() == CODES
    assert ("bad channels" in " ".join(outcome.notes)) == (fmt != "fif")
    assert not Path("out/x_clean_raw_events.tsv").exists()
    assert clean_study("out/x_clean_raw.*", "again", report=False)[0].status == "cleaned"


def test_annotation_that_a_format_cannot_hold_is_kept_beside_it(recording):
    raw = recording.copy()
    raw.annotations.append(20, 1, "BAD_pop", ch_names=[("O1", "O2")])
    outcome = export(raw, "brainvision")
    assert "x_clean_raw_events.tsv" in " ".join(outcome.notes)
    back = read_export(outcome.cleaned)
    assert ("O1", "O2") in list(back.annotations.ch_names)
    assert events_of(back) == events_of(mne.io.read_raw("x.fif", verbose="error"))


@pytest.mark.parametrize("fmt", ["edf", "eeglab"])
def test_large_trigger_codes_are_kept_beside_the_file(fmt, recording):
    raw = recording.copy().apply_function(lambda x: x + 3e7 * (x.cumsum() > 9), "STI 014")
    raw.save("x_raw.fif", fmt="double")
    (outcome,) = clean_study("x_raw.fif", "out", fmt=fmt, report=False)
    assert "x_raw_clean_raw_triggers.tsv" in " ".join(outcome.notes)
    np.testing.assert_array_equal(read_export(outcome.cleaned)[-1][0], raw[-1][0])


def test_skipped_acquisition_near_the_end(recording):
    raw = mne.io.RawArray(recording.get_data(stop=10_000), recording.info)
    writing.write_edf(raw.set_annotations(mne.Annotations(38, 1, "BAD_ACQ_SKIP")), Path("x.edf"))
    assert clean_study("x.edf", "out", report=False)[0].status == "cleaned"


def test_date_that_fif_cannot_hold(recording):
    writing.write_edf(recording.copy().set_meas_date(3.3e9), Path("x.edf"))
    (outcome,) = clean_study("x.edf", "out", report=False)
    assert "2074" in " ".join(outcome.notes)
    assert events_of(read_export(outcome.cleaned)) == events_of(mne.io.read_raw("x.edf"))


def test_epochs_keep_their_conditions_in_eeglab(recording):
    raw = recording.copy()
    samples = raw.first_samp + np.arange(250, 9500, 500)
    events = np.c_[samples, 0 * samples, np.resize([7, 3], len(samples))]
    epochs = mne.Epochs(raw, events, {"tone/low": 7, "face": 3}, -0.5, 1.4, preload=True)
    rows = [{"rt": 0.25 * index} for index in range(len(epochs))]
    try:
        import pandas as pd

        epochs.metadata = pd.DataFrame(rows)
    except ImportError:
        epochs.metadata = rows
    outcome = export(epochs, "eeglab", "x-epo.fif")
    plain, whole = (
        mne.read_epochs_eeglab(outcome.cleaned, verbose="error"),
        read_export(outcome.cleaned),
    )
    for name in epochs.event_id:
        np.testing.assert_array_equal(
            plain[name].get_data("Cz").round(9), whole[name].get_data("Cz").round(9)
        )
        np.testing.assert_allclose(
            plain[name].get_data("Cz"), epochs[name].get_data("Cz"), atol=1e-10
        )
    assert set(plain.event_id) == set(epochs.event_id)
    assert plain.get_channel_types() == epochs.get_channel_types()
    assert (whole.event_id, whole.info["bads"]) == (epochs.event_id, ["Cz"])
    np.testing.assert_array_equal(whole.events, epochs.events)
    np.testing.assert_array_equal(whole.selection, epochs.selection)
    assert len(whole.annotations) == len(epochs.annotations)
    assert "\t1.25\n" in Path("out/x-epo_clean_epo_epochs.tsv").read_text()


@pytest.mark.parametrize(
    ("fmt", "change", "message"),
    [
        ("edf", lambda raw: mne.make_fixed_length_epochs(raw), "cannot hold Epochs"),
        (
            "edf",
            lambda raw: mne.io.RawArray(raw[:12][0], mne.create_info(12, 600.615, "eeg")),
            "600.61",
        ),
        ("eeglab", lambda raw: mne.make_fixed_length_epochs(raw, 5)[0], "single epoch"),
    ],
)
def test_format_that_cannot_hold_the_data(fmt, change, message, recording):
    with pytest.warns(RuntimeWarning, match=message):
        assert export(change(recording), fmt).status == "failed"


def test_file_that_reads_back_wrongly_is_not_published(recording, monkeypatch):
    write = writing.write_edf
    monkeypatch.setattr(
        writing, "write_edf", lambda raw, path: write(raw.copy().apply_function(abs), path)
    )
    with pytest.warns(RuntimeWarning, match="reads back .* with other values"):
        export(recording, "edf")
    assert not list(Path("out").glob("x*"))


@pytest.mark.parametrize("fmt", FORMATS)
def test_names_outside_ascii(fmt, recording):
    raw = recording.copy().rename_channels({"O1": "Öz", "O2": "Oz", "Pz": "Фz", "C3": "+A1, left"})
    writing.write_brainvision(raw.pick("eeg"), Path("x.vhdr"))
    (outcome,) = clean_study("x.vhdr", "out", fmt=fmt, bads="Фz", report=False)
    back = read_export(outcome.cleaned)
    assert back.ch_names == [name.replace("Ф", "U+0424") for name in raw.ch_names]
    assert back.info["bads"] == ["U+0424z"]
    assert "Öz" in mne.preprocessing.read_ica(outcome.ica).ch_names
    assert outcome.removed


reads_set_in_capitals = pytest.mark.skipif(
    not mne.utils.check_version("mne", "1.13"), reason="MNE 1.12 refuses continuous data in x.SET"
)


@pytest.mark.parametrize(
    "name", [pytest.param("x.set", marks=reads_set_in_capitals), "x.edf", "x_raw.fif"]
)
def test_extension_in_capitals(name, recording, ica):
    writing.write_recording(recording, Path(name), ica)
    shouted = Path(name).rename(Path(name).with_suffix(Path(name).suffix.upper()))
    Path("cap.TSV").write_text(
        "name\tx\ty\tz\nFp1\t-.03\t.08\t0\nFp2\t.03\t.08\t0\nO1\t-.03\t-.08\t0\n"
    )
    (outcome,) = clean_study(shouted, "out", montage="cap.TSV", report=False)
    assert outcome.removed
    assert clean_study(shouted, "out", montage="cap.TSV", report=False)[0].status == "skipped"


def skip_unless_case_matters(path):
    if path.with_suffix(path.suffix.swapcase()).exists():
        pytest.skip("this file system does not tell capitals from small letters")


def test_brainvision_header_in_capitals_is_refused_with_the_remedy(recording, ica):
    writing.write_recording(recording, Path("x.vhdr"), ica)
    header, data = Path("x.vhdr").rename("x.VHDR"), Path("x.eeg").rename("x.EEG")
    skip_unless_case_matters(header)
    with pytest.raises(ValueError, match=r"lower case: rename x\.VHDR to x\.vhdr, x\.EEG to"):
        read_export(header)
    Path("x.vhdr").hardlink_to(header)  # as on a file system that ignores case
    with pytest.raises(ValueError, match=r"lower case: rename x\.EEG to x\.eeg\."):
        read_export(header)
    data.rename("x.eeg")
    assert clean_study(header, "out", report=False)[0].removed


@pytest.mark.parametrize("kind", [pytest.param("raw", marks=reads_set_in_capitals), "epochs"])
def test_eeglab_file_in_capitals_reads_like_any_other(kind, recording, ica):
    inst = recording if kind == "raw" else mne.make_fixed_length_epochs(recording, 2, preload=True)
    expected = writing.write_recording(inst, Path("x.set"), ica)[1].get_data()
    path = Path("x.set").rename("x.SET")
    np.testing.assert_allclose(read_recording(path, {}).get_data(), expected, rtol=1e-6)


def test_eeglab_data_file_in_capitals_is_named(recording, ica):
    writing.write_recording(recording, Path("x.set"), ica)
    eeg = {k: v for k, v in loadmat("x.set").items() if not k.startswith("__")}
    eeg["data"].T.astype("<f4").tofile("x.FDT")
    savemat("x.SET", eeg | {"data": "x.fdt"}, appendmat=False)
    skip_unless_case_matters(Path("x.FDT"))
    with pytest.raises(ValueError, match=r"rename x\.SET to x\.set, x\.FDT to x\.fdt"):
        read_recording(Path("x.SET"), {})
    Path("x.FDT").rename("x.fdt")
    assert read_recording(Path("x.SET").rename("x.set"), {}).n_times == recording.n_times


@pytest.mark.parametrize("kind", ["raw", "on disk", "epochs"])
def test_fif_keeps_names_that_differ_only_in_accents(kind, recording, ica):
    names = {"O1": "Öz", "O2": "Øz", "Pz": "?z", "C3": "Électrode centrale gauche"}
    raw = recording.copy().rename_channels(names).set_eeg_reference(projection=True)
    raw.info["bads"] = ["Øz"]
    inst = {
        "raw": raw,
        "on disk": DerivedRaw(raw, lambda start, stop: raw[:, start:stop][0]),
        "epochs": mne.make_fixed_length_epochs(raw, 2, preload=True, proj=False),
    }[kind]
    path = Path("x_epo.fif" if kind == "epochs" else "x_raw.fif")
    back = writing.write_recording(inst, path, ica)[1]
    assert (back.ch_names, back.info["bads"]) == (raw.ch_names, raw.info["bads"])
    assert back.info["projs"][0]["data"]["col_names"] == raw.info["projs"][0]["data"]["col_names"]
    assert {type(name) for name in inst.ch_names} == {str}


def test_readers_options(recording, capsys):
    raw = recording.copy().set_annotations(mne.Annotations([5], [0], ["caf?"]))
    writing.write_edf(raw, Path("x.edf"))
    Path("x.edf").write_bytes(Path("x.edf").read_bytes().replace(b"caf?", b"caf\xe9"))
    words = ["clean", "x.edf", "--out=out", "--no-report"]
    assert main(words) == 1
    assert "--read-option encoding=latin1" in capsys.readouterr().err
    assert main([*words, "--read-option", "encoding=latin1"]) == 0
    assert "café" in mne.io.read_raw("out/x_clean_raw.fif").annotations.description


def test_maxshield_file(recording, capsys):
    raw = recording.copy()
    with raw.info._unlock():
        raw.info["maxshield"] = True
    raw.save("x_raw.fif")
    words = ["clean", "x_raw.fif", "--out=out", "--no-report"]
    assert main(words) == 1
    assert "--read-option allow_maxshield=True" in capsys.readouterr().err
    assert main([*words, "--read-option", "allow_maxshield=True"]) == 0
    assert read_ica("out/x_raw-ica.fif").exclude


def test_eeglab_removes_what_we_would(recording, ica):
    export_eeglab("x.set", recording, ica)
    eeg = loadmat("x.set", simplify_cells=True)
    rows, is_kept = eeg["icachansind"].astype(int) - 1, eeg["reject"]["gcompreject"] == 0
    # As EEGLAB does it: the data are rebuilt from the components that stay.
    activations = eeg["icaweights"] @ eeg["icasphere"] @ eeg["data"][rows]
    rebuilt = 1e-6 * eeg["icawinv"][:, is_kept] @ activations[is_kept]
    ours = ica.apply(recording.copy()).get_data(ica.ch_names)
    assert np.ptp(rebuilt - ours, axis=1).max() < 1e-9
    sources = ica.get_sources(recording).get_data()
    assert (np.corrcoef(activations[:3], sources).diagonal(3) > 0.999999).all()
    back = read_ica("x.set")
    assert back.exclude == [0, 2]
    np.testing.assert_allclose(
        back.apply(recording.copy()).get_data(ica.ch_names), ours, atol=1e-10
    )


def test_choice_made_in_eeglab_comes_back(recording):
    outcome = export(recording, "eeglab", n_components=3)
    ica = read_ica(outcome.ica)
    assert read_ica(outcome.cleaned).exclude == ica.exclude
    eeg = {k: v for k, v in loadmat(outcome.cleaned).items() if not k.startswith("__")}
    savemat("mine.set", {"EEG": eeg | {"reject": {"gcompreject": np.arange(11) == 1}}})
    assert main(["apply", "x.fif", "--ica=mine.set", "--out=mine"]) == 0
    ica.exclude = [1]
    cleaned = mne.io.read_raw("mine/x_clean_raw.fif")
    np.testing.assert_allclose(
        cleaned.get_data(), ica.apply(recording.copy()).get_data(), atol=1e-9
    )


def test_export_eeglab_refusals(recording, ica):
    export_eeglab("x.set", recording, ica)
    shutil.copy("x.set", "copy.set")
    with pytest.raises(FileExistsError):
        export_eeglab("x.set", recording, ica)
    with pytest.raises(ValueError, match=r"end in \.set"):
        export_eeglab("x.mat", recording, ica)
    with pytest.raises(RuntimeError, match="No fit"):
        export_eeglab("x.set", recording, ThinICA(), overwrite=True)
    with pytest.raises(ValueError, match="lack channels of the ICA: Fp1"):
        export_eeglab("x.set", recording.copy().drop_channels("Fp1"), ica, overwrite=True)
    assert Path("x.set").read_bytes() == Path("copy.set").read_bytes()
    tidy = recording.copy()
    tidy.info["bads"] = []
    export_eeglab("x.set", tidy, ica, overwrite=True)
    assert read_export("x.set").info["bads"] == []
    recording.export("plain.set")
    with pytest.raises(ValueError, match="holds no ICA"):
        read_ica("plain.set")
