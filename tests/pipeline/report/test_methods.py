import json

import mne
import pytest

from mne_thinica import SubbandICA, ThinICA, __version__, clean, describe_methods
from mne_thinica.artifacts.findings import Finding
from mne_thinica.pipeline.report import fit_facts
from mne_thinica.quality.record import Quality


@pytest.fixture(scope="module")
def ica(simulation):
    return clean(simulation.raw)[1]


def with_quality(ica, exclude=(0,), **fields):
    ica = ica.copy()
    ica.exclude = list(exclude)
    ica.quality_ = Quality(exclude=exclude, **fields)
    return ica


def test_one_recording(ica):
    paragraph, references = describe_methods(ica).split("\n\n")
    for expected in (
        f"mne-thinica {__version__} and MNE-Python {mne.__version__}",
        "32 EEG channels of rank 32, high-passed at 1 Hz, with the default settings",
        "components removed was 1: blink 1.",
    ):
        assert expected in paragraph
    assert [line.split(",")[0] for line in references.splitlines()] == ["Cruces", "Gramfort"]
    assert not any(word in paragraph for word in ("reviewer", "wavelet", "median", "repair"))


def test_settings_and_their_citations(raw):
    ica = SubbandICA(3, contrast="sobi", bands=[(8, 30)]).fit(raw)
    ica.exclude = [0, 2]
    text = describe_methods(ica, removal="wavelet", reviewed=True)
    for expected in (
        "contrast = sobi, bands = (8, 30), and gave 3 components",
        "A reviewer decided which components to remove.",
        "wavelet transform",
        "removed was 2: other 2",
        "\nKopriva, I.",
    ):
        assert expected in text
    assert "sought" not in text
    ica.findings_ = [Finding(2, "line", 0.9, "a peak at 50 Hz")]
    assert "removed was 2: other 1, line noise 1" in describe_methods(ica)


def test_a_study_has_medians_and_ranges_from_fits_or_from_json(ica):
    spans = mne.Annotations([0, 1, 9], [2, 2, 1], "BAD_gross")
    fits = [
        with_quality(ica, left={"blink": 0.02}, alpha_change=-0.01),
        with_quality(ica, left={"blink": 0.04}, bad_channels={"T7": "flat"}, bad_spans=spans),
        with_quality(ica, (), left={"blink": 1.0}, concerns=("The blinks stay.",)),
    ]
    text = describe_methods(fits)
    for expected in (
        "removed from 2 of 3 recordings",
        "removed was 1 (0 to 1): blink 1 (0 to 1).",
        "0 bad channels (0 to 1) and 0 s (0 to 4) of bad data",
        "left 3% (2 to 4) of the average blink",
        "blink artifact was found but not removed in 1 of the 3 recordings",
        "changed by -1%",
        "a concern in 1 of the 3 recordings",
    ):
        assert expected in text
    facts = json.loads(json.dumps([fit_facts(one) for one in fits]))
    assert describe_methods(facts) == text
    facts[0] |= {"reviewed": True, "software": "an older version"}
    text = describe_methods(facts)
    assert "to remove in 1 of the 3 recordings" in text
    assert "an older version (in 1 recording) or mne-thinica" in text


def test_the_verification_of_another_choice_is_not_quoted(ica):
    assert "of the average blink" in describe_methods(ica)
    (other := ica.copy()).exclude = []
    text = describe_methods(other)
    assert "screening found" in text and "average blink" not in text and "concern" not in text


@pytest.mark.filterwarnings("ignore::mne_thinica.CleaningWarning")
def test_iclabel_is_cited_with_its_threshold(simulation):
    pytest.importorskip("mne_icalabel")
    text = describe_methods(clean(simulation.raw, "iclabel", iclabel_threshold=0.9)[1])
    assert "at a probability of 90% or more" in text and "\nPion-Tonachini, L." in text


def test_refusals(ica):
    with pytest.raises(RuntimeError, match="No fit available"):
        describe_methods(ThinICA())
    with pytest.raises(ValueError, match="empty list"):
        describe_methods([])
    with pytest.raises(TypeError, match="got an unfitted ICA"):
        describe_methods(mne.preprocessing.ICA())
    with pytest.raises(ValueError, match="removal"):
        describe_methods(ica, removal="zero")
