import base64
import html
import io
import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import matplotlib.pyplot as plt
import mne
import numpy as np
import pytest
from PIL import Image
from scipy.signal import find_peaks

from mne_thinica import ConvergenceWarning, SubbandICA, ThinICA, add_to_report, clean, read_ica
from mne_thinica.adapters.events import conditions
from mne_thinica.adapters.positions import HOW_TO_SET
from mne_thinica.adapters.private import DerivedRaw
from mne_thinica.artifacts.registry import component_labels
from mne_thinica.pipeline.assessment import checksum
from mne_thinica.pipeline.report import variance_removed, write_report
from mne_thinica.pipeline.report.comparison import compare
from mne_thinica.pipeline.report.measures import Evidence
from mne_thinica.pipeline.report.responses import responses
from mne_thinica.simulation import simulate_raw

pytestmark = pytest.mark.filterwarnings("ignore::mne_thinica.CleaningWarning")
HOSTILE = "<img src=x onerror=\"document.title='$a$'\">"


def text_of(markup):
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", markup)).split())


def part(page, name):
    """Return the text of the element with an id."""
    return text_of(re.search(rf'<(\w+) id="{name}".*?</\1>', page, re.DOTALL)[0])


def number(text, pattern=r"(\S+)%"):
    return float(re.search(pattern, text)[1].replace("−", "-"))


def pictures(page, alt):
    """Return the bytes of each picture whose description matches."""
    found = re.findall(rf'base64,([^"]*)" alt="{alt}"', page)
    return [base64.b64decode(data) for data in found]


def redness(page, component):
    """Return how much redder than blue each pixel of a component's map is, on a grid of 32."""
    image = Image.open(io.BytesIO(pictures(page, f"EEG map of ICA{component:03}")[0]))
    colours = np.array(image.convert("RGB").resize((32, 32)), float)
    return colours[..., 0] - colours[..., 2]


def evidence_of(before, after, ica):
    labels = component_labels(ica.labels_)
    return Evidence(compare(before, after, ica)[1], ica, labels)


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
    assert "no problem" in part(page, "verdict") and "reviewer decided" not in text
    assert "Removed ICA000 (blink)" in part(page, "verdict")
    assert re.search("Not found: (heartbeat, saccade|saccade, heartbeat)", part(page, "verdict"))
    assert ica.findings_[0].reason in part(page, "component-0")
    assert f"{ica.findings_[0].score:.2f} removed" in part(page, "components")
    share = variance_removed(*cleaning)["eeg"]
    assert number(part(page, "variance")) == pytest.approx(100 * share, abs=0.05)
    assert part(page, "rank") == "Rank 32 of 32"
    for expected in ("sub-01", "is simulated.", "EEG spectrum", "ThinICA", mne.__version__):
        assert expected in text
    assert "Line noise" not in text and "Evoked" not in text
    assert not re.search(r'<script|(src|href)="(?!data:|#)', page)


def test_a_component_is_given_in_the_units_of_its_channel(report, simulation, cleaning):
    text = part(report(*cleaning), "component-0")
    name = re.search(r"\d+ blinks of about \d+ µV at (\w+)", text)[1]
    dirty, truth = (
        x.copy().filter(1, None, method="iir").get_data(name, units="uV")
        for x in (simulation.raw, simulation.without())
    )
    assert name.startswith("Fp") and re.search(r"Around \d+ blinks", text)
    assert number(text, r"(\S+) µV RMS") == pytest.approx((dirty - truth).std(), rel=0.15)
    height = number(text, r"about (\d+) µV")
    assert height == pytest.approx(
        np.median(find_peaks((dirty - truth)[0], 50)[1]["peak_heights"]), rel=0.3
    )
    assert number(text) == pytest.approx(100 * (1 - truth.var() / dirty.var()), abs=6)


def test_the_charts_show_the_data_that_are_given(report, cleaning):
    raw, _, ica = cleaning
    page = report(raw, raw, ica)
    assert "still hold the excluded components" in part(page, "verdict")
    assert number(part(page, "variance")) == 0
    blink = evidence_of(raw, raw, ica).averages["blink"]
    assert np.array_equal(blink.before, blink.after)
    blink = evidence_of(*cleaning).averages["blink"]
    assert abs(blink.times[abs(blink.before[0]).argmax()]) < 0.02
    assert abs(blink.after[0]).max() < 0.15 * abs(blink.before[0]).max()


def test_evoked_responses_are_those_of_mne(report, cleaning):
    raw, cleaned, ica = (one.copy() for one in cleaning)
    notes = mne.Annotations(np.arange(2, 59.9, 1.2), 0, ["left", "right"] * 24 + ["rare"])
    notes.append(10.3, 0.3, "BAD_cable")
    raw, cleaned = (one.set_annotations(notes).crop(1) for one in (raw, cleaned))
    found = responses(evidence_of(raw, cleaned, ica), conditions(raw))
    assert [(one.name, one.n_trials) for one in found] == [("left", 24), ("right", 23)]
    curves = found[1].curves
    for inst, ours in ((raw, curves.before), (cleaned, curves.after)):
        epochs = mne.Epochs(inst, None, ["right"], -0.2, 0.8, picks=ica.ch_names)
        theirs = epochs.average().data[curves.rows]
        assert np.linalg.norm(ours - theirs) < 0.35 * np.linalg.norm(theirs)  # ours is low-passed
    assert "right 23 trials" in part(report(raw, cleaned, ica), "responses")


def test_a_component_that_follows_the_task_is_drawn_around_it(report, raw):
    onsets = np.arange(2, 58, 1.3)
    pulses = np.isin(np.arange(raw.n_times), raw.time_as_index(onsets + 0.2))
    wave = np.convolve(pulses, np.hanning(16), "same")
    places = np.array([channel["loc"][:3] for channel in raw.pick("eeg").info["chs"]])
    pattern = np.exp(-((places - places[20]) ** 2).sum(axis=1) / 0.06**2)  # one electrode is a pop
    raw[:] = raw.get_data() + 1e-4 * np.outer(pattern, wave)
    ica = ThinICA(3).fit(raw.set_annotations(mne.Annotations(onsets, 0, "tone")))
    index = abs(ica.patterns_[20]).argmax()
    page = report(*without(ica, raw, []))
    assert f"Around {len(onsets)} task events" in part(page, f"component-{index}")
    assert page.count("task events<") == 1


def test_the_record_of_the_quality_is_shown(report, cleaning):
    raw, cleaned, ica = (one.copy() for one in cleaning)
    raw.set_annotations(mne.Annotations(40, 1.5, "BAD_cable")).info["bads"] = ["ECG"]
    spans = mne.Annotations(
        [10, 11, 30], [2, 2, 1], ["BAD_gross"] * 2 + ["BAD_glitch"], None, [(), (), ("Cz",)]
    )
    ica.quality_ = replace(
        ica.quality_,
        bad_channels={"T7": "noisy"},
        bad_spans=spans,
        n_events={"blink": 12},
        left={"blink": 0.42},
        concerns=("Much of the blink is left.",),
        seconds=30.0,
        alpha_change=-0.034,
    )
    page = report(raw, cleaned, ica, reviewed=True)
    for expected in ("1 thing to check", "Much of the blink is left.", "A reviewer decided"):
        assert expected in part(page, "verdict")
    assert "1 bad channel, 3 bad spans over 4.0 s" in part(page, "verdict")
    assert "42% blink" in part(page, "left") and number(part(page, "alpha")) == -3.4
    assert "blink 12 24.0 42%" in part(page, "verification")
    assert part(page, "bad-channels").endswith("ECG marked by you T7 noisy")
    for row in ("you BAD_cable all 1 1.5", "Found BAD_gross all 2 3.0", "BAD_glitch Cz 1 1.0"):
        assert row in part(page, "faults")
    assert "The longest bad span BAD_gross, 2 s at 10.0 s" in text_of(page)
    assert "Mean of 31 channels" in page


def test_maps_have_the_nose_up_and_the_right_ear_on_the_right(report, busy):
    cleaned, ica = clean(busy)
    page = report(busy, cleaned, ica)
    blink, saccade = ica.labels_["blink"][0], ica.labels_["saccade"][0]
    front, back = redness(page, blink)[[5, -5], 16]
    pattern = ica.patterns_[:, saccade]
    sign = np.sign(pattern[ica.ch_names.index("F8")] * pattern[abs(pattern).argmax()])
    left, right = sign * redness(page, saccade)[9, [7, -7]]
    assert abs(redness(page, max(blink, saccade))[3, [3, -4]]).max() < 10  # outside the head
    assert front > 60 > abs(back) and left < -30 and right > 30
    assert re.search(r"Kept, and so still in the data: ICA\d+ \(heartbeat", part(page, "verdict"))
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
    arguments = without(blind, raw, [0, alpha])
    page = report(*arguments)
    assert "Alpha power changes by -" in part(page, "verdict") and number(part(page, "alpha")) < -10
    assert "looks like blink" in part(page, "component-0")
    assert re.search(r"Average of \d+ blinks", page)
    assert f"no detector sees an artifact there: ICA{alpha:03}." in part(page, "verdict")
    removed = [index for index in range(32) if " removed " in part(page, f"component-{index}")]
    assert removed == [0, alpha]
    assert len(set(pictures(page, "Time course[^>]*?"))) == 32
    assert len(set(pictures(page, r"EEG map of ICA\d+"))) == 32
    assert not arguments[2].findings_ and not arguments[2].labels_


def test_nothing_removed(report, raw, cleaning):
    verdict = part(report(*without(cleaning[2], raw, [])), "verdict")
    assert "Nothing was removed" in verdict
    assert "Kept, and so still in the data: ICA000 (blink)" in verdict
    assert "100% of the average blink is still there" in verdict
    assert cleaning[2].quality_.concerns == ()


def test_another_recording_is_verified_anew(report, cleaning):
    raw, _, ica = cleaning
    data = raw.get_data()
    data[ica.ch_names.index("T7")] = np.nan
    page = report(*without(ica, mne.io.RawArray(data, raw.info), ica.exclude))
    assert "T7" in part(page, "bad-channels") and re.search(r"Average of \d+ blinks", page)
    assert number(part(page, "variance")) > 10


def test_what_a_repair_changed(report):
    faults = ["blink", "movement"]
    raw = simulate_raw(n_channels=32, duration=40, sfreq=160, artifacts=faults).raw
    raw[9] = 0.0
    raw.crop(1).set_meas_date(1e9)
    cleaned, ica = clean(raw, repair=True)
    page, repairs = report(raw, cleaned, ica), ica.quality_.repairs
    bursts = repairs[repairs.description == "repaired_burst"]
    row = f"Repaired repaired_burst all {len(bursts)} {bursts.duration.sum():.1f}"
    assert row in part(page, "faults") and "Repaired repaired_channel" in part(page, "faults")
    onset = bursts.onset[bursts.duration.argmax()] - raw.first_time
    assert number(
        text_of(page), r"longest repair repaired_burst, \S+ s at (\S+) s"
    ) == pytest.approx(onset, abs=0.1)
    assert re.search(r"1 channel interpolated, .*\d repairs? over", part(page, "verdict"))
    assert "A repair interpolated 1 whole channel" in part(page, "methods")


def test_bad_spans_of_epochs_are_given_by_epoch(report, simulation):
    raw = simulation.raw.copy()
    raw[:32, 5000:5100] = 1e-3 * np.random.default_rng(0).standard_normal((32, 100))
    events = mne.make_fixed_length_events(raw, start=10, duration=3)
    epochs = mne.Epochs(raw, events, tmin=-0.5, tmax=1.5, preload=True)
    assert (
        "in epoch 7;"
        in re.search("longest bad span[^;]*;", text_of(report(epochs, *clean(epochs))))[0]
    )


def test_cautions_about_the_fit(report, raw):
    with pytest.warns(ConvergenceWarning):
        ica = ThinICA(8, max_iter=1).fit(raw.crop(0, 15))
    ica.stability_ = np.full(8, 0.4)
    page = report(*without(ica, raw, [0]))
    assert "not converged" in part(page, "convergence")
    for caution in ("did not converge", "refits do not find it again"):
        assert caution in part(page, "verdict")


def test_line_noise_and_non_finite_samples(report, raw, cleaning):
    data = raw.get_data()
    data[:32] += np.outer(np.linspace(1e-5, 3e-5, 32), np.sin(2 * np.pi * 60 * raw.times))
    data[2, 1000:1006:2] = np.nan
    verdict = part(report(*without(cleaning[2], mne.io.RawArray(data, raw.info), [])), "verdict")
    assert "1 bad span" in verdict
    assert number(verdict, r"at 60 Hz remains: (\S+) µV") == pytest.approx(30 / 2**0.5, rel=0.2)


@pytest.mark.parametrize("fault", ["bad", "nan", "flat", "brief"])
def test_data_with_nothing_to_measure(report, raw, blind, fault):
    if fault == "bad":
        raw.set_annotations(mne.Annotations(0, 60, "BAD"))
    elif fault == "brief":
        raw.crop(0, 0.02)
    else:
        raw[:] = np.nan if fault == "nan" else 0.0
    page = report(*without(blind, raw, [0]))
    assert "could not be verified" in part(page, "verdict")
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
    assert ("Bars give" in page) == (n_unplaced == 32)
    page = report(*without(ica, placed, [0]))
    assert hint not in part(page, "components") and "Bars give" not in page


def test_meg_has_a_map_and_a_share_for_each_type(report):
    raw = simulate_raw("meg", duration=25, sfreq=100, artifacts=["blink", "ecg"]).raw
    cleaned, ica = clean(raw)
    shares, page = variance_removed(raw, cleaned, ica), report(raw, cleaned, ica)
    assert shares["mag"] > shares["grad"] > 0
    assert len(set(pictures(page, r"MEG \w+ map of ICA\d+"))) == 2 * ica.n_components_
    assert re.search(r"Average of \d+ heartbeats", page) and re.search(r"\d.fT\S* RMS", page)
    assert b"(fT/cm)" in pictures(page, "MEG grad spectrum")[0]


def test_implanted_electrodes(report, raw):
    raw.pick(range(4)).crop(0, 0.5).set_channel_types(dict.fromkeys(raw.ch_names, "seeg"))
    page = report(raw, *clean(raw))
    assert "Nothing was removed" in part(page, "verdict")
    assert "4 sEEG channels" in page and "Bars give" in page


def test_a_long_recording_is_only_sampled(report, cleaning):
    raw, cleaned, ica = cleaning
    day = SimpleNamespace(info=raw.info, ch_names=raw.ch_names, annotations=raw.annotations)
    day.first_samp, day.last_samp = 0, 24 * 60 * raw.n_times - 1
    n_read = []

    def repeat(data, start, stop):
        n_read.append(stop - start)
        return data[:, np.arange(start, stop) % raw.n_times]

    before, after = (DerivedRaw(day, partial(repeat, one.get_data())) for one in (raw, cleaned))
    (ica := ica.copy()).quality_ = replace(cleaning[2].quality_, checksum=checksum(ica, before))
    page = report(before, after, ica)
    assert sum(n_read) < 0.06 * before.n_times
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
    with pytest.raises(TypeError, match="got an unfitted ICA"):
        write_report(path, raw, cleaned, mne.preprocessing.ICA(), overwrite=True)
    (wrong := ica.copy()).exclude = [99]
    with pytest.raises(ValueError, match=r"exclude holds \[99\]"):
        write_report(path, raw, cleaned, wrong, overwrite=True)
    assert path.read_text() == "mine" and list(tmp_path.iterdir()) == [path]


def test_the_module_does_not_import_matplotlib():
    # Before version 1.13, MNE's own ICA module imports it.
    code = (
        "import sys; from mne.preprocessing import ICA; had = 'matplotlib' in sys.modules; "
        "import mne_thinica.pipeline.report; sys.exit(('matplotlib' in sys.modules) != had)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_rhythm_does_not_take_the_place_of_a_few_blinks(raw, cleaning):
    ica = cleaning[2]
    rhythm = np.linalg.svd(ica.filters_)[2][ica.ch_names.index("Oz")]  # unseen by the filter
    raw.pick(ica.ch_names).crop(0, 10)
    raw[:] = raw.get_data() + 6e-4 * np.outer(rhythm, np.sin(2 * np.pi * 10 * raw.times))
    blink = evidence_of(*without(ica, raw, [0])).averages["blink"]
    assert ica.ch_names[blink.rows[0]].startswith("Fp")


def test_the_users_style_and_figures_are_left_alone(report, cleaning):
    plain = report(*cleaning)
    with plt.rc_context({"text.usetex": True, "figure.facecolor": "k", "savefig.bbox": "tight"}):
        assert report(*cleaning) == plain
        assert plt.rcParams["text.usetex"]
    assert not plt.get_fignums()


def test_an_mne_report_gets_the_same_evidence(report, cleaning, tmp_path):
    own = mne.Report()
    for title, replaces in (("Run 1", False), ("Run 2", False), ("Run 2", True)):
        add_to_report(own, *cleaning, title=title, notes=HOSTILE, replace=replaces)
    own.save(tmp_path / "own.html", open_browser=False)
    page = (tmp_path / "own.html").read_text(encoding="utf-8")
    ours = pictures(report(*cleaning), "[^>]*?")
    assert len(ours) > 5 and [one for one in pictures(page, "[^>]*?") if one in ours] == 2 * ours
    assert page.count("Removed ICA000 (blink)") == 2 and HOSTILE not in page
    ids = re.findall('id="(thinica-.*?)"', page)
    assert len(set(ids)) == len(ids) > 0 and set(re.findall('href="#(thinica-.*?)"', page)) < {*ids}
    with pytest.raises(TypeError, match=r"mne\.Report, got str"):
        add_to_report("own.html", *cleaning)


def test_a_real_recording(report, data_folder):
    raw = mne.io.read_raw(next(data_folder.rglob("S001R03.edf")))
    page = report(raw, *clean(raw))
    assert "µV at Fp" in part(page, "component-0") and "Bars give" not in page
    # C2 pops four times, once in one of the eight trials of T1.
    assert re.search(r"T0 \d+ trials.*T1 7 trials.*T2 7 trials", part(page, "responses"))


# The report forbids scripts, so a page around it does the measuring.
PROBE = """<meta charset="utf-8"><pre></pre>
<script>
function measure(frame) {
  const page = frame.contentDocument, corners = {};
  for (const element of page.querySelectorAll("main [id], .columns figure")) {
    const box = element.getBoundingClientRect();
    corners[element.id || element.querySelector("b").textContent] = [box.right, box.bottom];
  }
  document.querySelector("pre").textContent = JSON.stringify({
    corners, title: page.title, text: page.body.textContent,
    width: page.documentElement.scrollWidth,
    injected: page.querySelectorAll("img:not([src^=data]), script, [onerror]").length,
    broken: [...page.images].filter(image => !image.naturalWidth).length,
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
    raw.set_annotations(mne.Annotations(np.arange(0, 60, 4), 0, f"眼\x01$^$<{HOSTILE}"))
    raw.annotations.append(59, 0.5, f"BAD {HOSTILE}")
    cleaned, ica = clean(raw, ica=ThinICA(20))
    ica.labels_[f"label {HOSTILE}"] = [5]
    title = f"</title>{HOSTILE}.edf"
    seen = browse(report(raw, cleaned, ica, title=title, notes=[f"Note {HOSTILE}"]))
    assert seen["injected"] == seen["broken"] == 0 and seen["title"] == title
    for start in ("at Fp.", "“ECG", "BAD", "label", "Note"):
        assert re.search(f"{start} {re.escape(HOSTILE)}", seen["text"])
    (blinks,) = (name for name in seen["corners"] if name.endswith("blinks"))
    essentials = [
        "verdict",
        "variance",
        "rank",
        "convergence",
    ]
    for name in [*essentials, blinks, "EEG spectrum", "An excerpt"]:
        right, bottom = seen["corners"][name]
        assert 0 < right <= 1366 and 0 < bottom <= 768, name
    assert seen["width"] <= 1366
