"""No decision is lost or invented on its way through other programs."""

import shutil

import pytest

from mne_thinica import clean_study, read_ica
from tests.pipeline.study.helpers import edit, rows_of, study

pytestmark = pytest.mark.filterwarnings("ignore::mne_thinica.CleaningWarning")


def again(**options):
    return clean_study("x.fif", "out", report=False, **options)[0]


@pytest.mark.parametrize("is_obeyed", [False, True])
def test_decisions_outlast_the_hidden_folder(is_obeyed, recording):
    edit(study(recording).components, {0: {"status": "good"}})
    if is_obeyed:
        again()
    shutil.rmtree("out/.mne-thinica")
    with pytest.raises(FileExistsError, match=r"hidden folder \.mne-thinica beside it is missing"):
        again(n_components=3)
    outcome = again(n_components=3, overwrite=True)
    assert (outcome.review, read_ica(outcome.ica).exclude) == ("A reviewer kept ICA000.", [])


def test_no_decision_is_invented_without_the_hidden_folder(recording):
    study(recording)
    shutil.rmtree("out/.mne-thinica")
    outcome = again(targets="line", overwrite=True)
    assert not (outcome.review or outcome.removed or "reviewer" in " ".join(outcome.concerns))


def test_table_without_its_record_and_its_ica_is_not_replaced(recording):
    first = study(recording)
    edit(first.components, {0: {"status": "good"}})
    shutil.rmtree("out/.mne-thinica")
    first.ica.unlink()
    with pytest.warns(RuntimeWarning, match=r"both x-ica\.fif and its record"):
        assert again(n_components=3, overwrite=True).status == "refused"
    assert rows_of(first.components)[0]["status"] == "good"


@pytest.mark.parametrize("missing", ["NA", "NaN", ""])
def test_missing_value_is_no_reviewers_name(missing, recording):
    table = study(recording).components
    changes = {
        index: {column: missing for column, cell in row.items() if cell == "n/a"}
        for index, row in enumerate(rows_of(table))
    }
    edit(table, changes)
    assert again().status == "skipped"
    edit(table, {2: {"status": "bad"}})
    assert again().review == "A reviewer removed ICA002."


@pytest.mark.parametrize(
    ("encoding", "name"),
    [("cp1252", "Zoë Müller"), ("cp1250", "Dvořák"), ("cp1251", "Иванова"), ("cp932", "表田ソ")],
)
def test_table_in_a_code_page_is_obeyed(encoding, name, recording):
    table = study(recording).components
    plain = {
        index: {"status_description": "n/a"} | {"status": row["status"]}
        for index, row in enumerate(rows_of(table))
    }
    edit(table, plain | {2: plain[2] | {"status": "bad", "annotate_author": name}}, encoding)
    outcome = again()
    assert outcome.review == "A reviewer removed ICA002."
    assert "was not saved as UTF-8" in " ".join(outcome.notes)
    assert encoding != "cp1252" or rows_of(table)[2]["annotate_author"] == name
