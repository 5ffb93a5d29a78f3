"""Studies that earlier releases wrote, and the removal that a study records."""

import csv
import json
import shutil
from pathlib import Path

import mne
import numpy as np
import pytest

from mne_thinica import CleaningWarning, clean_study, read_export, read_ica
from mne_thinica.cli import main
from mne_thinica.pipeline.study import manifest, work
from mne_thinica.simulation import simulate_raw

pytestmark = pytest.mark.filterwarnings("ignore::mne_thinica.CleaningWarning")
# Both hold a simulated x_raw.fif, and in "out" its cleaning by subtraction, then the default.
# The second was verified, and also has the folder "wavelet".
DATA = Path(__file__).parent / "data"
OPTIONS = {"released_study": {"n_components": 3}, "verified_study": {}}
CLEANED, ICA = Path("out/x_raw_clean_raw.fif"), Path("out/x_raw-ica.fif")
MIXED = "mixes removals"


@pytest.fixture(autouse=True)
def _inside(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def verified():
    shutil.copytree(DATA / "verified_study", ".", dirs_exist_ok=True)


@pytest.fixture(params=[(name, version) for name in OPTIONS for version in ("0.1.0", "9.0.0")])
def reopen(request, monkeypatch):
    """Return a function that runs an earlier study's own command, in which no fit can be made."""
    name, version = request.param
    shutil.copytree(DATA / name, ".", dirs_exist_ok=True)
    monkeypatch.setattr(manifest, "__version__", version)
    monkeypatch.delattr(work, "fit_cleaning")
    return lambda **options: study(**OPTIONS[name] | options)[0]


def study(inputs="x_raw.fif", out="out", **options):
    return clean_study(inputs, out, **{"report": False} | options)


def data_of(path):
    return mne.io.read_raw(path).get_data()


def summary(out="out"):
    with Path(out, "summary.tsv").open(encoding="utf-8", newline="") as stream:
        return {row["recording"]: row for row in csv.DictReader(stream, delimiter="\t")}


def record_of(name):
    return json.loads(Path(f"out/.mne-thinica/done/{name}.json").read_text())


def amend(name, **facts):
    Path(f"out/.mne-thinica/done/{name}.json").write_text(json.dumps(record_of(name) | facts))


def test_finished_recording_is_skipped(reopen):
    before = {path: path.read_bytes() for path in (CLEANED, ICA)}
    assert reopen().status == reopen(removal="subtract").status == "skipped"
    assert before == {path: path.read_bytes() for path in before}
    row = summary()["x_raw"]
    assert (row["status"], row["removal"], row["alpha_changed"]) == ("cleaned", "subtract", "n/a")
    with pytest.warns(RuntimeWarning, match="other settings .*removal=subtract"):
        assert reopen(removal="wavelet").status == "refused"


def test_review_subtracts_with_the_saved_ica(reopen):
    table, plain = reopen().components, mne.preprocessing.read_ica(ICA)
    lines = table.read_text("utf-8").splitlines()
    lines[3] = lines[3].replace("\tgood\t", "\tbad\t")
    table.write_text("\n".join(lines), "utf-8")
    assert reopen().review == "A reviewer removed ICA002."
    expected = plain.apply(mne.io.read_raw("x_raw.fif", preload=True), exclude=[0, 2])
    np.testing.assert_allclose(data_of(CLEANED), expected.get_data(), atol=1e-10)
    assert summary()["x_raw"]["removal"] == "subtract"
    assert reopen().status == reopen(removal="subtract").status == "skipped"


def test_missing_files_are_remade_from_the_saved_ica(reopen):
    expected = data_of(CLEANED)
    CLEANED.unlink()
    assert reopen().status == "cleaned"
    np.testing.assert_allclose(data_of(CLEANED), expected, atol=1e-10)


def test_missing_report_is_remade_from_the_saved_ica(reopen):
    expected = data_of(CLEANED)
    assert reopen(report=True).report.is_file()
    np.testing.assert_allclose(data_of(CLEANED), expected, atol=1e-10)


def test_saved_ica_exports_the_same_cleaning(reopen):
    pytest.importorskip("pybv")
    words = ["apply", "x_raw.fif", f"--ica={ICA}", "--format=brainvision", "--no-report"]
    assert main([*words, "--out=exported"]) == 0
    exported = read_export("exported/x_raw_clean_raw.vhdr")
    np.testing.assert_allclose(exported.get_data(), data_of(CLEANED), atol=1e-10)


def test_lost_ica_does_not_replace_the_cleaning_unasked(reopen):
    before = CLEANED.read_bytes()
    ICA.unlink()
    with pytest.warns(RuntimeWarning, match="another release.*x_raw-ica.fif is missing"):
        assert reopen().status == "refused"
    assert CLEANED.read_bytes() == before


def test_lost_ica_is_fitted_again_by_its_own_release_only(verified, monkeypatch):
    CLEANED.unlink()
    for _ in range(2):  # first with no cleaning to protect, and then with this release's own
        ICA.unlink()
        assert study()[0].status == "cleaned"
    ICA.unlink()
    monkeypatch.setattr(manifest, "__version__", "9.0.0")
    with pytest.warns(RuntimeWarning, match="another release"):
        assert study()[0].status == "refused"


def test_overwrite_makes_an_earlier_study_anew(verified):
    (fresh,) = study(out="fresh")
    assert study(overwrite=True)[0].status == "cleaned"
    np.testing.assert_array_equal(data_of(CLEANED), data_of(fresh.cleaned))
    assert summary()["x_raw"]["removal"] == summary("fresh")["x_raw"]["removal"]


def test_earlier_methods_are_still_described(verified):
    Path("out/.mne-thinica/methods.txt").unlink()
    study()
    assert "mne-thinica 0.1.0 and MNE-Python 1.13.2" in Path("out/summary.html").read_text("utf-8")


@pytest.mark.parametrize(("asked", "other"), [("auto", "subtract"), ("subtract", "auto")])
def test_record_names_the_removal_that_was_asked_for(asked, other, verified):
    study(overwrite=True, **({} if asked == "auto" else {"removal": asked}))
    assert record_of("x_raw")["recipe"]["removal"] == asked
    amend("x_raw", removal={"auto": "bands"}.get(asked, asked))
    assert study(removal=asked)[0].status == "skipped"
    with pytest.warns(RuntimeWarning, match=rf"other settings \(removal={asked}\)"):
        assert study(removal=other)[0].status == "refused"


def test_mixture_of_removals_is_a_concern(verified, capsys):
    shutil.copy("x_raw.fif", "y_raw.fif")
    assert MIXED not in str(study("y_raw.fif", removal="subtract")[0].concerns)
    amend("y_raw", removal="bands")
    assert main(["clean", "x_raw.fif", "--out=out", "--no-report"]) == 0
    said, (concern,) = capsys.readouterr().out, study()[0].concerns
    assert "bands in 1 recording, subtract in 1 recording" in concern
    assert "--overwrite" in concern
    assert f"To check: x_raw: {concern}" in said
    assert all(concern in row["concerns"] for row in summary().values())
    page = Path("out/summary.html").read_text("utf-8")
    assert page.count(concern) == 2
    assert "2 processed, 2 to check" in page
    assert MIXED not in str(study("?_raw.fif", overwrite=True)) + str(summary())


def test_earlier_wavelet_removal_is_kept_apart(verified):
    assert study(out="wavelet", removal="wavelet")[0].status == "skipped"
    with pytest.warns(RuntimeWarning, match="removal=wavelet"):
        assert study(out="wavelet")[0].status == "refused"
    with pytest.warns(CleaningWarning, match=MIXED):
        study(shutil.copy("x_raw.fif", "y_raw.fif"), "wavelet", removal="wavelet")
    removals = {name: row["removal"] for name, row in summary("wavelet").items()}
    assert removals == {"x_raw": "wavelet (earlier release)", "y_raw": "wavelet"}


@pytest.mark.parametrize("change", ["nothing removed", "deleted"])
def test_mixture_counts_only_data_from_which_something_was_removed(change, verified):
    if change == "deleted":
        CLEANED.unlink()
    else:
        amend("x_raw", removed=[])
    study(shutil.copy("x_raw.fif", "y_raw.fif"), removal="wavelet")
    assert MIXED not in str(summary())


def test_mixture_hides_no_other_concern(verified):
    simulate_raw(n_channels=12, duration=40, sfreq=128, artifacts=[]).raw.save("z_raw.fif")
    shutil.copy("x_raw.fif", "y_raw.fif")
    study(["y_raw.fif", "z_raw.fif"])
    assert summary()["z_raw"]["removal"] == "n/a"
    amend("y_raw", concerns=["Its own doubt."])
    amend("z_raw", removal="wavelet")
    own, no_blinks = (outcome.concerns for outcome in study(["y_raw.fif", "z_raw.fif"]))
    assert own[0] == "Its own doubt."
    assert no_blinks[0].startswith("No blink was found")
    assert MIXED in own[1]
    assert list(summary()) == ["z_raw", "y_raw", "x_raw"]


def test_summary_shows_the_change_in_each_band(verified):
    amend("x_raw", alpha_changed=0.21349, beta_changed=0.0)
    study()
    assert list(summary()["x_raw"].items())[-4:] == [
        ("removal", "subtract"),
        ("alpha_changed", "0.213"),
        ("beta_changed", "0.0"),
        ("gamma_changed", "n/a"),
    ]
    assert "21% / 0% / –" in Path("out/summary.html").read_text("utf-8")


@pytest.mark.parametrize("removal", ["auto", "subtract", "wavelet"])
def test_ica_of_plain_mne_is_subtracted(removal, verified, capsys):
    plain = mne.preprocessing.read_ica(ICA)
    plain.method, plain.fit_params = "infomax", {}
    plain.save("plain-ica.fif")
    assert type(read_ica("plain-ica.fif")) is mne.preprocessing.ICA
    status = main(["apply", "x_raw.fif", "--ica=plain-ica.fif", "--out=mine", "--removal", removal])
    if removal == "wavelet":
        assert status == 1
        assert "can only be subtracted" in capsys.readouterr().err
    else:
        assert summary("mine")["x_raw"]["removal"] == "subtract"
