import shutil
from pathlib import Path

import mne
import numpy as np
import pytest
from scipy.io import loadmat

from mne_thinica import clean_study, export_study, read_export, read_ica
from mne_thinica.cli import main
from mne_thinica.pipeline.study import work
from tests.pipeline.study.helpers import EXPORTS, WRITERS, edit, read_elsewhere, rows_of, study

pytest.importorskip("pybv")
pytestmark = pytest.mark.filterwarnings(
    "ignore::mne_thinica.CleaningWarning", "ignore:Estimated head radius"
)
EARLIER = Path(__file__).parent / "data"


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.fixture
def reviewed(recording, monkeypatch):
    """A study whose reviewer has kept the blink and removed ICA003. No further fit can be made."""
    edit(study(recording).components, {0: {"status": "good"}, 3: {"status": "bad"}})
    monkeypatch.delattr(work, "fit_cleaning")
    return clean_study("x.fif", "out", report=False)[0]


@pytest.mark.parametrize("fmt", EXPORTS)
def test_export_keeps_the_review_and_the_study(fmt, reviewed, recording, capsys):
    pytest.importorskip(WRITERS[fmt])
    before = contents("out")
    Path("x.fif").unlink()
    assert main(["export", "out", "--out=other", f"--format={fmt}"]) == 0
    assert "A reviewer kept ICA000 and removed ICA003" in capsys.readouterr().out
    assert contents("out") == before
    (outcome,) = export_study("out", "other", fmt)
    assert (outcome.status, outcome.review) == ("skipped", reviewed.review)
    ica = read_ica(outcome.ica)
    assert ica.exclude == [3]
    read = [*read_elsewhere(outcome.cleaned).values()]
    np.testing.assert_allclose(read, 1e6 * ica.apply(recording).get_data(), atol=0.01)
    assert rows_of(outcome.components) == rows_of(reviewed.components)
    (row,) = rows_of("other/summary.tsv")
    assert (row["status"], row["review"]) == ("cleaned", reviewed.review)
    if fmt == "eeglab":
        marks = loadmat(outcome.cleaned, simplify_cells=True)["reject"]["gcompreject"]
        assert np.flatnonzero(marks).tolist() == [3]


def test_later_decision_must_reach_the_data_first(reviewed):
    export_study("out", "other", "brainvision")
    edit(reviewed.components, {0: {"status": "bad"}})
    with pytest.warns(RuntimeWarning, match="decisions that are not in the data yet"):
        assert export_study("out", "other", "brainvision")[0].status == "refused"
    (cleaned,) = clean_study("x.fif", "out", report=False)
    (outcome,) = export_study("out", "other", "brainvision")
    assert (outcome.status, read_ica(outcome.ica).exclude) == ("cleaned", [0, 3])
    np.testing.assert_allclose(*(read_export(o.cleaned)[:][0] for o in (outcome, cleaned)), 1e-6)


def test_edit_in_the_export_is_not_lost_in_silence(reviewed):
    edit(export_study("out", "other", "brainvision")[0].components, {1: {"status": "bad"}})
    with pytest.warns(RuntimeWarning, match="only a copy. Make that change in the study"):
        export_study("out", "other", "brainvision")
    (outcome,) = export_study("out", "other", "brainvision", overwrite=True)
    assert rows_of(outcome.components)[1]["status"] == "good"


def test_export_replaces_no_other_format_and_no_other_study(reviewed):
    export_study("out", "other", "brainvision")
    shutil.copytree("out", "twin")
    for folder, fmt in (("other", "fif"), ("twin", "brainvision"), ("twin", "fif")):
        before = contents(folder)
        with pytest.warns(RuntimeWarning, match="exists, but was made"):
            export_study("out", folder, fmt)
        assert contents(folder).items() >= {i for i in before.items() if "x_" in i[0].name}


def test_another_format_in_the_studys_folder_points_to_export(reviewed):
    with pytest.warns(RuntimeWarning, match="use mne-thinica export"):
        clean_study("x.fif", "out", fmt="brainvision", report=False)


def test_refusals(reviewed):
    with pytest.raises(ValueError, match="another folder"):
        export_study("out", "out", "brainvision", overwrite=True)
    with pytest.raises(ValueError, match="not a cleaned study"):
        export_study(".", "other", "brainvision")
    with pytest.raises(ValueError, match="fmt"):
        export_study("out", "other", "mat")
    reviewed.cleaned.unlink()
    with pytest.warns(RuntimeWarning, match=r"x_clean_raw\.fif is missing or has changed"):
        export_study("out", "other", "brainvision")


def test_one_failure_does_not_stop_the_others(recording, capsys):
    recording.save("a_raw.fif")
    mne.make_fixed_length_epochs(recording, 4).save("b-epo.fif")
    Path("c.edf").write_text("broken")
    with pytest.warns(RuntimeWarning, match="1 of 3"):
        clean_study(".", "out")
    assert main(["export", "out", "--out=other", "--format=brainvision"]) == 1
    said = capsys.readouterr().err
    assert "b-epo: The format brainvision cannot hold Epochs" in said
    assert "c: The study has not cleaned it" in said
    assert Path("other/a_raw_report.html").is_file()
    assert 'href="a_raw_report.html"' in Path("other/summary.html").read_text("utf-8")


@pytest.mark.parametrize("fmt", ["fif", "eeglab"])
def test_epochs_are_exported(fmt, recording):
    pytest.importorskip(WRITERS[fmt])
    epochs = mne.make_fixed_length_epochs(recording, 4, id=7).drop([2])
    cleaned = mne.read_epochs(study(epochs).cleaned)
    back = read_export(export_study("out", "other", fmt)[0].cleaned).load_data()
    np.testing.assert_allclose(back.get_data(), cleaned.get_data(), 1e-6)
    np.testing.assert_array_equal(back.events, epochs.events)


def test_export_of_another_format_has_what_its_tables_hold(recording):
    recording.info["bads"] = ["O1"]
    study(recording, "brainvision")
    (outcome,) = export_study("out", "other", "fif")
    back = mne.io.read_raw(outcome.cleaned)
    assert back.info["bads"] == ["O1"] and back.get_montage() and not outcome.notes


def test_annotation_that_fif_cannot_spell_reaches_the_export(recording):
    recording.set_annotations(mne.Annotations(5, 0, "Тест")).export("x.vhdr", verbose="error")
    clean_study("x.vhdr", "out", report=False)
    (outcome,) = export_study("out", "other", "brainvision")
    assert "Comment,Тест,641," in outcome.cleaned.with_suffix(".vmrk").read_text("utf-8")


@pytest.mark.parametrize("name", ["released_study", "verified_study"])
def test_study_of_an_earlier_release(name):
    shutil.copytree(EARLIER / name, "old")
    (outcome,) = export_study("old/out", "other", "brainvision")
    cleaned = mne.io.read_raw("old/out/x_raw_clean_raw.fif")
    np.testing.assert_allclose(read_export(outcome.cleaned)[:][0], cleaned[:][0], 1e-6)
