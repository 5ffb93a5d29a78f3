"""Known blinks and known cortical sources, to plant in real EEG."""

from functools import cache
from pathlib import Path

import mne
import numpy as np
from scipy.optimize import linear_sum_assignment

from mne_thinica.adapters.positions import HEAD_CENTRE, template_positions
from mne_thinica.core.data.linalg import unit_rows

from . import hardships
from . import recordings as real


def scalp(name, n_channels=64):
    """Read a run's scalp electrodes, without its padding: all of them, or the 19 of 10-20."""
    raw = real.read(name).set_annotations(None)
    raw.crop(0, min(raw.times[-1] - 2, 120))
    if n_channels == 19 or len(raw.ch_names) < 64:
        scalp = raw.copy().drop_channels(["EEG A2-A1"], on_missing="ignore")
        names = hardships.channel_of(scalp)
        raw.pick([names[one] for one in hardships.TEN_TWENTY.split()])
    return raw


def turned(raw, degrees):
    """Move the channels round the head, so that the run's own eye movements are at no eye."""
    places, angle = template_positions(raw.info) - HEAD_CENTRE, np.radians(degrees)
    turn = np.array(
        [[np.cos(angle), -np.sin(angle), 0], [np.sin(angle), np.cos(angle), 0], [0, 0, 1]]
    )
    distances = np.square(places[:, np.newaxis] - places @ turn).sum(axis=2)
    order = linear_sum_assignment(distances)[1]
    return hardships.rebuilt(raw.get_data()[order], raw.ch_names, raw.info["sfreq"])


@cache
def _donor(name):
    """Return the two largest maps of a run's average blink, and their waves."""
    raw = real.read(name)
    smooth, peaks = real.filtered(raw, None, 15).get_data(), real.blink_peaks(raw)[1]
    peaks = peaks[(peaks > 48) & (peaks < raw.n_times - 96)]
    average = np.mean([smooth[:, peak - 48 : peak + 96] for peak in peaks], axis=0)
    average -= np.linspace(average[:, :8].mean(-1), average[:, -8:].mean(-1), 144, axis=-1)
    average *= np.minimum(4 * np.hanning(144), 1)
    maps, sizes, waves = np.linalg.svd(average / abs(average).max(), full_matrices=False)
    return raw.info, maps[:, :2] * sizes[:2], waves[:2]


def two_map_blinks(raw, donor, rng, size, interval, width=1.0):
    """Return a donor's blinks of two maps on a run's channels, and the samples of their peaks.

    They vary in height and in width, and the second map varies by itself too.
    """
    info, maps, waves = _donor(donor)
    distances = template_positions(raw.info)[:, np.newaxis] - template_positions(info)
    maps = maps[np.linalg.norm(distances, axis=2).argmin(axis=1)]
    onsets = np.cumsum(0.8 + rng.exponential(interval - 0.8, int(raw.times[-1]) * 2))
    onsets, courses = onsets[onsets < raw.times[-1] - 1], np.zeros((2, raw.n_times))
    for onset in onsets:
        delays = (raw.times - onset) / rng.uniform(0.85, 1.2) / width
        gains = rng.uniform(0.6, 1.4) * np.array([1, rng.uniform(0.7, 1.3)])
        for course, wave, gain in zip(courses, waves, gains, strict=True):
            course += gain * np.interp(delays, np.arange(-48, 96) / 160, wave, left=0, right=0)
    return size * maps @ courses, np.round(onsets * raw.info["sfreq"]).astype(int)


@cache
def _head():
    """Return a three-layer head that is made from the inner skull and the scalp of fsaverage."""
    folder = Path(mne.__file__).parent / "data" / "fsaverage"
    inner = mne.read_bem_surfaces(folder / "fsaverage-inner_skull-bem.fif")[0]
    skin = mne.read_bem_surfaces(folder / "fsaverage-head.fif")[0]["rr"]
    sphere, centre = mne.surface._get_ico_surface(3), inner["rr"].mean(axis=0)

    def radii(points):
        weights = np.exp(300 * (sphere["rr"] @ unit_rows(points - centre).T - 1))
        return weights @ np.linalg.norm(points - centre, axis=1) / weights.sum(axis=1)

    brain = radii(inner["rr"])
    outer = np.clip(radii(skin), brain + 0.013, brain + 0.03)
    surfaces = [
        {"rr": 1000 * (centre + sphere["rr"] * radius[:, np.newaxis]), "tris": sphere["tris"]}
        for radius in (outer, brain + 0.006, brain)
    ]
    model = mne.bem._surfaces_to_bem(surfaces, [4, 3, 1], [0.3, 0.006, 0.3])
    trans = mne.read_trans(folder / "fsaverage-trans.fif")
    return mne.make_bem_solution(model), trans, centre, sphere["rr"], brain


def head_directions():
    """Return the directions in which that head can hold a dipole."""
    return _head()[3]


def cortical_maps(raw, rng, count=40):
    """Return the maps of dipoles 8 to 25 mm under the skull, half of them frontal, as columns.

    The head is no sphere, the electrodes are 3 mm off, and the reference is the earlobes' mean.
    """
    directions = head_directions()
    is_upper, is_frontal = directions[:, 2] > -0.15, directions[:, 1] > 0.55
    chosen = np.r_[
        rng.choice(np.flatnonzero(is_upper & is_frontal), count // 2),
        rng.choice(np.flatnonzero(is_upper & ~is_frontal), count - count // 2),
    ]
    moments = unit_rows(directions[chosen] + 0.8 * rng.standard_normal((count, 3)))
    return dipole_maps(raw, chosen, rng.uniform(0.008, 0.025, count), moments, rng)


def spikes(raw, electrode, rng):
    """Return the map and the course of spike-and-waves of 100 µV, from 15 mm under an electrode."""
    _, trans, centre, directions, _ = _head()
    place = mne.transforms.apply_trans(
        trans, template_positions(mne.create_info([electrode], 1.0, "eeg"))
    )
    nearest = (directions @ (place - centre).T).argmax(axis=0)
    course = np.zeros(raw.n_times)
    for onset in np.cumsum(rng.uniform(3, 7, int(raw.times[-1]))):
        delays = raw.times - onset
        course -= np.exp(-0.5 * (delays / 0.012) ** 2) + 0.6 * np.exp(
            -0.5 * ((delays - 0.18) / 0.07) ** 2
        )
    return dipole_maps(raw, nearest, 0.015, directions[nearest], rng)[:, 0], 100e-6 * course


def dipole_maps(raw, chosen, under_skull, moments, rng):
    """Return the maps of dipoles in some of the head's directions, each with a peak of 1."""
    solution, trans, centre, directions, radii = _head()
    depths, count = radii[chosen] - under_skull, len(chosen)
    space = mne.setup_volume_source_space(
        pos={"rr": centre + directions[chosen] * depths[:, np.newaxis], "nn": moments}
    )
    ears = template_positions(mne.create_info(["A1", "A2"], 1.0, "eeg"))
    places = np.vstack([template_positions(raw.info), ears])
    places += 0.003 / 3**0.5 * rng.standard_normal(places.shape)
    info = mne.create_info(len(places), 100.0, "eeg")
    info.set_montage(
        mne.channels.make_dig_montage(
            dict(zip(info.ch_names, places, strict=True)), coord_frame="head"
        )
    )
    gains = mne.make_forward_solution(info, trans, space, solution)["sol"]["data"]
    maps = np.einsum("csk,sk->cs", gains.reshape(len(places), count, 3), moments)
    maps = maps[:-2] - maps[-2:].mean(axis=0)
    return maps / abs(maps).max(axis=0)


def response(times):
    """Return an evoked wave that begins at 0 s: P1, N1 and a slow P3 of unit height."""
    peaks = [(0.5, 0.1, 0.018), (-0.8, 0.17, 0.025), (1.0, 0.36, 0.07)]
    wave = sum(size * np.exp(-0.5 * ((times - at) / width) ** 2) for size, at, width in peaks)
    return wave * (times > 0)


def brain_waves(times):
    """Return slow or sharp brain activity that a cleaning must keep, with where it is."""
    bursts = np.clip(2 * np.sin(2 * np.pi * times / 9), 0, 1)
    phase = times % 1
    spike = np.exp(-0.5 * ((phase - 0.3) / 0.012) ** 2)
    wave = np.exp(-0.5 * ((phase - 0.48) / 0.07) ** 2)
    return {
        "Frontal delta bursts": ("Fz", 0.05, 80e-6 * bursts * np.sin(2 * np.pi * 2 * times)),
        "Prefrontal delta": ("AFz", 0.05, 50e-6 * np.sin(2 * np.pi * 1.5 * times)),
        "Temporal spike-waves": ("T7", 0.04, -120e-6 * (spike + 0.6 * wave)),
        "Slow parietal wave": ("Pz", 0.05, 40e-6 * np.sin(2 * np.pi * 0.2 * times)),
    }
