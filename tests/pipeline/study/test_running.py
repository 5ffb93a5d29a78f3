import csv
import os
import re
import shutil
import threading
import warnings
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import unquote

import mne
import numpy as np
import pytest

from mne_thinica import CleaningWarning, clean, clean_study, read_ica
from mne_thinica.adapters.files import staged
from mne_thinica.cli import main
from mne_thinica.pipeline.study import results, work
from mne_thinica.simulation import plant_artifacts, simulate_raw


@pytest.fixture(scope="module")
def recording():
    return simulate_raw(n_channels=12, duration=40, sfreq=128, artifacts=["blink"]).raw


@pytest.fixture(autouse=True)
def _inside(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(raw, name, **options):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    raw.save(name, verbose="error", **options)
    return name


def read(path):
    return mne.io.read_raw(path, preload=True, verbose="error")


def study(inputs, **options):
    return clean_study(inputs, "out", **{"report": False, "targets": "blink"} | options)


def summary():
    with Path("out/summary.tsv").open(encoding="utf-8", newline="") as stream:
        return list(csv.DictReader(stream, delimiter="\t"))


def test_broken_recording_does_not_stop_the_rest(recording):
    Path("a.fif").write_text("junk")
    save(recording, "b.fif")
    with pytest.warns(RuntimeWarning, match=r"(?s)1 of 2 recordings.*a\.fif: MNE cannot read"):
        outcomes = study("*.fif")
    assert [outcome.status for outcome in outcomes] == ["failed", "cleaned"]
    assert [row["status"] for row in summary()] == ["failed", "cleaned"]
    save(recording, "a.fif", overwrite=True)
    assert [outcome.status for outcome in study("*.fif")] == ["cleaned", "skipped"]
    assert [row["status"] for row in summary()] == ["cleaned", "cleaned"]


def test_names_do_not_collide(recording):
    paths = [save(recording, name) for name in ("a/x.fif", "b/x.fif", "y.fif", "y.fif.gz")]
    outcomes = study([*paths, "./a/../y.fif"])
    assert [outcome.name for outcome in outcomes] == ["a/x", "b/x", "y_fif", "y_fif_gz"]
    assert all(outcome.cleaned.is_file() for outcome in outcomes)
    assert [(one.name, one.status) for one in study("b/x.fif")] == [("b/x", "skipped")]


def test_folder_filled_by_several_commands(recording):
    (first,) = study(save(recording, "a/x.fif"))
    earlier = first.cleaned.read_bytes()
    study(save(recording, "b/x.fif"), bads="Cz", overwrite=True)
    assert first.cleaned.read_bytes() == earlier
    rows = [(row["recording"], row["rank"], row["settings"]) for row in summary()]
    assert rows == [("b/x", "11", "targets=blink bads=Cz"), ("x", "12", "targets=blink")]
    first.cleaned.unlink()
    study("b/x.fif", bads="Cz")
    assert [row["status"] for row in summary()] == ["outdated", "cleaned"]


def test_pattern_that_catches_earlier_results(recording):
    save(recording, "out/x.fif")
    assert [outcome.status for outcome in study("out/*")] == ["cleaned"]
    assert [outcome.status for outcome in study("out/*")] == ["skipped"]


def test_copied_study_is_still_finished(recording):
    Path("here").mkdir()
    clean_study(save(recording, "here/x.fif"), "here/out", report=False)
    shutil.copytree("here", "there", copy_function=shutil.copyfile)
    (outcome,) = clean_study("there/x.fif", "there/out", report=False)
    assert (outcome.status, outcome.source) == ("skipped", Path("there/x.fif").resolve())


def test_two_commands_at_once_both_finish(recording, monkeypatch):
    outcomes, measure = [], results.variance_removed
    second = threading.Thread(target=lambda: outcomes.extend(study("x.fif")))
    is_waiting = threading.Event()

    def start_the_second(*arguments):
        """Let it sweep and fit while the first has its files half written."""
        monkeypatch.setattr(work, "_one_at_a_time", threading.Lock())
        monkeypatch.setattr(work, "_open_runs", lambda task: is_waiting.set() or open_runs(task))
        second.start()
        assert is_waiting.wait(60)
        return measure(*arguments)

    open_runs = work._open_runs
    monkeypatch.setattr(results, "variance_removed", start_the_second)
    with warnings.catch_warnings(), mne.use_log_level("warning"):  # which threads would mix up
        outcomes += study(save(recording, "x.fif"))
        second.join()
    assert sorted(outcome.status for outcome in outcomes) == ["cleaned", "skipped"]


def test_input_on_another_drive(recording, monkeypatch):
    def refuse(path, start):
        raise ValueError("path is on mount 'D:', start on mount 'C:'")

    study(save(recording, "x.fif"))
    Path("out").rename("moved")
    monkeypatch.setattr(os.path, "relpath", refuse)
    assert clean_study("x.fif", "moved", report=False, overwrite=True)[0].status == "cleaned"
    assert clean_study("x.fif", "moved", report=False)[0].status == "skipped"


def test_results_are_written_in_an_ordinary_folder():
    """On Windows a file keeps the access rights of the folder in which it was made."""
    Path("usual").mkdir()
    with staged(Path("x.txt")) as path:
        assert path.parent.stat().st_mode == Path("usual").stat().st_mode


def test_summary_leads_to_the_cleanings_that_failed(capsys):
    rng, spoilt = np.random.default_rng(0), {2: 60, 5: 20, 7: 5}  # seconds between rewirings
    for seed in range(9):
        raw = simulate_raw(n_channels=19, duration=60, sfreq=128, artifacts=["blink"], rng=seed).raw
        for start in range(0, 60, spoilt[seed]) if seed in spoilt else ():
            part = slice(128 * start, 128 * (start + spoilt[seed]))
            raw[:, part] = rng.permutation(raw[:, part][0])
        if seed == 0:
            raw["T7"] = 2e-4 * rng.standard_normal(raw.n_times)
        save(raw, f"{seed}.fif")
    for _ in range(2):  # the second time from the records alone
        assert main(["clean", "*.fif", "--out=out", "--no-report", "--n-spare=0"]) == 0
        rows = summary()
        tally = "9 processed, 3 to check"
        assert capsys.readouterr().out.splitlines()[-1].startswith(tally)
    assert {row["recording"] for row in rows[:3]} == {"2", "5", "7"}
    assert all(row["concerns"] != "n/a" for row in rows[:3])
    for row in rows[3:]:
        assert row["concerns"] == "n/a"
        assert float(row["blink_left"]) < 0.2
        assert 5 < float(row["blinks_per_minute"]) < 30
        assert row["bad_channels"] == ("T7" if row["recording"] == "0" else "n/a")
    page = Path("out/summary.html").read_text("utf-8")
    assert tally in page
    assert "from 6 of 9 recordings with Thin ICA" in page


def test_recording_without_blinks_among_others_is_in_doubt(recording):
    save(simulate_raw(n_channels=12, duration=40, sfreq=128, artifacts=[]).raw, "z.fif")
    assert study("z.fif")[0].concerns == ()
    outcomes = study([save(recording, "a.fif"), save(recording, "b.fif"), "z.fif"])
    assert [bool(outcome.concerns) for outcome in outcomes] == [False, False, True]
    assert summary()[0]["concerns"].startswith("No blink was found")


def test_doubt_is_one_warning(recording):
    raw = recording.copy().apply_function(lambda x: 0 * x, recording.ch_names[-4:])
    with pytest.warns(CleaningWarning, match="2 recordings to check") as caught:
        outcomes = study([save(raw, "a.fif"), save(raw, "b.fif")])
    assert len(caught) == 1
    assert outcomes[0].concerns[0] in str(caught[0].message)


def test_reviewer_can_add_what_was_missed():
    simulation = simulate_raw(n_channels=19, duration=40, sfreq=160, artifacts=["blink", "line"])
    outcome = study(save(simulation.raw, "x.fif"))[0]
    expected = clean(simulation.raw, "blink")[0].get_data()
    np.testing.assert_allclose(read(outcome.cleaned).get_data(), expected, atol=1e-9)
    lines = outcome.components.read_text("utf-8").splitlines()
    assert len(lines) == 1 + len(outcome.removed) + 8
    marked = [re.sub("good(?=\t[^\t]*line)", "bad", line) for line in lines]
    outcome.components.write_text("\n".join(marked), "utf-8")
    assert "A reviewer removed" in study("x.fif")[0].review
    hum = np.exp(2j * np.pi * 50 * simulation.raw.times)
    before, after = (np.linalg.norm(x @ hum) for x in (expected, read(outcome.cleaned).get_data()))
    assert after < 0.2 * before


@pytest.mark.filterwarnings("ignore::mne_thinica.CleaningWarning")
@pytest.mark.parametrize("most_loaded", [2**24, 0])
def test_repair(most_loaded, monkeypatch):
    brain = simulate_raw(n_channels=19, duration=40, sfreq=128, artifacts=[]).raw
    save(plant_artifacts(brain, ["blink", "noisy", "movement"]).raw, "x.fif")
    expected, ica = clean(read("x.fif"), repair=True)
    with monkeypatch.context() as patch:
        patch.setattr(work, "_MOST_LOADED", most_loaded)
        if not most_loaded:
            patch.delattr(mne.io.BaseRaw, "load_data")
        assert main(["clean", "x.fif", "--out=out", "--no-report", "--repair"]) == 0
    np.testing.assert_allclose(
        read("out/x_clean_raw.fif").get_data(), expected.get_data(), atol=1e-8
    )
    repairs = read_ica("out/x-ica.fif").quality_.repairs
    assert {*repairs.description} >= {"repaired_channel", "repaired_burst"}
    assert len(repairs) == len(ica.quality_.repairs)
    assert study("x.fif", targets="auto", repair=["bursts", "channels"])[0].status == "skipped"


@pytest.mark.filterwarnings("ignore::mne_thinica.CleaningWarning")
def test_iclabel_and_its_threshold():
    pytest.importorskip("mne_icalabel")
    save(simulate_raw(n_channels=32, duration=40, artifacts=["blink"]).raw, "x.fif")
    removed = []
    for threshold in (0.8, 0.999999):
        words = ["--targets=iclabel", f"--iclabel-threshold={threshold}", "--overwrite"]
        assert main(["clean", "x.fif", "--out=out", "--no-report", *words]) == 0
        removed.append(read_ica("out/x-ica.fif").exclude)
    assert removed[0] == clean(read("x.fif"), "iclabel")[1].exclude != []
    assert removed[1] == []
    assert "a probability of 100% or more" in Path("out/summary.html").read_text("utf-8")


def test_summary_puts_outliers_first_and_keeps_names_as_text(recording):
    names = ["=1+1", "@a\tb\nc", '"q" <img src=x> #1%?&']
    paths = [save(recording, f"{name}.fif") for name in names]
    paths.append(save(simulate_raw(n_channels=19, duration=40, artifacts=["blink"]).raw, "z.fif"))
    study(paths, report=True)
    rows = summary()
    assert len(Path("out/summary.tsv").read_text().splitlines()) == 5
    assert [row["recording"] for row in rows] == ["z", names[2], "'=1+1", "'@a b c"]
    assert "rank high" in rows[0]["outlier"]
    assert [row["outlier"] for row in rows[1:]] == ["n/a"] * 3
    assert not any(cell.startswith(tuple("=+-@")) for row in rows for cell in row.values())
    tags = []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.feed(Path("out/summary.html").read_text("utf-8"))
    links = [attributes["href"] for tag, attributes in tags if tag == "a"]
    assert "img" not in dict(tags)
    assert len(links) == 9
    assert all(Path("out", unquote(link)).is_file() and "#" not in link for link in links)


@pytest.mark.parametrize("naming", ["neuromag", "bids"])
@pytest.mark.parametrize("kind", ["raw", "epo"])
def test_split_files_are_one_recording(naming, kind):
    raw = simulate_raw(n_channels=12, duration=60, sfreq=500, artifacts=["blink"]).raw
    inst = raw if kind == "raw" else mne.make_fixed_length_epochs(raw, 2, preload=True)
    save(inst, f"x_{kind}.fif", split_size="2MB", split_naming=naming)
    parts = sorted(Path().glob("*.fif"))
    assert len(parts) > 1
    (outcome,) = study(parts)
    cleaned = read(outcome.cleaned) if kind == "raw" else mne.read_epochs(outcome.cleaned)
    assert cleaned.get_data().shape == inst.get_data().shape


def test_numbered_files_are_not_taken_for_parts(recording):
    assert len(study([save(recording, "x.fif"), save(recording, "x-1.fif")])) == 2


def test_epochs(recording):
    events = mne.make_fixed_length_events(recording, start=1, duration=2)
    epochs = mne.Epochs(recording, events, tmin=-0.5, tmax=1.4, preload=True)
    (outcome,) = study(save(epochs, "x-epo.fif"), report=True)
    cleaned = mne.read_epochs(outcome.cleaned)
    assert outcome.removed == ("ICA000 blink",)
    assert cleaned.baseline == epochs.baseline
    np.testing.assert_allclose(cleaned.get_data(), clean(epochs, "blink")[0].get_data(), atol=1e-9)
    pytest.importorskip("eeglabio")
    (exported,) = study("x-epo.fif", fmt="eeglab", overwrite=True)
    assert not outcome.cleaned.exists()
    (again,) = study(exported.cleaned)
    assert len(mne.read_epochs(again.cleaned)) == len(epochs)


def test_shared_fit(recording):
    paths = [save(recording.copy().crop(t, t + 19), f"{t}.fif") for t in (0, 20)]
    outcomes = study(paths, share_fit=True)
    runs = [read(path) for path in paths]
    for run, outcome in zip(runs, outcomes, strict=True):
        expected = clean(run, "blink", fit_on=runs)[0].get_data()
        np.testing.assert_allclose(read(outcome.cleaned).get_data(), expected, atol=1e-10)
    assert "shared between runs" in Path("out/summary.html").read_text("utf-8")
    outcomes[1].cleaned.unlink()
    assert [one.status for one in study(paths, share_fit=True)] == ["skipped", "cleaned"]
    np.testing.assert_array_equal(*(read_ica(outcome.ica).filters_ for outcome in outcomes))
    with pytest.warns(RuntimeWarning, match="from other input files"):
        study(paths[0], share_fit=True)
    Path("junk.fif").write_text("junk")
    with pytest.warns(RuntimeWarning, match="1 of 3"):
        outcomes = study([*paths, "junk.fif"], share_fit=True, overwrite=True)
    assert "left out of the shared fit" in " ".join(outcomes[0].notes)


@pytest.mark.parametrize("removal", ["subtract", "wavelet"])
@pytest.mark.parametrize("projector", ["active", "inactive"])
def test_large_file_is_cleaned_on_disk(removal, projector, monkeypatch):
    raw = simulate_raw(n_channels=12, duration=100, sfreq=500, artifacts=["blink"], leads=True).raw
    for index, channel in enumerate(raw.info["chs"]):
        channel.update(cal=1e-6 * (index + 1), range=0.5)
    raw.set_eeg_reference(projection=True).set_meas_date(1e9)
    raw.set_annotations(mne.Annotations([20, 50], [1, 0], ["BAD_move", "go"])).crop(3)
    save(raw.apply_proj() if projector == "active" else raw, "x.fif", split_size="2MB")
    with monkeypatch.context() as patch:
        patch.setattr(work, "_MOST_LOADED", 0)
        patch.delattr(mne.io.BaseRaw, "load_data")
        (outcome,) = study("x.fif", removal=removal, report=True)
    cleaned, source = read(outcome.cleaned), read("x.fif")
    expected = read_ica(outcome.ica).apply(source.copy(), removal=removal)
    assert outcome.removed == ("ICA000 blink",)
    np.testing.assert_allclose(cleaned.get_data(), expected.get_data(), atol=1e-10)
    assert cleaned.first_samp == source.first_samp == 1500
    assert cleaned.annotations == source.annotations
    assert cleaned.info["projs"][0]["active"] == (projector == "active")
