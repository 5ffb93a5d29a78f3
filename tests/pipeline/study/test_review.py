import csv
import shutil
from pathlib import Path

import mne
import numpy as np
import pytest

from mne_thinica import clean_study, read_ica
from mne_thinica.cli import main
from mne_thinica.pipeline.study import manifest, results, work
from mne_thinica.simulation import simulate_raw

pytestmark = pytest.mark.filterwarnings("ignore::mne_thinica.CleaningWarning")
TABLE = Path("out/x_components.tsv")
RELEASED = Path(__file__).parent / "data" / "released_study"


@pytest.fixture(scope="module")
def recording():
    return simulate_raw(n_channels=16, duration=60, sfreq=128, artifacts=["blink"]).raw


@pytest.fixture(autouse=True)
def _inside(tmp_path, monkeypatch, recording):
    monkeypatch.chdir(tmp_path)
    recording.save("x.fif", verbose="error")


def study(source="x.fif", **options):
    return clean_study(source, "out", **{"report": False, "n_components": 4} | options)[0]


def rows_of(path):
    with Path(path).open(encoding="utf-8", newline="") as stream:
        return list(csv.DictReader(stream, delimiter="\t"))


def edit(path, changes, encoding="utf-8-sig", delimiter="\t"):
    """Save a table as a spreadsheet would: sorted, quoted, with CRLF and an empty last row."""
    rows = [row | changes.get(index, {}) for index, row in enumerate(rows_of(path))]
    columns = list(dict.fromkeys(column for row in rows for column in row))
    with Path(path).open("w", encoding=encoding, newline="") as stream:
        writer = csv.DictWriter(stream, columns, delimiter=delimiter, quoting=csv.QUOTE_ALL)
        writer.writerow({column: column.replace("_a", " A") for column in columns})
        writer.writerows([*reversed(rows), {}])


def assert_all_agree(outcome, source, exclude):
    ica, rows = read_ica(outcome.ica), rows_of(outcome.components)
    assert ica.exclude == exclude
    assert [int(row["component"]) for row in rows if row["status"] == "bad"] == exclude
    cleaned = mne.io.read_raw(outcome.cleaned)
    np.testing.assert_allclose(cleaned.get_data(), ica.apply(source.copy()).get_data(), atol=1e-9)
    (row,) = rows_of("out/summary.tsv")
    assert [name[:6] for name in row["removed"].split(", ")] == [f"ICA{i:03}" for i in exclude]
    assert row["status"] == "cleaned"
    for text in (row["review"], cleaned.info["description"], str(ica.findings_), str(rows)):
        assert "reviewer" in text


@pytest.mark.parametrize("is_bids", [False, True])
def test_review_cycle(is_bids, recording, monkeypatch):
    source = "x.fif"
    if is_bids:
        mne_bids = pytest.importorskip("mne_bids")
        pytest.importorskip("pybv")
        path = mne_bids.BIDSPath("01", task="rest", root=(source := "bids"), datatype="eeg")
        mne_bids.write_raw_bids(
            recording, path, format="BrainVision", allow_preload=True, verbose="error"
        )
    first = study(source, report=True)
    assert (read_ica(first.ica).exclude, first.review) == ([0], "")
    edit(first.components, {0: {"status": "Good "}, 3: {"status": "BAD", "why": "-5 µV, noisy"}})
    with monkeypatch.context() as patch:
        patch.delattr(work, "fit_cleaning")
        outcome = study(source, report=True)
    for options in ({}, {"overwrite": True}):
        assert outcome.review == "A reviewer kept ICA000 and removed ICA003."
        assert_all_agree(outcome, recording, [3])
        for page in (outcome.report, Path("out/summary.html")):
            assert outcome.review in page.read_text("utf-8")
        assert rows_of(outcome.components)[3]["why"] == "'-5 µV, noisy"
        outcome = study(source, report=True, **options)
        assert outcome.status == ("cleaned" if options else "skipped")
    assert_all_agree(outcome, recording, [3])
    edit(first.components, {0: {"status": "bad"}})
    assert_all_agree(study(source, report=True), recording, [0, 3])
    assert "Kept" not in str(read_ica(first.ica).findings_) + str(rows_of(first.components))


@pytest.mark.parametrize(
    ("encoding", "delimiter"), [("utf-16", "\t"), ("cp1252", ";"), ("utf-8", ",")]
)
def test_table_as_spreadsheets_save_it(encoding, delimiter):
    study()
    edit(TABLE, {}, encoding, delimiter)
    assert study().status == "skipped"
    TABLE.unlink()
    assert study().status == "skipped"
    edit(TABLE, {0: {"status": "good", "annotate_author": "Zoë"}}, encoding, delimiter)
    assert study().review == "A reviewer kept ICA000."
    assert rows_of(TABLE)[0]["annotate_author"] == "Zoë"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"status": "remove"}, "Line 3 of .* has the status 'remove'"),
        ({"component": "9"}, "there are 0 to 3"),
        ({"component": "3"}, "a second time"),
        ({"fit": "fit-00000000"}, "another fit or recording"),
        (None, "no row for component 3"),
    ],
)
def test_table_that_cannot_be_obeyed_changes_nothing(change, message):
    study()
    if change:
        edit(TABLE, {2: change})
    else:
        TABLE.write_text("\n".join(TABLE.read_text().splitlines()[:-1]))
    before = {path: path.read_bytes() for path in Path("out").glob("x*")}
    for overwrite in (False, True):
        with pytest.warns(RuntimeWarning, match=message):
            assert study(overwrite=overwrite).status == "refused"
    assert {path: path.read_bytes() for path in Path("out").glob("x*")} == before
    assert rows_of("out/summary.tsv")[0]["status"] == "outdated"


def test_decision_follows_its_component_to_another_number(recording):
    hum = 6e-4 * np.sin(2 * np.pi * 50 * recording.times)
    raw = recording.copy().apply_function(lambda x: x + hum, ["T7", "T8"])
    raw.save("x.fif", overwrite=True, verbose="error")
    assert study(targets="blink", n_components=1).removed == ("ICA000 blink",)
    edit(TABLE, {0: {"status": "good"}})
    outcome = study(targets="line,blink", bads="O2", overwrite=True)
    ica = read_ica(outcome.ica)
    assert ica.labels_["blink"] != [0]
    assert ica.exclude == ica.labels_["line"] != []
    assert "earlier fit" not in str(outcome.concerns)


def test_decision_without_a_match_is_asked_again():
    study()
    edit(TABLE, {3: {"status": "bad"}})
    fewer = {"n_components": 2, "overwrite": True}
    for _ in range(2):
        outcome = study(**fewer)
        assert read_ica(outcome.ica).exclude == [0]
        assert "had removed ICA003 of an earlier fit" in str(outcome.concerns)
    assert read_ica(study(overwrite=True).ica).exclude == [0, 3]
    study(**fewer)
    edit(TABLE, {0: {"annotate_author": "AB"}})
    assert "earlier fit" not in str(study(n_components=2).concerns)


def test_old_numbers_never_reach_other_components():
    study()
    edit(TABLE, {2: {"status": "bad"}, 3: {"status": "bad"}})
    stale = TABLE.read_bytes()
    other = simulate_raw(n_channels=16, duration=60, sfreq=128, artifacts=["blink"], rng=5).raw
    other.save("x.fif", overwrite=True, verbose="error")
    outcome = study(overwrite=True)
    assert not {2, 3} & {*read_ica(outcome.ica).exclude}
    assert str(outcome.concerns).count("earlier fit") == 2
    TABLE.write_bytes(stale)  # from a spreadsheet that was still open
    with pytest.warns(RuntimeWarning, match="another fit"):
        study()


@pytest.mark.parametrize("lost", ["x-ica.fif", ".mne-thinica/done/x.json"])
def test_decision_survives_a_lost_file(lost, recording):
    study()
    edit(TABLE, {3: {"status": "bad"}})
    Path("out", lost).unlink()
    assert_all_agree(study(overwrite=lost.endswith("json")), recording, [0, 3])


def test_edit_during_the_work_is_not_lost(monkeypatch, recording):
    study()
    with monkeypatch.context() as patch:
        patch.setattr(
            results, "variance_removed", lambda *_: edit(TABLE, {3: {"status": "bad"}}) or {}
        )
        with pytest.warns(RuntimeWarning, match="edited meanwhile"):
            study(overwrite=True)
    assert_all_agree(study(), recording, [0, 3])


def test_decision_in_a_shared_fit_is_that_runs_alone():
    shutil.copy("x.fif", "y.fif")
    options = {"report": False, "share_fit": True, "n_components": 4}
    clean_study("?.fif", "out", **options)
    edit(TABLE, {0: {"status": "good"}})
    for overwrite in (False, True):
        outcomes = clean_study("?.fif", "out", overwrite=overwrite, **options)
        assert [read_ica(outcome.ica).exclude for outcome in outcomes] == [[], [0]]


def test_review_of_an_applied_ica(recording):
    ica = read_ica(study().ica)
    words = ["apply", "x.fif", "--ica=out/x-ica.fif", "--out=mine", "--no-report"]
    assert main(words) == 0
    edit("mine/x_components.tsv", {3: {"status": "bad"}})
    for more, exclude in [([], [0, 3]), (["--overwrite", "--exclude", "2"], [2])]:
        assert main([*words, *more]) == 0
        ica.exclude = exclude
        cleaned = mne.io.read_raw("mine/x_clean_raw.fif").get_data()
        np.testing.assert_allclose(cleaned, ica.apply(recording.copy()).get_data(), atol=1e-9)


def test_table_saved_under_another_ending_is_named(capsys):
    study()
    Path("out/x_components.csv").write_text("component,status")
    assert main(["clean", "x.fif", "--out=out", "--no-report", "--n-components=4"]) == 0
    assert "x_components.csv is not read" in capsys.readouterr().out


@pytest.mark.parametrize("version", ["0.1.0", "9.0.0"])
def test_study_of_the_first_release_opens_whole(version, monkeypatch):
    monkeypatch.setattr(manifest, "__version__", version)
    monkeypatch.delattr(work, "fit_cleaning")
    shutil.copytree(RELEASED, ".", dirs_exist_ok=True)
    (old,) = rows_of("out/summary.tsv")
    outcome = study("x_raw.fif", n_components=3)
    assert (outcome.status, outcome.removed) == ("skipped", ("ICA000 blink",))
    for path in (outcome.cleaned, outcome.ica):
        assert path.read_bytes() == (RELEASED / "out" / path.name).read_bytes()
    (row,) = rows_of("out/summary.tsv")
    assert old.items() - row.items() == {("source", old["source"])}
    assert "did not verify" in row["concerns"]
    source, ica = mne.io.read_raw("x_raw.fif", preload=True), read_ica(outcome.ica)
    cleaned = mne.io.read_raw(outcome.cleaned).get_data()
    np.testing.assert_allclose(ica.apply(source.copy()).get_data(), cleaned, atol=1e-10)
    edit(outcome.components, {2: {"status": "bad"}})
    outcome = study("x_raw.fif", n_components=3)
    assert_all_agree(outcome, source, [0, 2])
    np.testing.assert_allclose(read_ica(outcome.ica).filters_, ica.filters_)
    assert "did not verify" not in str(outcome.concerns)
