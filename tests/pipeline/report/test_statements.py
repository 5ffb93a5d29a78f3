"""What the report and the methods paragraph say is true of the cleaned data."""

import re

import numpy as np
import pytest

from mne_thinica import clean, describe_methods, write_report
from mne_thinica.simulation import simulate_raw

pytestmark = pytest.mark.filterwarnings("ignore::mne_thinica.CleaningWarning")


def recording(*artifacts):
    return simulate_raw(n_channels=32, duration=60, sfreq=128, artifacts=artifacts).raw


def report_of(raw, path, removal="auto"):
    cleaned, ica = clean(raw, removal=removal)
    write_report(path / "x.html", raw, cleaned, ica, removal=removal)
    page = (path / "x.html").read_text("utf-8")
    return cleaned, ica, " ".join(re.sub("<[^>]*>", " ", page).split())


@pytest.mark.parametrize(("removal", "rank"), [("auto", 32), ("subtract", 30)])
def test_rank_is_that_of_the_cleaned_data(removal, rank, tmp_path):
    cleaned, _, text = report_of(recording("blink", "saccade"), tmp_path, removal)
    assert np.linalg.matrix_rank(np.cov(cleaned.get_data())) == rank
    assert f"Rank {rank} of 32" in text


def test_nothing_is_called_removed_if_nothing_was(tmp_path):
    _, ica, text = report_of(recording(), tmp_path)
    assert not ica.exclude and "Artifacts were sought" in text
    assert not re.search("(were|was) (removed|subtracted)", text.replace("Nothing was", ""))
    fits = [ica, clean(recording("blink"))[1]]
    assert "Artifacts were removed from 1 of 2 recordings" in describe_methods(fits)


def test_spared_heartbeat_is_kept_and_not_left(tmp_path):
    _, ica, text = report_of(recording("blink", "ecg"), tmp_path)
    assert ica.labels_["ecg"] and not {*ica.labels_["ecg"]} & {*ica.exclude}
    assert "heartbeat artifact was found but not removed" in text
    assert re.search(r"% blink kept heartbeat .* heartbeat \d+ \S+ kept What is left", text)
    assert "% of the average blink" in text and "% of the average heartbeat" not in text
