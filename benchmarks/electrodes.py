"""Faulty electrodes, planted in real EEG, for the screening and its peers to name."""

from functools import cache, partial

import mne
import numpy as np
from mne.preprocessing import find_bad_channels_lof

from mne_thinica.adapters.positions import template_positions
from mne_thinica.adapters.recordings import Recording
from mne_thinica.quality.screening import bad_channels, screen
from mne_thinica.simulation import simulate_raw
from mne_thinica.simulation.background import coloured_noise
from truth import hardships, people
from truth import recordings as real
from truth.people import DEVELOPMENT, SET_ASIDE

from .harness import Table, in_parallel, timed


def _loose(course, raw, rng, slope):
    noise = coloured_noise(1, raw.times, lambda f: (f >= 1) * (f < 80) / (1 + f) ** slope, rng)[0]
    size = real.band(course, raw.info["sfreq"], 1, 40).std()
    return course + 1.4 * size * noise / noise.std()


FAULTS = {
    "Loose, pink": partial(_loose, slope=0.5),
    "Loose, white": partial(_loose, slope=0),
    "Clipped": lambda course, raw, rng: np.clip(course, *np.quantile(course, (0.15, 0.85))),
    "Unrelated": lambda course, raw, rng: np.roll(course, len(course) // 2),
    "A tenth of its gain": lambda course, raw, rng: course / 10,
}
#: What is done to the data before and after the fault is planted.
FORMS = {
    "As recorded": (None, None),
    "Numbers for names": (None, "numbers"),
    "Recorded against Cz": ("Cz", None),
    "Averaged after the fault": (None, "average"),
}


def placed(raw):
    places = dict(zip(raw.ch_names, template_positions(raw.info), strict=True))
    return raw.set_montage(mne.channels.make_dig_montage(places, coord_frame="head"))


@cache
def base(name, n_channels):
    """Return up to two minutes of a run, with standard names and positions."""
    raw = people.load(name).raw
    raw = raw.copy().crop(0, min(raw.times[-1], 120))
    if n_channels == 19:
        raw.pick([one for one in raw.ch_names if one.lower() in hardships.TEN_TWENTY.split()])
    return placed(raw)


def cases(group):
    """Return each person's first run with the eyes open and closed, with each size of cap."""
    names = [own[0] for kind in ("open", "closed") for own in people.runs(group, kind)]
    return [(one, size) for one in names for size in ((64, 19) if one[:2] == "S0" else (19,))]


def formed(raw, step):
    if step == "numbers":
        return hardships.unnamed(raw)
    if step == "Cz":
        return raw.copy().set_eeg_reference(["Cz"]).drop_channels("Cz")
    return raw.copy().set_eeg_reference() if step else raw


def ours(raw):
    return list(bad_channels([screen(Recording.open(raw, np.arange(len(raw.ch_names))))]))


def pyprep(raw):
    from pyprep import NoisyChannels

    found = NoisyChannels(raw, random_state=0, ransac=False)
    found.find_all_bads()
    return found.get_bads()


def lof(raw):
    """MNE's default of 20 neighbours is for dense caps, and would be every channel of 19."""
    return find_bad_channels_lof(real.filtered(raw), min(20, len(raw.ch_names) // 2))


METHODS = {"Ours": ours, "pyprep, without RANSAC": pyprep, "`find_bad_channels_lof`": lof}


def outcome(methods, form, case):
    """Return, for each method, whether it names each fault, and what it names with none planted.

    A fault goes into a channel that none of the methods names without it.
    """
    rng, (first, last) = np.random.default_rng([*case[0].encode(), case[1]]), FORMS[form]
    raw = formed(base(*case), first)

    def named(method, raw):
        raw = formed(raw, last)
        return [raw.ch_names.index(name) for name in method(raw)]

    before = [named(method, raw) for method in methods]
    sound = np.setdiff1d(range(len(raw.ch_names)), np.concatenate(before))
    found = []
    for fault in FAULTS.values():
        row = rng.choice(sound)
        faulty = raw.copy().apply_function(partial(fault, raw=raw, rng=rng), picks=[row])
        found.append([row in named(method, faulty) for method in methods])
    return np.transpose(found), [len(one) for one in before], len(raw.ch_names)


def naming():
    table = Table(
        "Planted faults that are named, and channels that are named with none planted, in %",
        ["People", "Data", "Method", "Runs", *FAULTS, "Others"],
    )
    for group in (DEVELOPMENT, SET_ASIDE):
        for form in FORMS if group == SET_ASIDE else list(FORMS)[:1]:
            methods = list(METHODS)[: 3 if group == SET_ASIDE and form == "As recorded" else 1]
            run = partial(outcome, [METHODS[one] for one in methods], form)
            found, others, counts = zip(*in_parallel(run, cases(group)), strict=True)
            shares = np.c_[np.mean(found, axis=0), np.sum(others, axis=0) / sum(counts)]
            for method, row in zip(methods, 100 * shares, strict=True):
                table.add(group, form, method, len(counts), *row.round(1))
    yield table


def speed():
    table = Table(
        "Milliseconds to name the bad channels", ["Recording", *METHODS, "Times faster than pyprep"]
    )
    large = simulate_raw(duration=150, sfreq=1000).raw.pick("eeg")
    for raw in (base("S008R03", 64), base("rest02_open", 19), large):
        seconds = [timed(partial(method, raw))[0] for method in METHODS.values()]
        title = f"{len(raw.ch_names)} channels, {raw.duration:.0f} s at {raw.info['sfreq']:.0f} Hz"
        table.add(title, *(round(1000 * one) for one in seconds), seconds[1] / seconds[0])
    yield table


SECTIONS = {"electrodes": naming, "electrodes-speed": speed}
