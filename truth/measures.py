"""What a cleaning leaves and changes, measured on the channels and apart from its own events."""

import numpy as np
from scipy.ndimage import correlate1d
from scipy.signal import find_peaks, welch

from mne_thinica import clean

from . import recordings as real
from .hardships import channel_of


def _averages(pair, rows, peaks, band, seconds):
    """Return the averages of one weighted sum of channels before and after."""
    sfreq, reach = pair[0].info["sfreq"], round(seconds * pair[0].info["sfreq"])
    peaks = peaks[(peaks >= reach) & (peaks < pair[0].n_times - reach)]
    courses = np.array([rows @ raw.get_data() for raw in pair])
    return real.band(courses, sfreq, *band)[
        ..., peaks[:, np.newaxis] + np.arange(-reach, reach + 1)
    ]


def weights(raw, **electrodes):
    """Return weights on the channels, given by electrode."""
    names = channel_of(raw)
    return sum(np.equal(raw.ch_names, names[one]) * size for one, size in electrodes.items())


def blink_left(raw, cleaned, peaks, rows=None):
    """Return the shares left of the blink's peak and wave (±0.3 s, 1 to 10 Hz) at Fp1 and Fp2."""
    rows = weights(raw, fp1=1, fp2=1) if rows is None else rows
    before, after = _averages((raw, cleaned), rows, peaks, (1, 10), 0.3).mean(axis=1)
    middle = len(before) // 2
    return abs(after[middle] / before[middle]), np.linalg.norm(after) / np.linalg.norm(before)


def glances(raw):
    """Return the samples and signs of steps at F7 − F8 that are no blinks, and go opposite ways."""
    sfreq = raw.info["sfreq"]
    left, right, back = (
        real.band(weights(raw, **{one: 1}) @ raw.get_data(), sfreq, 0.3, 30)
        for one in ("f7", "f8", "cz")
    )
    half = round(0.08 * sfreq)
    kernel = np.r_[-np.ones(half), np.zeros(3), np.ones(half)] / half
    left, right = correlate1d(left - back, kernel), correlate1d(right - back, kernel)
    steps = left - right
    least = max(4 * 1.4826 * np.median(abs(steps)), 30e-6)
    found = find_peaks(abs(steps), least, distance=0.25 * sfreq)[0]
    blinks = np.r_[forehead_blinks(raw), -raw.n_times]
    is_free = abs(found[:, np.newaxis] - blinks).min(axis=1) > 0.5 * sfreq
    found = found[
        is_free
        & (left[found] * right[found] < 0)
        & (found > sfreq)
        & (found < raw.n_times - 2 * sfreq)
    ]
    return found, np.sign(steps[found])


def step_left(raw, cleaned, samples, signs):
    waves = _averages((raw, cleaned), weights(raw, f7=1, f8=-1), samples, (0.3, 30), 0.1)
    before, after = (waves * signs[:, np.newaxis]).mean(axis=1) @ np.sign(
        np.linspace(-1, 1, waves.shape[2])
    )
    return abs(after / before)


def alpha_change(raw, cleaned):
    """Return the change in power at 8 to 13 Hz, over O1, O2, P3, Pz, P4, P7 and P8."""
    picks = [channel_of(raw)[one] for one in ("o1", "o2", "p3", "pz", "p4", "p7", "p8")]
    sfreq = raw.info["sfreq"]
    freqs, power = welch(
        np.array([one.get_data(picks) for one in (raw, cleaned)]), sfreq, nperseg=2 * sfreq
    )
    before, after = power[..., (freqs >= 8) & (freqs <= 13)].sum(axis=(1, 2))
    return after / before - 1


def rms_ratios(raw, cleaned):
    """Return each channel's RMS at 1 to 20 Hz after a cleaning, over that before."""
    before, after = (
        real.band(one.get_data(), raw.info["sfreq"], 1, 20).std(axis=1) for one in (raw, cleaned)
    )
    return after / before


def forehead_blinks(raw):
    """Return the peaks above 4.5 robust standard deviations at Fp1 and Fp2, at 1 to 8 Hz."""
    sfreq = raw.info["sfreq"]
    course = real.band(weights(raw, fp1=1, fp2=1) @ raw.get_data(), sfreq, 1, 8)
    peaks = find_peaks(course, 4.5 * 1.4826 * np.median(abs(course)), distance=0.3 * sfreq)[0]
    return peaks[(peaks > sfreq) & (peaks < raw.n_times - sfreq)]


def left_everywhere(raw, cleaned, peaks):
    """Return the share of the average blink (±0.3 s, 1 to 10 Hz) that is left over all channels.

    The second figure is without the power that the average has by chance.
    """
    waves = _averages((raw, cleaned), np.eye(len(raw.ch_names)), peaks, (1, 10), 0.3)
    plain = np.array([(one.mean(axis=1) ** 2).sum() for one in waves])
    sure = plain - [one.var(axis=1, ddof=1).sum() / one.shape[1] for one in waves]
    return np.sqrt(plain[1] / plain[0]), np.sqrt(max(sure[1], 0) / sure[0])


def change_between(raw, cleaned, bands):
    """Return each band's RMS change, over the signal's, half a second from any event."""
    sfreq, is_event = raw.info["sfreq"], np.zeros(raw.n_times)
    is_event[np.r_[forehead_blinks(raw), glances(raw)[0]]] = 1
    is_quiet = np.convolve(is_event, np.ones(int(sfreq)), "same") == 0
    both = np.array([raw.get_data() - cleaned.get_data(), raw.get_data()])
    sizes = [
        np.linalg.norm(real.band(both, sfreq, *one)[..., is_quiet], axis=(1, 2)) for one in bands
    ]
    return [change / signal for change, signal in sizes]


def patient_blinks(raw):
    """Return the peaks of a patient's blinks, which point down, against the frontal row."""
    course = -real.band(
        weights(raw, fp1=1, fp2=1, f3=-1, f4=-1) @ raw.get_data(), raw.info["sfreq"], 1, 8
    )
    return find_peaks(
        course, 6 * 1.4826 * np.median(abs(course)), distance=0.3 * raw.info["sfreq"]
    )[0]


def heartbeat_left(raw, cleaned, stop):
    """Return what is left of the average beat (±0.1 s, 3 to 40 Hz) until ``stop`` seconds."""
    sfreq, scalp = raw.info["sfreq"], [name for name in raw.ch_names if name != "EKG"]
    lead = abs(real.band(raw.get_data("EKG")[0], sfreq, 8, 35))
    beats = find_peaks(
        lead[: int(stop * sfreq)], 0.6 * np.quantile(lead, 0.995), distance=0.4 * sfreq
    )[0][1:]
    around = beats[:, np.newaxis] + np.arange(-round(0.1 * sfreq), round(0.1 * sfreq) + 1)
    before, after = (
        real.band(one.get_data(scalp), sfreq, 3, 40)[:, around].mean(axis=1)
        for one in (raw, cleaned)
    )
    return np.linalg.norm(after) / np.linalg.norm(before)


def kept(base, pattern, course):
    """Plant a source, clean, and return the share of its amplitude that stays."""
    planted = real.plant(base, pattern, course)
    return kept_by(clean(planted)[1], planted, base, pattern, course)


def kept_by(ica, planted, base, pattern, course):
    """Return the share of a planted source's amplitude that an ICA leaves."""
    change = ica.apply(planted.copy()).get_data() - ica.apply(base.copy()).get_data()
    change -= change.mean(axis=1, keepdims=True)
    return pattern @ change @ course / (pattern @ pattern) / (course @ (course - course.mean()))
