import errno
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import mne
import numpy as np
import pytest

from mne_thinica import SubbandICA, clean, read_ica
from mne_thinica.cli import main
from mne_thinica.pipeline.study import results, settings
from mne_thinica.pipeline.study.channels import match_channels
from mne_thinica.simulation import simulate_raw

CLEANED = "out/x_clean_raw.fif"


@pytest.fixture(scope="module")
def recording():
    """Blinks, in a cap whose names are as untidy as PhysioNet's."""
    raw = simulate_raw(n_channels=12, duration=40, sfreq=128, artifacts=["blink"], leads=True).raw
    raw.set_montage(None).set_channel_types(dict.fromkeys(raw.ch_names, "eeg"))
    raw.rename_channels({name: f"{name}." for name in raw.ch_names[:12]} | {"VEOG": "EXG1"})
    return raw.drop_channels("HEOG").set_annotations(
        mne.Annotations([3, 9], [0, 1], ["go", "stop"])
    )


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, recording):
    monkeypatch.chdir(tmp_path)
    recording.save("x.fif", verbose="error")
    return tmp_path


def run(words, *more):
    return main([*words.split(), *more])


def clean_x(options=""):
    return run(f"clean x.fif --out out --no-report {options}")


def read(path):
    return mne.io.read_raw(path, preload=True, verbose="error")


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def assert_same(first, second, tolerance=1e-10):
    np.testing.assert_allclose(first.get_data(), second.get_data(), rtol=1e-6, atol=tolerance)


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "mne_thinica", "clean", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--targets" in result.stdout
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "argparse" in imported
    assert not imported & {"mne", "numpy"}


def test_demo(capsys):
    assert run("demo --out demo") == 0
    said = capsys.readouterr().out
    assert "simulated" in said
    assert float(said.split("truth is ")[1].split("%")[0]) < 10
    assert Path("demo/simulated_eeg_report.html").is_file()
    assert run("demo --out demo") == 0
    assert "skipped" in capsys.readouterr().out
    shutil.copy("x.fif", "demo/simulated_eeg.fif")
    assert run("demo --out demo") == 1
    assert Path("demo/simulated_eeg.fif").read_bytes() == Path("x.fif").read_bytes()


def test_sys_info(capsys):
    assert run("sys-info") == 0
    said = capsys.readouterr().out
    assert "mne-thinica" in said
    assert mne.__version__ in said


def test_clean_equals_the_function(capsys):
    assert run("clean x.fif --out out") == 0
    assert "'ECG' is treated as ecg" in capsys.readouterr().out
    expected, ica = clean(read("x.fif"))
    assert read_ica("out/x-ica.fif").exclude == ica.exclude != []
    assert_same(read(CLEANED), expected)
    assert list(read(CLEANED).annotations.description) == ["go", "stop"]
    assert "treated by their names" in Path("out/x_report.html").read_text("utf-8")


def test_options_reach_the_cleaning(recording):
    options = "--bads o1,O2 cz --eog exg1 --targets Blink --method subband --n-components 3"
    assert clean_x(f"{options} --montage biosemi64 --removal wavelet") == 0
    cleaned, ica = read(CLEANED), read_ica("out/x-ica.fif")
    assert isinstance(ica, SubbandICA)
    assert (ica.n_components_, list(ica.labels_)) == (3, ["blink"])
    assert cleaned.info["bads"] == ["O1.", "O2.", "Cz."]
    assert cleaned.get_channel_types("EXG1") == ["eog"]
    assert not {"O1.", "EXG1"} & {*ica.ch_names}
    assert cleaned.get_montage().get_positions()["ch_pos"]["Fp1."][1] > 0.05
    assert_same(cleaned, ica.apply(recording.copy(), removal="wavelet"), 1e-9)


def test_montage_file():
    Path("cap.sfp").write_text("FP1 -3 8 1\nFP2 3 8 1\nO1 -3 -8 1\nO2 3 -8 1\nCZ 0 0 9\n")
    assert clean_x("--montage cap.sfp") == 0
    assert read(CLEANED).get_montage().get_positions()["ch_pos"]["O2."][1] < 0
    assert "no position for" in Path("out/summary.tsv").read_text()


def test_channel_matching():
    names = ["EEG Fp1-Ref", "EEG Fp2-Ref", "C3-A2", "C3-A1", "MEG 0113", "cz", "Cz"]
    typed = ["fp1", "EEG Fp2", "MEG0113 c3-a1", "Cz"]
    assert match_channels(typed, names, "bads") == [names[i] for i in (0, 1, 4, 3, 6)]
    for word, message in [("C3", "ambiguous"), ("CZ", "ambiguous"), ("Fp", "not one of")]:
        with pytest.raises(ValueError, match=message):
            match_channels([word], names, "bads")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("clean gone.edf", "gone.edf: There is no such file"),
        ("clean junk.edf", "junk.edf: MNE cannot read"),
        ("clean short.fif", "short.fif: The file is damaged or was cut short"),
        ("clean x.fif --bads Zz", "'Zz' in bads is not one of the channels"),
        ("clean x.fif --targets blnk", "'blnk' in targets is none of blink"),
        ("clean x.fif --targets auto blink", "'auto' alone"),
        ("clean x.fif --eog EXG1 --ecg exg1", "both as eog and as ecg"),
        ("clean x.fif --montage nowhere", "neither a file nor one of MNE's"),
        ("clean x.fif --montage junk.edf", "cannot read the montage"),
        ("clean x.fif --montage EGI_256", "none of the recording's electrodes"),
        ("clean x.fif --n-components 0", "at least 1"),
        ("clean x.fif --n-components 40", "rank"),
        ("clean x.fif --n-components 3 --n-spare 2", "n_spare has no effect"),
        ("clean x.fif --iclabel-threshold 0.9", "unless iclabel is among the targets"),
        ("clean x.fif --targets iclabel --iclabel-threshold 80", "between 0 and 1"),
        ("clean x.fif --repair pops", "'channels', 'bursts'"),
        ("clean x.fif --read-option colour=red", "colour"),
        ("clean x.fif --n-jobs 0", "at least 1"),
        ("clean x.fif --subject 01", "needs a BIDS root"),
        ("apply x.fif --ica junk.edf", "not an ICA file"),
    ],
)
def test_bad_input_gets_one_line(words, message, capsys):
    Path("junk.edf").write_text("junk")
    Path("short.fif").write_bytes(Path("x.fif").read_bytes()[:100_000])
    assert run(f"{words} --out out") == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert not contents("out")


def test_bad_option_gets_one_line(capsys):
    with pytest.raises(SystemExit, match="2"):
        clean_x("--method fast")
    (line,) = capsys.readouterr().err.splitlines()
    assert "thin" in line


@pytest.mark.parametrize(
    ("option", "extra"),
    [("--format edf", "export"), ("--n-jobs 2", "parallel"), ("--scheduler here", "dask")],
)
def test_missing_extra_is_named(option, extra, monkeypatch, capsys):
    monkeypatch.setattr(settings, "find_spec", lambda package: None)
    assert clean_x(option) == 1
    assert f"mne-thinica[{extra}]" in capsys.readouterr().err


def test_rerun_skips_or_refuses(recording, capsys):
    assert clean_x() == 0
    first = contents("out")
    os.utime("x.fif", (0, 0))
    assert clean_x() == 0
    assert "skipped" in capsys.readouterr().out
    assert clean_x("--targets saccade") == 1
    assert "x_clean_raw.fif exists, but was made with other settings" in capsys.readouterr().err
    assert contents("out") == first
    recording.copy().apply_function(lambda x: -x).save("x.fif", overwrite=True, verbose="error")
    assert clean_x() == 1
    assert "x.fif changed" in capsys.readouterr().err
    assert Path(CLEANED).read_bytes() == first[Path(CLEANED)]
    assert clean_x("--overwrite") == 0
    assert Path(CLEANED).read_bytes() != first[Path(CLEANED)]


def test_missing_results_are_made_and_stale_ones_go():
    assert clean_x() == 0
    Path(CLEANED).unlink()
    assert run("clean x.fif --out out") == 0
    assert Path(CLEANED).is_file()
    assert Path("out/x_report.html").is_file()
    assert clean_x("--targets saccade --overwrite") == 0
    assert not Path("out/x_report.html").exists()


@pytest.mark.parametrize("name", ["x_clean_raw.fif", "x-ica.fif", "summary.tsv"])
def test_foreign_file_is_kept(name, capsys):
    Path("out").mkdir()
    Path("out", name).write_text("mine")
    assert clean_x() == 1
    assert name in capsys.readouterr().err
    assert contents("out") == {Path("out", name): b"mine"}
    assert clean_x("--overwrite") == 0


def test_edited_result_is_kept(capsys):
    assert clean_x() == 0
    ica = read_ica("out/x-ica.fif")
    ica.exclude = []
    ica.save("out/x-ica.fif", overwrite=True)
    assert clean_x() == 1
    assert "x-ica.fif exists" in capsys.readouterr().err
    assert read_ica("out/x-ica.fif").exclude == []


def test_input_is_never_replaced(capsys):
    shutil.copy("x.fif", "x_clean_raw.fif")
    before = contents(".")
    assert run("clean x.fif x_clean_raw.fif --out . --overwrite --no-report") == 1
    assert "is an input" in capsys.readouterr().err
    assert before.items() <= contents(".").items()


@pytest.mark.parametrize(
    ("fault", "status"),
    [(OSError(errno.ENOSPC, "No space left on device"), 1), (KeyboardInterrupt(), 130)],
)
def test_fault_while_writing_harms_nothing(fault, status, monkeypatch):
    def fail(path, *args, **kwargs):
        path.write_text("half")
        raise fault

    assert clean_x() == 0
    earlier = {path: path.read_bytes() for path in Path("out").glob("x*")}
    monkeypatch.setattr(results, "write_page", fail)
    assert run("clean x.fif --out out --targets saccade --overwrite") == status
    assert {path: path.read_bytes() for path in Path("out").glob("x*")} == earlier
    assert not list(Path("out").glob(".partial*"))


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs POSIX signals")
def test_kill_between_two_renames(capsys):
    script = """
import os, pathlib, signal, sys
from mne_thinica.cli import main
replace = pathlib.Path.replace
def die(self, target):
    if target.name == "x_clean_raw.fif":
        os.kill(os.getpid(), signal.SIGKILL)
    return replace(self, target)
pathlib.Path.replace = die
main(sys.argv[1:])
"""
    assert clean_x() == 0
    earlier = Path(CLEANED).read_bytes()
    words = ["clean", "x.fif", "--out=out", "--no-report", "--targets=saccade", "--overwrite"]
    assert subprocess.run([sys.executable, "-c", script, *words]).returncode == -signal.SIGKILL
    assert Path(CLEANED).read_bytes() == earlier
    assert clean_x() == 1
    assert "\toutdated\t" in Path("out/summary.tsv").read_text()
    assert clean_x("--targets saccade") == 0
    assert "skipped" not in capsys.readouterr().out
    assert_same(read(CLEANED), read_ica("out/x-ica.fif").apply(read("x.fif")))
    assert not list(Path("out").glob(".partial*"))


def test_apply(recording, capsys):
    assert clean_x("--n-components 4") == 0
    saved, ica = Path("out/x-ica.fif").read_bytes(), read_ica("out/x-ica.fif")
    apply = "apply x.fif --ica out/x-ica.fif --overwrite --out"
    assert run(f"{apply} same") == 0
    assert Path("same/x_report.html").is_file()
    assert_same(read("same/x_clean_raw.fif"), read(CLEANED))
    assert run(f"{apply} out --no-report --exclude 2,3") == 0
    assert Path("out/x-ica.fif").read_bytes() == saved
    assert ica.exclude != [2, 3]
    ica.exclude = [2, 3]
    assert_same(read(CLEANED), ica.apply(recording.copy()))
    assert run(f"{apply} out --no-report --exclude") == 0
    assert_same(read(CLEANED), recording)
    assert run(f"{apply} out --exclude 4") == 1
    assert "components 0 to 3" in capsys.readouterr().err


def test_apply_takes_an_ica_of_mne(recording):
    pytest.importorskip("sklearn")
    ica = mne.preprocessing.ICA(2, random_state=0)
    ica.fit(recording.copy().filter(1, None), verbose="error").save("plain-ica.fif")
    assert run("apply x.fif --ica plain-ica.fif --exclude 1 --out out") == 0
    assert_same(read(CLEANED), ica.apply(recording.copy(), exclude=[1]))


def test_real_recordings(data_folder):
    blinking = next(data_folder.rglob("S001R03.edf"))
    shutil.copy(blinking, "séance 1.v2 脑.EDF")
    assert main(["clean", "séance 1.v2 脑.EDF", "--out=out", "--bads=T9", "--no-report"]) == 0
    before, after = (
        read(path).pick("Fpz.").filter(1, 8).get_data()[0]
        for path in (blinking, "out/séance 1.v2 脑_clean_raw.fif")
    )
    peaks = before > 0.5 * before.max()
    assert abs(after[peaks].mean()) < 0.1 * before[peaks].mean()
