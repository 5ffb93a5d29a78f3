import csv
import json
import shutil

import mne
import numpy as np
import pytest

from mne_thinica import clean_study, read_ica
from mne_thinica.adapters.positions import own_positions
from mne_thinica.cli import main
from mne_thinica.simulation import simulate_raw

mne_bids = pytest.importorskip("mne_bids")
pytest.importorskip("pybv")

RUN = "sub-01/ses-a/eeg/sub-01_ses-a_task-go_run-1"


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    """Two subjects, whose channels.tsv says that Cz is bad, X1 an EOG, and ROC an EEG channel."""
    root = tmp_path_factory.mktemp("bids")
    raw = simulate_raw(n_channels=12, duration=90, sfreq=128, artifacts=["blink"], leads=True).raw
    raw.drop_channels(["HEOG", "ECG"]).rename_channels({"VEOG": "X1", "O2": "ROC"})
    raw.info.update(bads=["Cz"], line_freq=50)
    raw.set_annotations(mne.Annotations([5, 35, 65], 0, "go"))
    for start, (subject, task, run) in enumerate(
        [("01", "go", 1), ("01", "go", 2), ("02", "no", 1)]
    ):
        mne_bids.write_raw_bids(
            raw.copy().crop(30 * start, 30 * start + 29),
            mne_bids.BIDSPath(subject, "a", task, run=str(run), root=root, datatype="eeg"),
            format="BrainVision",
            allow_preload=True,
            verbose="error",
        )
    return root


@pytest.fixture
def root(dataset, tmp_path):
    return shutil.copytree(dataset, tmp_path / "study")


def test_derivative(root):
    out = root / "derivatives" / "mne-thinica"
    assert main(["clean", str(root), f"--out={out}", "--subject=sub-01", "--session=a"]) == 0
    assert [path.name for path in out.glob("sub-*")] == ["sub-01"]
    description = json.loads((out / "dataset_description.json").read_text())
    assert description["DatasetType"] == "derivative"
    assert description["GeneratedBy"][0]["Name"] == "mne-thinica"
    ica = read_ica(out / f"{RUN}_proc-ica_ica.fif")
    assert "ROC" in ica.ch_names
    assert not {"Cz", "X1"} & {*ica.ch_names}
    cleaned = mne.io.read_raw(out / f"{RUN}_proc-clean_raw.fif")
    assert (cleaned.info["bads"], list(cleaned.annotations.description)) == (["Cz"], ["go"])
    table = (out / f"{RUN}_proc-ica_components.tsv").read_text().splitlines()
    rows = list(csv.DictReader(table, delimiter="\t"))
    assert [int(row["component"]) for row in rows if row["status"] == "bad"] == ica.exclude != []
    assert rows[ica.exclude[0]]["ic_type"] == "eog"
    assert f'href="{RUN}_proc-ica_report.html"' in (out / "summary.html").read_text()
    statuses = [outcome.status for outcome in clean_study(root, out, report=False)]
    assert statuses == ["skipped", "skipped", "cleaned"]


def test_runs_of_a_session_share_a_fit(root, tmp_path):
    outcomes = clean_study(root, tmp_path / "out", share_fit=True, report=False)
    first, second, other = (read_ica(outcome.ica).filters_ for outcome in outcomes)
    np.testing.assert_array_equal(first, second)
    assert not np.array_equal(first, other)


def test_changed_sidecar_is_a_changed_input(root, tmp_path):
    clean_study(root, tmp_path / "out", tasks="no", report=False)
    table = next(root.glob("sub-02/**/*channels.tsv"))
    table.write_bytes(table.read_bytes().replace(b"\tbad", b"\tgood"))
    with pytest.warns(RuntimeWarning, match=r"channels\.tsv changed"):
        clean_study(root, tmp_path / "out", tasks="no", report=False)


def test_exported_derivative_reads_back(root, tmp_path):
    options = {"subjects": "02", "fmt": "brainvision", "bads": "Pz", "report": False}
    (outcome,) = clean_study(root, tmp_path / "out", **options)
    path = mne_bids.get_bids_path_from_fname(outcome.cleaned)
    raw = mne_bids.read_raw_bids(path, verbose="error")
    assert sorted(raw.info["bads"]) == ["Cz", "Pz"]
    assert raw.get_channel_types("X1") == ["eog"]
    assert list(raw.annotations.description) == ["go"]


def add_run(root, raw, **entities):
    path = mne_bids.BIDSPath("03", **{"task": "go", "datatype": "eeg"} | entities, root=root)
    raw.info["line_freq"] = 50
    mne_bids.write_raw_bids(raw, path, format="BrainVision", allow_preload=True, verbose="error")
    return path


def blinking(n_channels=12):
    return simulate_raw(n_channels=n_channels, duration=30, sfreq=128, artifacts=["blink"]).raw


@pytest.mark.parametrize("fmt", ["edf", "brainvision", "eeglab"])
def test_export_keeps_names_positions_and_inherited_fields(fmt, tmp_path):
    pytest.importorskip({"edf": "edfio", "brainvision": "pybv", "eeglab": "eeglabio"}[fmt])
    root, raw = tmp_path / "bids", blinking().rename_channels({"O2": "+A1"})
    path = add_run(root, raw)
    (root / "task-go_eeg.json").write_text('{"InstitutionName": "Here", "TaskName": "general"}')
    (root / "task-no_eeg.json").write_text('{"Instructions": "for another task"}')
    (outcome,) = clean_study(root, tmp_path / "out", fmt=fmt, bads="+A1", report=False)
    source = mne_bids.read_raw_bids(path, verbose="error")
    back = mne_bids.read_raw_bids(
        mne_bids.get_bids_path_from_fname(outcome.cleaned), verbose="error"
    )
    assert (back.ch_names, back.info["bads"]) == (raw.ch_names, ["+A1"])
    np.testing.assert_allclose(own_positions(back.info), own_positions(source.info))
    fields = json.loads(outcome.cleaned.with_suffix(".json").read_text())
    assert (fields["InstitutionName"], fields["TaskName"]) == ("Here", "go")
    assert "Instructions" not in fields


def test_users_montage_reaches_the_export(root, tmp_path):
    options = {"subjects": "02", "fmt": "brainvision", "montage": "biosemi64", "report": False}
    (outcome,) = clean_study(root, tmp_path / "out", **options)
    back = mne_bids.read_raw_bids(
        mne_bids.get_bids_path_from_fname(outcome.cleaned), verbose="error"
    )
    expected = back.copy().set_montage("biosemi64", on_missing="ignore")
    np.testing.assert_allclose(
        own_positions(back.info)[0], own_positions(expected.info)[0], atol=1e-6
    )


def test_descriptions_and_caps_stay_apart(tmp_path):
    root = tmp_path / "bids"
    for description in "ab":
        add_run(root, blinking(), description=description)
    for acquisition, n_channels in (("small", 12), ("large", 16)):
        add_run(root, blinking(n_channels).set_montage(None), acquisition=acquisition, session="a")
    outcomes = clean_study(root, tmp_path / "out", fmt="brainvision", share_fit=True, report=False)
    assert [outcome.status for outcome in outcomes] == ["cleaned"] * 4
    assert len({outcome.cleaned for outcome in outcomes}) == 4


def test_no_recording_is_left_out_in_silence(tmp_path, capsys):
    root = tmp_path / "bids"
    add_run(root, blinking(), task="noise")
    (root / "sub-03/ieeg/sub-03_task-a_ieeg.mefd").mkdir(parents=True)
    (root / "sub-03/meg/sub-03_task-b_meg").mkdir(parents=True)
    (root / "sub-03/ieeg/sub-03_task-c_ieeg.nwb").touch()
    (root / "sub-03/meg/sub-03_task-noise_meg.fif").touch()
    assert main(["clean", str(root), f"--out={tmp_path / 'out'}", "--no-report"]) == 1
    said = capsys.readouterr()
    assert "task-noise: removed" in said.out
    assert "task-noise_meg.fif" in said.out
    for name in ("a_ieeg.mefd:", "b_meg:", "c_ieeg.nwb:"):
        assert name in said.err


def test_one_subjects_ica_is_not_applied_to_others(root, tmp_path, capsys):
    (outcome,) = clean_study(root, tmp_path / "out", subjects="02", report=False)
    words = ["apply", str(root), f"--ica={outcome.ica}", f"--out={tmp_path / 'all'}", "--no-report"]
    for more in ([], ["--subject=01"]):
        assert main([*words, *more]) == 1
        assert "--any-subject" in capsys.readouterr().err
    assert not (tmp_path / "all").exists()
    assert main([*words, "--subject=02"]) == 0
    assert main([*words, "--any-subject"]) == 0


@pytest.mark.parametrize(
    ("out", "filters", "message"),
    [
        (".", {}, "mixed into the BIDS dataset"),
        ("sub-01", {}, "mixed into the BIDS dataset"),
        ("../out", {"subjects": ["01", "3"]}, "subject '3'"),
        ("../out", {"subjects": "01", "tasks": "no"}, "task 'no'"),
    ],
)
def test_refusals(root, out, filters, message):
    with pytest.raises(ValueError, match=message):
        clean_study(root, root / out, overwrite=True, **filters)
