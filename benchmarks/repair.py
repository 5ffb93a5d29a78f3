"""The repair against other whole pipelines, on real EEG with known artifacts planted in it."""

import importlib.util
import io
import subprocess
import sys
import tarfile
import tempfile
from functools import cache, partial
from pathlib import Path

import mne
import numpy as np
from mne.preprocessing import ICA
from scipy import signal
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from mne_thinica import clean
from mne_thinica.simulation import FAULTS, plant_artifacts
from truth import people, planting
from truth import recordings as real
from truth.recordings import MissingData

from . import electrodes
from .artifacts import two_conditions
from .harness import Table, in_parallel, timed

DEVELOPED_ON = ("S001R02", "S003R02", "S015R02", "S042R02", "rest13_closed", "rest15_closed")
SET_ASIDE = ("S004R02", "S050R02", "S059R02", "rest14_closed", "rest16_closed", "rest18_closed")
RELEASE = "caba62f"
EVERYTHING = ("blink", "saccade", "line", *FAULTS)
FIRST_SEED = 100  # the settings were chosen on seeds under 10


@cache
def background(name):
    """Return an eyes-closed minute, turned front to back so that its own eyes are at no eye."""
    raw = people.load(name).raw
    return electrodes.placed(planting.turned(raw.copy().crop(0, min(raw.times[-1], 59)), 180))


@cache
def sound_part(name):
    """Return the channels that pyprep passes, and the samples in which none of them is large.

    Only there is the background a fair truth: elsewhere a cleaning is right to change it.
    """
    base = background(name)
    is_sound = ~np.isin(base.ch_names, electrodes.pyprep(base))
    sizes = uniform_filter1d(analysed(base)[is_sound] ** 2, int(base.info["sfreq"] / 2))
    is_large = (sizes > 16 * np.median(sizes, axis=1, keepdims=True)).any(axis=0)
    return is_sound, ~maximum_filter1d(is_large, int(2 * base.info["sfreq"]))


def backgrounds():
    """Yield each run's name, background and seed."""
    for seed, name in enumerate(DEVELOPED_ON + SET_ASIDE, FIRST_SEED):
        yield name, background(name), seed


def analysed(raw, band=(1, 40)):
    """Return the data in a band, under the average reference."""
    data = mne.filter.filter_data(raw.get_data(), raw.info["sfreq"], *band)
    return data - data.mean(axis=0)


def error(cleaned, name):
    """Return the error against a background's sound part. The faults planted there count."""
    channels, samples = sound_part(name)
    both = np.array([analysed(raw)[channels][:, samples] for raw in (cleaned, background(name))])
    return real.error(*(both - both.mean(axis=1, keepdims=True)))


def simulated(base, seed):
    """Return a background with all of the simulator's artifacts, and its movements."""
    planted = plant_artifacts(base, EVERYTHING, rng=seed)
    return planted.raw, planted.faults[planted.faults.description == "movement"]


def other_shapes(base, seed):
    """Do the same with faults of other shapes, on which no setting was chosen.

    The noise is pink, the pops are square, the muscle fires single motor units at the temples and
    the neck, and the head sways for 1 to 4 s, which each electrode follows with its own delay.
    """
    rng, times, sfreq = np.random.default_rng(seed), base.times, base.info["sfreq"]
    raw, count = plant_artifacts(base, EVERYTHING[:3], rng=rng).raw, len(base.ch_names)
    added = np.zeros((count, len(times)))

    def scaled(signals, size):
        return size * signals / signals.std(axis=-1, keepdims=True)

    def during(onset, length):
        return slice(*base.time_as_index([onset, onset + length]))

    spectrum = np.fft.rfft(rng.standard_normal((2, len(times))))
    pink = np.fft.irfft(spectrum / (1 + np.fft.rfftfreq(len(times), 1 / sfreq)) ** 0.5, len(times))
    added[rng.choice(count, 2, replace=False)] = scaled(pink, 150e-6)
    for onset in rng.uniform(1, times[-1] - 1, 8):
        size = rng.choice([-1, 1]) * rng.uniform(300e-6, 800e-6)
        added[rng.integers(count), during(onset, rng.uniform(0.05, 0.6))] += size
    for onset in rng.uniform(0, times[-1] - 2, 7):
        part = during(onset, rng.uniform(0.4, 2))
        firing = 1.0 * (rng.random((6, part.stop - part.start)) < 25 / sfreq)
        places = rng.choice(["T7", "T8", "FT7", "FT8", "T9", "T10", "Iz"], 6)
        maps = np.array([real.bump(base, str(place), rng.uniform(0.02, 0.04)) for place in places])
        added[:, part] += maps.T @ scaled(signal.lfilter([1, -2, 1], 1, firing), 40e-6)
    onsets, lengths = (
        rng.uniform(2, times[-1] / 2 - 4, 2) + np.r_[0, times[-1] / 2],
        rng.uniform(1, 4, 2),
    )
    for onset, length in zip(onsets, lengths, strict=True):
        part = during(onset, length)
        for place in rng.choice(base.ch_names, 3):
            phases = 2 * np.pi * rng.uniform(1, 5) * times[part] + rng.normal(0, 0.4, (count, 1))
            sizes = 400e-6 * real.bump(base, str(place), 0.08) * rng.lognormal(0, 0.3, count)
            added[:, part] += sizes[:, None] * np.sin(phases) * np.hanning(part.stop - part.start)
    raw[:] = raw.get_data() + added
    return raw, mne.Annotations(onsets, lengths, "movement")


@cache
def released_clean():
    """Return ``clean`` of the first release, imported from git's history under another name."""
    command = ["git", "-C", Path(__file__).parents[1], "archive", RELEASE, "mne_thinica"]
    archive = subprocess.run(command, capture_output=True, check=False)
    if archive.returncode:
        raise MissingData(f"run it in a git clone that holds the commit {RELEASE}")
    with tempfile.TemporaryDirectory() as folder:
        with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
            files.extractall(folder, filter="data")
        spec = importlib.util.spec_from_file_location(
            "released", Path(folder, "mne_thinica", "__init__.py")
        )
        sys.modules["released"] = package = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(package)
        return package.clean


def _without_outliers(raw):
    high = real.filtered(raw)
    high.info["bads"] = electrodes.lof(raw)
    return high


def _asr(raw):
    from mne_denoise.asr import ASR

    good = [name for name in raw.ch_names if name not in raw.info["bads"]]
    raw[good] = ASR(sfreq=raw.info["sfreq"]).fit_transform(raw.get_data(good))
    return raw


def lof_clean_asr(raw, movements):
    """LOF, the released ``clean``, which is told when the movements are, ASR, interpolation."""
    high = _without_outliers(raw)
    marks = mne.Annotations(movements.onset, movements.duration, "BAD")
    cleaned, _ = released_clean()(high, fit_on=high.copy().set_annotations(marks))
    return _asr(cleaned).interpolate_bads()


def asr_infomax_iclabel(raw, movements):
    """LOF, ASR, extended Infomax, ICLabel's artifacts at 80% or more, and interpolation."""
    from mne_icalabel import label_components

    high = _asr(_without_outliers(raw)).set_eeg_reference()
    ica = ICA(method="infomax", fit_params={"extended": True}, random_state=0).fit(high)
    found = label_components(high, ica, "iclabel")
    is_artifact = ~np.isin(found["labels"], ["brain", "other"]) & (found["y_pred_proba"] >= 0.8)
    return ica.apply(high, exclude=np.flatnonzero(is_artifact)).interpolate_bads()


PEERS = {"LOF, `clean` 0.1, ASR": lof_clean_asr, "ASR, Infomax, ICLabel": asr_infomax_iclabel}


def repaired(inst, ica=None):
    return clean(inst, ica=ica, repair=True)[0]


def _with_everything(planting, case):
    name, base, seed = case
    raw, movements = planting(base, seed)
    results = [raw, *(peer(raw, movements) for peer in PEERS.values()), repaired(raw)]
    errors = [error(result, name) for result in results]
    floor = error(clean(plant_artifacts(base, EVERYTHING[:3], rng=seed).raw)[0], name)
    return *errors, errors[-1] / min(errors[1:3]), floor


def everything():
    cases = [case for case in backgrounds() if case[0] in SET_ASIDE]
    for title, shapes in (("other shapes", other_shapes), ("the simulator's artifacts", simulated)):
        columns = ["Background", "Uncleaned", *PEERS, "`repair=True`", "Ratio", "Eyes alone"]
        table = Table(f"Error with {title} planted", columns)
        rows = np.array(in_parallel(partial(_with_everything, shapes), cases))
        for (name, *_), row in zip(cases, rows, strict=True):
            table.add(name, *(f"{value:.2f}" for value in row))
        ratios = rows[:, 4]
        table.add("Median; worst", *[""] * 4, f"{np.median(ratios):.2f}; {max(ratios):.2f}", "")
        yield table


ALONE = {name: {name: 1} for name in FAULTS} | {"clench, 100 µV": {"clench": 2}}


def left_alone(case):
    """Return the change with nothing planted, and the share that stays of each fault by itself."""
    name, base, seed = case
    channels, samples = sound_part(name)
    untouched, shares = repaired(base), []
    for sizes in ALONE.values():
        raw = plant_artifacts(base, sizes, rng=seed).raw
        changes = (analysed(repaired(raw)) - analysed(untouched), analysed(raw) - analysed(base))
        after, before = (np.linalg.norm(one[channels][:, samples]) for one in changes)
        shares.append(after / before if before > 1e-4 else np.nan)
    return error(untouched, name), *shares


def each_alone():
    table = Table(
        "The change with nothing planted, and what stays of each fault, in %: median (worst)",
        ["People", "Nothing planted", *ALONE],
    )
    for group, names in (("Development", DEVELOPED_ON), ("Set aside", SET_ASIDE)):
        rows = 100 * np.array(in_parallel(left_alone, [c for c in backgrounds() if c[0] in names]))
        table.add(group, *(f"{np.nanmedian(one):.0f} ({np.nanmax(one):.0f})" for one in rows.T))
    yield table


def evoked_responses():
    table = Table(
        "An evoked response of 8 µV: `clean` → `repair=True`",
        ["Background", "Kept, Raw, %", "Kept, Epochs, %", "False, Raw, µV", "False, Epochs, µV"],
    )
    for name, base, seed in list(backgrounds())[len(DEVELOPED_ON) :]:
        table.add(name, *_response_kept(base, seed), *_false_differences(base, seed))
    yield table


def _averages(raw, events, ica=None):
    """Return each condition's average by the route (Raw, Epochs) and the repair (without, with)."""

    def cut(raw):
        return mne.Epochs(raw, events, None, -0.2, 1, reject_by_annotation=False, preload=True)

    raw = raw.copy()
    raw.annotations.append(events[:, 0] / raw.info["sfreq"], 0, events[:, 2].astype(str))
    routes = [[cut(clean(raw, ica=ica, repair=repair)[0]) for repair in (False, True)]]
    routes += [[clean(cut(raw), ica=ica, repair=repair)[0] for repair in (False, True)]]
    return np.array(
        [[[e.data for e in one.average(by_event_type=True)] for one in route] for route in routes]
    )


def _response_kept(base, seed):
    """Plant the response with each sign among all the artifacts, so that all else cancels."""
    onsets = base.time_as_index(np.arange(1, base.times[-1] - 2, 1.4))
    events = np.c_[onsets, 0 * onsets, 0 * onsets + 1]
    delays = base.times - base.times[onsets, np.newaxis]
    course = 8e-6 * np.exp(-0.5 * ((delays - 0.3) / 0.06) ** 2).sum(axis=0)
    messy, pattern = simulated(base, seed)[0], real.bump(base, "Cz", 0.06)
    ica = clean(messy)[1]
    up, down = (_averages(real.plant(messy, s * pattern, course), events, ica) for s in (1, -1))
    truth = np.outer(pattern, course[onsets[0] - round(0.2 * base.info["sfreq"]) :][: up.shape[-1]])
    kept = 50 * np.tensordot((up - down)[:, :, 0], truth) / np.vdot(truth, truth)
    return [f"{plain:.1f} → {ours:.1f}" for plain, ours in kept]


def _false_differences(base, seed):
    raw, events, _ = two_conditions(base, np.random.default_rng(seed))
    averages = _averages(raw, events)[..., base.ch_names.index("Fz"), :]
    peaks = 1e6 * abs(averages[:, :, 1] - averages[:, :, 0]).max(axis=-1)
    return [f"{plain:.2f} → {ours:.2f}" for plain, ours in peaks]


def speed():
    table = Table(
        "Seconds for a minute of 64 channels with all the artifacts planted",
        ["Background", *PEERS, "`repair=True`", "Times faster"],
    )
    released_clean()
    for name, base, seed in list(backgrounds())[:4]:
        raw, movements = simulated(base, seed)
        theirs = [timed(partial(peer, raw, movements))[0] for peer in PEERS.values()]
        ours = timed(partial(repaired, raw))[0]
        table.add(name, *theirs, ours, min(theirs) / ours)
    yield table


SECTIONS = electrodes.SECTIONS | {
    "repair": everything,
    "repair-alone": each_alone,
    "repair-evoked": evoked_responses,
    "repair-speed": speed,
}
