"""What is added to a whole cap: the eyes, the heart, disturbances, and brain waves that must stay.

Each planter takes a Raw and a generator, and returns what it adds and the samples of its events.
"""

from functools import cache

import mne
import numpy as np

from mne_thinica.adapters.positions import HEAD_CENTRE, template_positions
from mne_thinica.core.data.linalg import unit_rows
from mne_thinica.simulation.background import CENTRE
from mne_thinica.simulation.sources import artifact_field

from . import hardships, people, planting
from . import recordings as real
from .people import NO_EVENTS

_FRONT = ("AFz", "AFz", "Fz", "Fz", "FCz", "AF3", "AF4", "F3", "F4")
_SIDE = ("F7", "F8", "FT7", "FT8", "T7", "T8", "F5", "F6")
_BACK = ("Oz", "PO7", "PO8", "Pz", "C3", "C4", "Cz")


def between(rng, low, high):
    """Return a number whose logarithm is uniform."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def bell(delays, centre, width):
    return np.exp(-0.5 * ((delays - centre) / width) ** 2)


def directions(info):
    return unit_rows(template_positions(info) - HEAD_CENTRE)


def _direction(electrode):
    return directions(mne.create_info([electrode], 1.0, "eeg"))[0]


def _is_meg(raw):
    return "meg" in raw


def _of_unit_size(raw, pattern):
    """Scale a map to a peak of 1 V, or to the MEG field that stands out about as much."""
    if _is_meg(raw):
        return 2e-8 * pattern / abs(pattern[mne.pick_types(raw.info, meg="mag")]).max()
    return pattern / abs(pattern).max()


def _onsets(raw, rng, interval, scatter=1.0):
    """Return times whose gaps are steady but for a share ``scatter``, which is exponential."""
    gaps = interval * (1 - scatter + scatter * rng.exponential(size=int(4 * raw.times[-1]) + 8))
    onsets = np.cumsum(gaps)
    return onsets[(onsets > 0.5) & (onsets < raw.times[-1] - 0.5)]


def _train(raw, rng, onsets, waves):
    """Return the courses of some ``waves(delays)`` at each onset, which vary in size and width."""
    sfreq = raw.info["sfreq"]
    courses = np.zeros((len(np.atleast_2d(waves(np.zeros(2)))), raw.n_times))
    for onset in onsets:
        part = slice(max(int((onset - 1) * sfreq), 0), int((onset + 3) * sfreq))
        delays = (raw.times[part] - onset) / rng.uniform(0.85, 1.15)
        courses[:, part] += rng.uniform(0.6, 1.3) * np.atleast_2d(waves(delays))
    return courses, np.round(onsets * sfreq).astype(int)


@cache
def _cortex(is_meg):
    """Return the directions of cortical dipoles, and their maps if radial and if turned at random.

    The EEG's head has three layers and is no sphere, so it is not the package's model.
    """
    rng, places = np.random.default_rng(0), planting.head_directions()
    turned = unit_rows(places + rng.standard_normal(places.shape))
    if is_meg:
        space = mne.setup_volume_source_space(pos={"rr": CENTRE + 0.065 * places, "nn": turned})
        sphere = mne.make_sphere_model(tuple(CENTRE), None)
        gains = mne.make_forward_solution(people.load("meg0").raw.info, None, space, sphere)
        maps = np.einsum("csk,sk->cs", gains["sol"]["data"].reshape(-1, len(places), 3), turned)
        return places, maps, maps
    cap, chosen = people.load("S001R01").raw, np.arange(len(places))
    depths = rng.uniform(0.008, 0.03, len(places))
    radial = planting.dipole_maps(cap, chosen, 0.012, places, rng)
    return places, radial, planting.dipole_maps(cap, chosen, depths, turned, rng)


def brain_map(raw, rng, electrodes):
    """Return the map of a dipole, a patch of cortex or a plain bump near one of some electrodes."""
    electrode, form = str(rng.choice(electrodes)), rng.choice(["dipole", "patch", "bump"])
    if form == "bump" and not _is_meg(raw):
        return _of_unit_size(raw, real.bump(raw, electrode, rng.uniform(0.04, 0.09)))
    places, radial, turned = _cortex(_is_meg(raw))
    centre = unit_rows(_direction(electrode) + 0.12 * rng.standard_normal(3))
    angles = np.where(places[:, 2] > -0.35, np.arccos(np.clip(places @ centre, -1, 1)), np.pi)
    if form == "dipole":
        pattern = (radial if rng.random() < 0.5 else turned)[:, angles.argmin()]
    else:
        pattern = radial @ bell(angles, 0, rng.uniform(0.15, 0.6))
    rows = slice(None) if _is_meg(raw) else [people.standard_names().index(n) for n in raw.ch_names]
    pattern = _of_unit_size(raw, pattern[rows])
    return pattern * np.sign(pattern[abs(pattern).argmax()])


def _brain_wave(raw, rng, onsets, wave, electrodes, sizes, spreading):
    """Plant a wave that, with the probability ``spreading``, reaches a second place later."""
    size = between(rng, *sizes)
    lag, gain = rng.uniform(0.04, 0.15), rng.uniform(0.3, 1) * (rng.random() < spreading)
    courses, samples = _train(raw, rng, onsets, lambda t: [wave(t), gain * wave(t - lag)])
    maps = [brain_map(raw, rng, one) for one in (electrodes, _FRONT + _BACK)]
    return size * np.transpose(maps) @ courses, samples


def spikes(raw, rng):
    width, size = between(rng, 0.008, 0.035), rng.uniform(0, 1.1)
    delay, slow = rng.uniform(0.1, 0.25), rng.uniform(0.05, 0.11)

    def wave(delays):
        return -bell(delays, 0, width) - size * bell(delays, delay, slow)

    onsets = _onsets(raw, rng, between(rng, 1.5, 8), 0.6)
    return _brain_wave(raw, rng, onsets, wave, _SIDE + _SIDE + _FRONT, (6e-5, 3e-4), 0.3)


def k_complexes(raw, rng):
    width, size, delay = rng.uniform(0.06, 0.16), rng.uniform(0.2, 1), rng.uniform(0.25, 0.5)

    def wave(delays):
        return size * bell(delays, delay, 1.8 * width) - bell(delays, 0, width)

    onsets = _onsets(raw, rng, between(rng, 3, 15), 0.5)
    return _brain_wave(raw, rng, onsets, wave, _FRONT, (1e-4, 4e-4), 0.5)


def discharges(raw, rng):
    """Plant periodic waves of a blink's width, with one to three phases."""
    width, (before, after) = between(rng, 0.025, 0.08), rng.uniform(0, 0.6, 2)

    def wave(t):
        flanks = before * bell(t, -2 * width, width / 2) + after * bell(t, 3 * width, 2 * width)
        return bell(t, 0, width) - flanks

    onsets = _onsets(raw, rng, between(rng, 0.45, 3), between(rng, 0.03, 0.5))
    if rng.random() < 0.25:  # from the very forehead, where only its travel tells it from a blink
        return _brain_wave(raw, rng, onsets, wave, ["Fpz"], (8e-5, 5e-4), 1)
    return _brain_wave(raw, rng, onsets, wave, _FRONT + _FRONT + _SIDE, (8e-5, 5e-4), 0.7)


def slow_waves(raw, rng):
    """Plant bursts of delta waves, down to single ones that have a blink's shape."""
    frequency = between(rng, 1, 4)
    length = between(rng, 0.15, 1.5) / frequency

    def wave(delays):
        return bell(delays, 0, min(length, 0.5)) * np.cos(2 * np.pi * frequency * delays)

    onsets = _onsets(raw, rng, between(rng, 2, 15), 0.7)
    return _brain_wave(raw, rng, onsets, wave, _FRONT + _FRONT + _SIDE + _BACK, (6e-5, 3e-4), 0.3)


def rhythmic_delta(raw, rng):
    """Plant runs of three or more delta waves, or one without end, up to the very forehead."""
    frequency, interval = rng.uniform(1.2, 3.5), rng.uniform(4, 10)
    n_cycles = rng.integers(3, 9) if rng.random() < 0.75 else np.inf
    cycles = frequency * (raw.times % interval if np.isfinite(n_cycles) else raw.times)
    course = np.sin(2 * np.pi * cycles) * (cycles < n_cycles)
    pattern = brain_map(raw, rng, ("Fpz", "Fpz", "AFz", "Fz"))
    return between(rng, 4e-5, 2e-4) * np.outer(pattern, course), NO_EVENTS


def seizure(raw, rng):
    """Plant spike-and-waves at 2.5 to 4 Hz, as steady and as sharp as a heartbeat."""
    width, size = between(rng, 0.008, 0.02), rng.uniform(0.2, 1)

    def wave(delays):
        return bell(delays, 0, width) + size * bell(delays, 0.14, 0.05)

    onsets = _onsets(raw, rng, rng.uniform(0.28, 0.4), between(rng, 0.02, 0.15))
    return _brain_wave(raw, rng, onsets, wave, _FRONT + _SIDE, (5e-5, 3e-4), 0.7)


def responses(raw, rng):
    """Plant what a steady stimulus evokes in a patch of cortex, or induces in one sensor."""
    width = between(rng, 0.006, 0.04)
    courses, samples = _train(
        raw, rng, _onsets(raw, rng, between(rng, 0.4, 1.5), 0.02), lambda t: bell(t, 0, width)
    )
    pattern = brain_map(raw, rng, _SIDE + _BACK)
    pattern *= pattern >= min(rng.uniform(0.6, 1.3), 1) * pattern.max()
    return between(rng, 3e-5, 2e-4) * np.outer(pattern, courses), samples


def alpha(raw, rng):
    frequency = rng.uniform(6, 12)

    def wave(delays):
        return bell(delays, 0.5, 0.4) * np.cos(2 * np.pi * frequency * delays)

    onsets = _onsets(raw, rng, between(rng, 2, 8))
    return _brain_wave(raw, rng, onsets, wave, _BACK + _FRONT, (3e-5, 1.5e-4), 0.5)


def ssvep(raw, rng):
    phases = 2 * np.pi * rng.uniform(5, 20) * raw.times
    course = (np.sin(phases) + 0.4 * np.sin(2 * phases)) * (raw.times % 8 < 5)
    return np.outer(brain_map(raw, rng, _BACK[:3]), between(rng, 5e-6, 4e-5) * course), NO_EVENTS


def pops(raw, rng):
    """Plant steps that die away, in one electrode. Every other time it is near the eyes."""
    near = [raw.ch_names.index(one) for one in ("Fp1", "Fp2", "F7", "F8") if one in raw.ch_names]
    row = rng.choice(near) if near and rng.random() < 0.5 else rng.integers(len(raw.ch_names))
    decay = between(rng, 0.05, 0.8)
    courses, samples = _train(
        raw,
        rng,
        _onsets(raw, rng, between(rng, 4, 20)),
        lambda t: (t > 0) * np.exp(-abs(t) / decay),
    )
    pattern = np.arange(len(raw.ch_names)) == row
    return between(rng, 8e-5, 8e-4) * rng.choice([-1, 1]) * np.outer(pattern, courses), samples


def walking(raw, rng):
    """Plant four harmonics of the step rate, each with two maps, in all channels."""
    wander = np.cumsum(rng.standard_normal(raw.n_times)) * 0.03 / raw.info["sfreq"] ** 0.5
    phases = 2 * np.pi * np.outer(range(1, 5), rng.uniform(1.6, 2) * raw.times + wander)
    maps = rng.standard_normal((len(raw.ch_names), 8)) / np.tile(range(1, 5), 2)
    added = maps @ np.vstack([np.cos(phases), np.sin(phases)])
    return between(rng, 3e-5, 1e-4) * added / np.quantile(abs(added).max(axis=1), 0.8), NO_EVENTS


def movement(raw, rng):
    added = hardships.movements(raw, rng, rng.integers(2, 8), (1e-4, 8e-4), rng.uniform(1, 3))[0]
    return added, NO_EVENTS


def noisy_channel(raw, rng):
    noise = real.band(rng.standard_normal(raw.n_times), raw.info["sfreq"], 0.5, between(rng, 4, 50))
    pattern = np.arange(len(raw.ch_names)) == rng.integers(len(raw.ch_names))
    return between(rng, 4e-5, 3e-4) * np.outer(pattern, noise / noise.std()), NO_EVENTS


def mains(raw, rng):
    phases = 2 * np.pi * rng.choice([50, 60]) * raw.times
    maps = rng.standard_normal((len(raw.ch_names), 2)) + 2 * rng.standard_normal(2)
    return between(rng, 5e-6, 1e-4) * maps @ [np.cos(phases), np.sin(phases)], NO_EVENTS


@cache
def donors(group):
    """Return the 64-channel runs that have enough blinks to lend them."""
    names = [name for own in people.runs(group, "open") for name in own if name.startswith("S0")]
    return [name for name in names if len(people.load(name).blinks) >= 8]


@cache
def eye_maps(name):
    """Return a run's average blink and its average glance, or None where it has too few."""
    run = people.load(name)
    sfreq, size = run.raw.info["sfreq"], round(0.08 * run.raw.info["sfreq"])
    slow, fast = (real.band(run.raw.get_data(), sfreq, *one) for one in ((1, 8), (0.3, 30)))
    steps = np.array(
        [
            np.diff(fast[:, at - size : at + size].reshape(-1, 2, size).mean(axis=2))[:, 0]
            for at in run.glances
        ]
    )
    blink = np.median(slow[:, run.blinks], axis=1) if len(run.blinks) >= 8 else None
    if len(steps) < 10:
        return blink, None
    signs = np.sign(steps[:, run.raw.ch_names.index("F7")] - steps[:, run.raw.ch_names.index("F8")])
    return blink, np.median(steps * signs[:, np.newaxis], axis=0)


def eye_map(raw, rng, group, sideways):
    """Return the map of someone else's eyes."""
    if _is_meg(raw):
        pattern = artifact_field("saccade" if sideways else "blink", raw.info, rng)
        pattern = people.meg_blink() if rng.random() < 0.3 and not sideways else pattern
        # Currents through the head add a field that the simulator's eyes lack.
        return _of_unit_size(raw, pattern) + rng.uniform(0, 0.4) * brain_map(
            raw, rng, _FRONT + _SIDE
        )
    maps = [eye_maps(name)[sideways] for name in donors(group)]
    pattern = rng.choice([one for one in maps if one is not None])
    return _of_unit_size(raw, pattern[[people.standard_names().index(n) for n in raw.ch_names]])


def blinks(raw, rng, group):
    """Plant someone else's blinks: rare or dense, faint or large, and as brief as a child's."""
    donor, size = str(rng.choice(donors(group))), between(rng, 5e-5, 4e-4)
    interval = between(rng, 0.85, 12)
    if not _is_meg(raw):
        return planting.two_map_blinks(raw, donor, rng, size, interval, between(rng, 0.6, 1.3))
    width = between(rng, 0.03, 0.08)
    courses, samples = _train(
        raw,
        rng,
        _onsets(raw, rng, interval, 0.6),
        lambda t: bell(t, 0, width * (1 + 0.7 * (t > 0))),
    )
    return size * np.outer(eye_map(raw, rng, group, False), courses), samples


def glances(raw, rng, group, way):
    """Plant glances that are "sideways" or "vertical", or those of "reading"."""
    if way == "reading":
        onsets, line = _onsets(raw, rng, 0.25, 0.3), rng.integers(5, 13)
        gaze = rng.uniform(1e-5, 2.4e-5) * (np.arange(len(onsets) + 1) % line)
    else:
        onsets = _onsets(raw, rng, between(rng, 0.8, 8), 0.8)
        gaze = between(rng, 1.5e-5, 1e-4) * rng.standard_normal(len(onsets) + 1)
    corners = (onsets[:, np.newaxis] + rng.uniform(0.012, 0.04) * np.array([-1, 1])).ravel()
    course = np.interp(raw.times, corners, np.repeat(gaze, 2)[1:-1])
    pattern = eye_map(raw, rng, group, way != "vertical")
    return np.outer(pattern, course), np.round(onsets * raw.info["sfreq"]).astype(int)


def heart_course(raw, rng, group):
    """Return a real ECG of unit height at a new rate, which may be irregular, and its beats."""
    lead, sfreq = people.hearts(group)[rng.integers(len(people.hearts(group)))]
    peaks = people.r_peaks(lead, sfreq)[1:-2]
    times, period = (
        np.arange(-0.25, 0.5, 1 / sfreq),
        np.clip(rng.lognormal(np.log(0.8), 0.35), 0.36, 1.5),
    )
    beat = np.median(lead[peaks[:, np.newaxis] + np.round(times * sfreq).astype(int)], axis=0)
    beat *= np.minimum(3 * np.hanning(len(beat)), 1) / abs(beat).max()
    scatter, squeeze = (
        between(rng, 0.01, 0.12) if rng.random() < 0.85 else 0.3,
        min(period / 0.7, 1),
    )
    onsets, course = _onsets(raw, rng, period, scatter), np.zeros(raw.n_times)
    for onset in onsets:
        part = slice(*np.searchsorted(raw.times, [onset - 0.25, onset + 0.5]))
        delays = (raw.times[part] - onset) / squeeze**0.5
        course[part] += rng.uniform(0.85, 1.15) * np.interp(delays, times, beat, left=0, right=0)
    return course, np.round(onsets * raw.info["sfreq"]).astype(int)


def heart_map(raw, rng):
    """Return the smooth field of a source far from the head, and what the reference picks up."""
    if _is_meg(raw):
        return 8 * _of_unit_size(raw, artifact_field("ecg", raw.info, rng))
    field = directions(raw.info) @ unit_rows(rng.standard_normal(3) + np.array([1.5, 0.7, 0]))
    return _of_unit_size(raw, field + rng.uniform(0, 0.6) * field**3 + rng.normal(0, 0.5))


BRAIN = {
    "spikes": spikes,
    "K-complexes": k_complexes,
    "discharges": discharges,
    "slow waves": slow_waves,
    "rhythmic delta": rhythmic_delta,
    "a seizure": seizure,
    "responses": responses,
    "alpha": alpha,
    "SSVEP": ssvep,
}
DISTURBANCES = {
    "movement": movement,
    "a noisy channel": noisy_channel,
    "pops": pops,
    "mains": mains,
    "walking": walking,
}
