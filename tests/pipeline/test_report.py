import base64
import html
import io
import json
import os
import re
import shutil
import subprocess
import sys
from types import SimpleNamespace

import mne
import numpy as np
import pytest
from PIL import Image

from mne_thinica import ConvergenceWarning, SubbandICA, ThinICA, clean, read_ica
from mne_thinica.adapters.positions import HOW_TO_SET
from mne_thinica.adapters.private import DerivedRaw
from mne_thinica.pipeline.report.page import variance_removed, write_report
from mne_thinica.simulation import simulate_raw

HOSTILE = "<img src=x onerror=\"document.title='$a$'\">"


def text_of(markup):
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", markup)).split())


def part(page, name):
    """Return the text of the element with an id."""
    return text_of(re.search(rf'<(\w+) id="{name}".*?</\1>', page, re.DOTALL)[0])


def number(text, pattern=r"(\S+)%"):
    return float(re.search(pattern, text)[1].replace("−", "-"))


def picture(page, component):
    """Return how much redder than blue each pixel of a component's map is."""
    data = re.search(rf'id="component-{component}".*?base64,([^"]*)', page, re.DOTALL)[1]
    colours = np.array(Image.open(io.BytesIO(base64.b64decode(data))).convert("RGB"), float)
    return colours[..., 0] - colours[..., 2]


def without(ica, inst, exclude):
    """Return what a report takes, for components of the user's own choice."""
    ica = ica.copy()
    ica.exclude = exclude
    return inst, ica.apply(inst.copy()), ica


@pytest.fixture
def report(tmp_path):
    def write(*args, **options):
        write_report(tmp_path / "report.html", *args, overwrite=True, **options)
        return (tmp_path / "report.html").read_text(encoding="utf-8")

    return write


@pytest.fixture(scope="module")
def cleaning(simulation):
    return simulation.raw, *clean(simulation.raw)


@pytest.fixture(scope="module")
def blind(simulation):
    return ThinICA().fit(simulation.raw.copy().filter(1, None))


@pytest.fixture(scope="module")
def busy():
    """EEG with every artifact, and no leads."""
    return simulate_raw(n_channels=32, duration=60, sfreq=200).raw


def test_a_good_cleaning_is_reported_as_such(report, cleaning):
    page = report(*cleaning, title="sub-01", notes=["This recording is simulated."])
    ica, text = cleaning[2], text_of(page)
    assert "no problem" in part(page, "verdict")
    assert "Removed 1 component: blink" in part(page, "verdict")
    assert "not found: heartbeat, saccade" in part(page, "verdict")
    assert ica.findings_[0].reason in part(page, "component-0")
    assert part(page, "component-0").endswith(f"{ica.findings_[0].score:.2f} removed")
    share = variance_removed(*cleaning)["eeg"]
    assert number(part(page, "variance")) == pytest.approx(100 * share, abs=0.05)
    assert part(page, "rank") == "Rank 32 of 32"
    assert number(text, r"blinks (\d+)% of the peak is left at Fp") < 10
    for expected in ("sub-01", "is simulated.", "EEG spectrum", "ThinICA", mne.__version__):
        assert expected in text
    assert not re.search(r'<script|(src|href)="(?!data:|#)', page)


def test_the_charts_show_the_data_that_are_given(report, cleaning):
    raw, _, ica = cleaning
    page = report(raw, raw, ica)
    assert "100% of the average blink is still there" in part(page, "verdict")
    assert number(part(page, "variance")) == 0
    for other, are_equal in ((page, True), (report(*cleaning), False)):
        before, after = (
            re.findall(f'class="{k}[^"]*" d="(.*?)"', other) for k in ("before", "after")
        )
        assert before and (before == after) == are_equal


def test_maps_have_the_nose_up_and_the_right_ear_on_the_right(report, busy):
    cleaned, ica = clean(busy)
    page = report(busy, cleaned, ica)
    (blink,), (saccade,) = ica.labels_["blink"], ica.labels_["saccade"]
    signs = np.sign(ica.patterns_[ica.ch_names.index("F8")])
    front, back = signs[blink] * picture(page, blink)[[4, -4], 16]
    left, right = signs[saccade] * picture(page, saccade)[7, [6, -6]]
    assert front > 60 > abs(back) and left < -40 and right > 40
    assert "might be epileptic activity" in part(page, "verdict")
    assert part(page, f"component-{ica.labels_['ecg'][0]}").endswith("kept")
    assert re.search(r"Average of \d+ saccades", page)


def test_variance_is_that_of_the_artifact_whatever_else_the_data_hold(simulation, cleaning):
    raw, _, ica = cleaning
    dirty, truth = (x.copy().filter(1, None, method="iir") for x in (raw, simulation.without()))
    expected = 1 - truth.get_data("eeg").var(axis=1).sum() / dirty.get_data("eeg").var(axis=1).sum()
    plain = variance_removed(*cleaning)
    assert plain == {"eeg": pytest.approx(expected, abs=0.04)}
    data = raw.get_data() + 0.03 + 1e-3 * np.sin(2 * np.pi * 0.02 * raw.times)
    data[3, 2000], data[5, 3250], data[:, 3300:3340], data[:, -40:] = 0.7, np.nan, 1e200, 0
    rough = mne.io.RawArray(data, raw.info).set_annotations(mne.Annotations(20, 1, "BAD_cable"))
    rough = variance_removed(rough, ica.apply(rough.copy()), ica)
    assert rough == pytest.approx(plain, abs=0.02)


def test_the_users_own_choice_is_judged(report, raw, blind):
    filtered = mne.filter.filter_data(blind.get_sources(raw).get_data(), 160, 8, 13)
    alpha = int((filtered.var(axis=1) * (blind.patterns_**2).sum(axis=0)).argmax())
    page = report(*without(blind, raw, [0, alpha]))
    assert "chosen by you; like blink" in part(page, "component-0")
    assert re.search(r"Average of \d+ blinks", page)
    assert f"no detector sees an artifact there: component {alpha}." in part(page, "verdict")
    assert "Alpha power at the back of the head fell" in part(page, "verdict")
    actions = [part(page, f"component-{index}").split()[-1] for index in range(32)]
    assert actions == ["removed" if index in (0, alpha) else "kept" for index in range(32)]


def test_nothing_removed(report, raw, blind, cleaning):
    verdict = part(report(*without(blind, raw, [])), "verdict")
    assert "Nothing was removed" in verdict and "No artifact was found" in verdict
    verdict = part(report(*without(cleaning[2], raw, [])), "verdict")
    assert "Labelled but kept, and so still in the data: component 0" in verdict


def test_cautions_about_the_fit(report, raw):
    with pytest.warns(ConvergenceWarning):
        ica = ThinICA(8, max_iter=1).fit(raw.crop(0, 15))
    ica.stability_ = np.full(8, 0.4)
    page = report(*without(ica, raw, [0]))
    assert "not converged" in part(page, "convergence")
    for caution in ("did not converge", "only 15 s of data", "refits do not find it again"):
        assert caution in part(page, "verdict")


def test_cautions_about_the_data(report, raw, cleaning):
    data = raw.get_data()
    data += 1e-4 * np.outer(np.cos(np.arange(len(data))), np.sin(2 * np.pi * 60 * raw.times))
    data[2, 1000:1006:2] = np.nan
    verdict = part(report(*without(cleaning[2], mne.io.RawArray(data, raw.info), [0])), "verdict")
    assert "Line noise at 60 Hz" in verdict and "3 samples outside bad spans" in verdict
    louder = raw.copy().apply_function(lambda channel: 2 * channel)
    assert "variance rose by 300%" in part(report(raw, louder, cleaning[2]), "verdict")


@pytest.mark.parametrize("fault", ["bad", "nan", "flat", "brief"])
def test_data_with_nothing_to_measure(report, raw, blind, fault):
    if fault == "bad":
        raw.set_annotations(mne.Annotations(0, 60, "BAD"))
    elif fault == "brief":
        raw.crop(0, 0.02)
    else:
        raw[:] = np.nan if fault == "nan" else 0.0
    page = report(*without(blind, raw, [0]))
    assert ("could not be measured" in part(page, "verdict")) == (fault in ("bad", "nan"))
    assert not re.search(r"\b(nan|inf)\b", re.sub('base64,[^"]*', "", page))


def test_epochs_on_disk_with_wavelet_removal(report, simulation, tmp_path):
    raw = simulation.raw
    epochs = mne.make_fixed_length_epochs(raw, 2.0)
    cleaned, ica = clean(epochs, ica=SubbandICA(), fit_on=raw, removal="wavelet")
    ica.save(tmp_path / "x-ica.fif")
    page = report(epochs, cleaned, read_ica(tmp_path / "x-ica.fif"), removal="wavelet")
    assert "Wavelet removal is not linear" in part(page, "verdict")
    assert re.search(r"30 epochs of 2 s.*Average of \d+ blinks.*Epoch \d+.*sym8", text_of(page))
    assert not epochs.preload


@pytest.mark.parametrize(("n_unplaced", "hint"), [(3, "not on the maps: 3"), (32, HOW_TO_SET)])
def test_missing_positions(report, raw, n_unplaced, hint):
    names = {name: f"X{index}" for index, name in enumerate(raw.ch_names[:n_unplaced])}
    placed = raw.rename_channels(names).copy()
    ica = ThinICA(2).fit(raw.set_montage(None))
    page = report(*without(ica, raw, [0]))
    assert hint in part(page, "components")
    assert ("<image" in page) == (n_unplaced == 3)
    page = report(*without(ica, placed, [0]))
    assert hint not in part(page, "components") and "<image" in page


def test_meg_has_a_map_and_a_share_for_each_type(report):
    raw = simulate_raw("meg", duration=25, sfreq=100, artifacts=["blink", "ecg"]).raw
    cleaned, ica = clean(raw)
    shares, page = variance_removed(raw, cleaned, ica), report(raw, cleaned, ica)
    assert shares["mag"] > shares["grad"] > 0
    assert page.count("<image") == 2 * ica.n_components_
    assert number(text_of(page), r"heartbeats (\d+)% of the peak") < 15
    assert "fT/cm" in page and "epileptic" not in page


def test_implanted_electrodes(report, raw):
    raw.pick(range(4)).crop(0, 0.5).set_channel_types(dict.fromkeys(raw.ch_names, "seeg"))
    page = report(raw, *clean(raw))
    assert "From implanted electrodes nothing is removed" in part(page, "verdict")
    assert "4 sEEG channels" in page and 'class="bars"' in page and "<image" not in page


def test_a_long_recording_is_only_sampled(report, cleaning):
    raw, _, ica = cleaning
    data, n_read = raw.get_data(), []

    def repeat(start, stop):
        n_read.append(stop - start)
        return data[:, np.arange(start, stop) % raw.n_times]

    day = SimpleNamespace(info=raw.info, ch_names=raw.ch_names, annotations=raw.annotations)
    day.first_samp, day.last_samp = 0, 24 * 60 * raw.n_times - 1
    day = DerivedRaw(day, repeat)
    page = report(day, ica.apply_lazily(day), ica)
    assert sum(n_read) < 0.06 * day.n_times
    expected = variance_removed(*cleaning)["eeg"]
    assert number(part(page, "variance")) == pytest.approx(100 * expected, abs=4)


def test_refusals(cleaning, tmp_path):
    raw, cleaned, ica = cleaning
    (path := tmp_path / "report.html").write_text("mine")
    with pytest.raises(FileExistsError, match="overwrite=True"):
        write_report(path, *cleaning)
    with pytest.raises(ValueError, match="same recording"):
        write_report(path, raw, cleaned.copy().crop(1), ica, overwrite=True)
    with pytest.raises(RuntimeError, match="No fit available"):
        write_report(path, raw, cleaned, ThinICA(), overwrite=True)
    assert path.read_text() == "mine" and list(tmp_path.iterdir()) == [path]


def test_the_module_does_not_import_matplotlib():
    # Before version 1.13, MNE's own ICA module imports it.
    code = (
        "import sys; from mne.preprocessing import ICA; had = 'matplotlib' in sys.modules; "
        "import mne_thinica.pipeline.report; sys.exit(('matplotlib' in sys.modules) != had)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_rhythm_is_not_taken_for_what_is_left_of_a_few_blinks(report, raw, cleaning):
    ica = cleaning[2]
    rhythm = np.linalg.svd(ica.filters_)[2][ica.ch_names.index("Oz")]  # unseen by the filter
    raw.pick(ica.ch_names).crop(0, 10)
    raw[:] = raw.get_data() + 6e-4 * np.outer(rhythm, np.sin(2 * np.pi * 10 * raw.times))
    assert re.search(
        r"blinks \d+% of the peak is left at Fp", text_of(report(*without(ica, raw, [0])))
    )


def test_a_real_recording(report, data_folder):
    raw = mne.io.read_raw(next(data_folder.rglob("S001R03.edf")))
    page = report(raw, *clean(raw))
    assert number(text_of(page), r"blinks (\d+)% of the peak is left at Fp") <= 10
    assert abs(number(part(page, "alpha"))) < 5
    assert "<image" in page


# The report forbids scripts, so a page around it does the measuring.
PROBE = """<meta charset="utf-8"><pre></pre>
<script>
function measure(frame) {
  const page = frame.contentDocument, corners = {};
  for (const element of page.querySelectorAll("main [id], figure")) {
    const box = element.getBoundingClientRect();
    corners[element.id || element.querySelector("b").textContent] = [box.right, box.bottom];
  }
  document.querySelector("pre").textContent = JSON.stringify({
    corners, title: page.title, text: page.body.textContent,
    width: page.documentElement.scrollWidth,
    injected: page.querySelectorAll("img, script, [onerror]").length,
  });
}
</script>
<iframe width="1366" height="768" onload="measure(this)" srcdoc="PAGE"></iframe>
"""


@pytest.fixture
def browse(tmp_path):
    names = ("chromium", "chromium-browser", "google-chrome", "chrome")
    if not (browser := next(filter(None, map(shutil.which, names)), None)):
        pytest.skip("needs Chromium or Chrome on PATH")
    flags = (
        "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
        "--disable-component-update --disable-sync --dump-dom"
    )
    flags += " --no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)

    def measure(page):
        probe = tmp_path / "probe.html"
        probe.write_text(PROBE.replace("PAGE", html.escape(page)), encoding="utf-8")
        command = [browser, *flags.split(), f"--user-data-dir={tmp_path / 'user'}", probe.as_uri()]
        dump = subprocess.run(command, capture_output=True, check=True, timeout=120).stdout.decode()
        return json.loads(html.unescape(re.search("<pre>(.*?)</pre>", dump, re.DOTALL)[1]))

    return measure


def test_in_a_browser_names_stay_text_and_the_essentials_come_first(report, browse, simulation):
    raw = simulation.raw.copy()
    raw.rename_channels({name: f"{name} {HOSTILE}" for name in raw.ch_names})
    raw.set_channel_types({raw.ch_names[-1]: "eeg"}, on_unit_change="ignore")
    raw.set_annotations(mne.Annotations(np.arange(0, 60, 4), 0, f"_mark {HOSTILE}"))
    raw.annotations.append(59, 0.5, f"BAD {HOSTILE}")
    cleaned, ica = clean(raw, ica=ThinICA(20))
    ica.labels_[f"label {HOSTILE}"] = [5]
    title = f"</title>{HOSTILE}.edf"
    seen = browse(report(raw, cleaned, ica, title=title, notes=[f"Note {HOSTILE}"]))
    assert seen["injected"] == 0 and seen["title"] == title
    for start in ("Fp1", "“ECG", "_mark", "BAD", "label", "Note"):
        assert f"{start} {HOSTILE}" in seen["text"]
    (blinks,) = (name for name in seen["corners"] if name.endswith("blinks"))
    essentials = ["verdict", "variance", "rank", "convergence", f"component-{ica.exclude[0]}"]
    for name in [*essentials, blinks, "EEG spectrum", "A stretch of the signal"]:
        right, bottom = seen["corners"][name]
        assert 0 < right <= 1366 and 0 < bottom <= 768, name
    assert seen["width"] <= 1366
