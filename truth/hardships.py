"""Real recordings made harder: other montages, movement, and brain waves that look like blinks."""

from itertools import pairwise

import mne
import numpy as np
from scipy.signal import butter, sosfilt, sosfiltfilt

from mne_thinica.adapters.names import electrode
from mne_thinica.adapters.positions import template_positions

from . import recordings as real

TEN_TWENTY = "fp1 fp2 f7 f3 fz f4 f8 t7 c3 cz c4 t8 p7 p3 pz p4 p8 o1 o2"
CHAINS = ["fp1 f7 t7 p7 o1", "fp2 f8 t8 p8 o2", "fp1 f3 c3 p3 o1", "fp2 f4 c4 p4 o2", "fz cz pz"]
_OLDER_NAMES = {"t3": "t7", "t4": "t8", "t5": "p7", "t6": "p8"}


def channel_of(raw):
    """Return each channel's name by its electrode."""
    return {_OLDER_NAMES.get(electrode(name), electrode(name)): name for name in raw.ch_names}


def rebuilt(data, names, sfreq):
    return mne.io.RawArray(data, mne.create_info(list(names), sfreq, "eeg"), verbose="error")


def derived(raw, montage):
    """Return the stored, the average or the longitudinal bipolar montage; a lead stays as it is."""
    names, leads = channel_of(raw), [name for name in raw.ch_names if name == "EKG"]
    if montage == "stored":
        return raw.copy()
    if montage == "average":
        scalp = [name for name in raw.ch_names if name not in leads]
        data = raw.get_data(scalp) - raw.get_data(scalp).mean(axis=0)
    else:
        chains = [[names[one] for one in chain.split()] for chain in CHAINS]
        pairs = [pair for chain in chains for pair in pairwise(chain)]
        scalp = [f"{first.strip('.')}-{second.strip('.')}" for first, second in pairs]
        data = np.vstack([raw.get_data(first) - raw.get_data(second) for first, second in pairs])
    data = np.vstack([data, *(raw.get_data(lead) for lead in leads)])
    return rebuilt(data, scalp + leads, raw.info["sfreq"])


def movements(raw, rng, count, sizes, seconds=2.0):
    """Return bursts at 0.5 to 8 Hz with three maps each, smooth or not, and when they are."""
    sfreq, places = raw.info["sfreq"], template_positions(raw.info)
    length, added = int(seconds * sfreq), np.zeros((len(places), raw.n_times))
    band = butter(2, (0.5, 8), "bandpass", fs=sfreq, output="sos")
    for start in rng.integers(0, raw.n_times - length, count):
        maps = rng.standard_normal((len(places), 3))
        if rng.random() < 0.5:
            distances = np.linalg.norm(places[:, np.newaxis] - places, axis=2)
            maps = np.exp(-0.5 * (distances / 0.05) ** 2) @ maps
        burst = maps @ sosfiltfilt(band, rng.standard_normal((3, 3 * length)))[:, length:-length]
        burst *= np.hanning(length) ** 0.5
        added[:, start : start + length] += (
            rng.uniform(*sizes) * burst / np.ptp(burst, axis=1).mean() * 2
        )
    return added, np.convolve(added.any(axis=0), np.ones(int(sfreq)), "same") > 0


def hard_copy(raw, rng):
    """Return a run as a child's clinical EEG might be, the times of its blinks and of its movement.

    It has 19 channels at 128 Hz behind a causal high-pass, with smaller blinks and with movement.
    """
    data, peaks = raw.get_data(), real.blink_peaks(raw)[1]
    slow = real.filtered(raw, None, 12).get_data()
    near = np.zeros(raw.n_times)
    near[peaks] = 1
    near = np.minimum(np.convolve(near, 2 * np.hanning(int(1.2 * raw.info["sfreq"])), "same"), 1)
    pattern = real.filtered(raw, 1, 8).get_data()[:, peaks].mean(axis=1)
    weights = np.linalg.solve(np.cov(slow[:, near == 0]) + 1e-12 * np.eye(len(slow)), pattern)
    blinks = np.outer(pattern, near * (weights @ slow) / (weights @ pattern))
    weak = rebuilt(data - rng.uniform(0.4, 0.7) * blinks, raw.ch_names, raw.info["sfreq"])
    weak.pick([channel_of(raw)[one] for one in TEN_TWENTY.split()]).resample(128)
    high_pass = butter(
        int(rng.integers(1, 5)), rng.uniform(0.5, 1.2), "highpass", fs=128, output="sos"
    )
    added, is_moving = movements(
        weak, rng, int(rng.integers(2, 7)), (1e-4, 6e-4), rng.uniform(1, 3)
    )
    weak[:] = sosfilt(high_pass, weak.get_data() + added)
    peaks = np.round(peaks * 128 / raw.info["sfreq"]).astype(int)
    return weak, peaks[~is_moving[peaks]]


def unnamed(raw):
    return rebuilt(
        raw.get_data(), [f"ch{index}" for index in range(len(raw.ch_names))], raw.info["sfreq"]
    )


def k_complexes(raw, rng, centre, reach):
    """Return the map and the course of K-complexes of 200 µV: a sharp wave and a slow one."""
    course = np.zeros(raw.n_times)
    for onset in np.cumsum(rng.uniform(3, 8, 40)):
        delays = raw.times - onset
        course += 0.6 * np.exp(-0.5 * ((delays - 0.4) / 0.17) ** 2) - np.exp(
            -0.5 * (delays / 0.09) ** 2
        )
    return real.bump(raw, centre, reach), 200e-6 * course


def end_to_end(inst):
    """Return the samples of Raw or Epochs as one Raw."""
    data = inst.get_data()
    return rebuilt(data if data.ndim == 2 else np.hstack(data), inst.ch_names, inst.info["sfreq"])


def with_data(raw, data):
    changed = raw.copy()
    changed[:] = data
    return changed


def referred(raw, reference):
    """Return a run under another reference. The temporal electrodes stand in for the ears."""
    names = channel_of(raw)
    ears = [names.get(one, names[other]) for one, other in (("t9", "t7"), ("t10", "t8"))]
    chosen = {"average": "average", "Cz": [names["cz"]], "ears": ears}.get(reference)
    return raw.copy().set_eeg_reference(chosen) if chosen else raw
