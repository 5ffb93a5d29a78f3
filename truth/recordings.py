"""Real recordings, and known signals to plant in them."""

import os
from functools import cache
from itertools import pairwise
from pathlib import Path

import mne
import numpy as np
from scipy.signal import butter, find_peaks, sosfiltfilt, welch

from mne_thinica.adapters.names import electrode
from mne_thinica.adapters.positions import template_positions

EYES_CLOSED = ("S001R02", "S003R02")
BLINKING = ("S001R01", "S001R03", "S001R04", "S001R06", "S001R10", "S002R01", "S003R01", "S003R03")
CLINICAL = ("Subject00_1", "Subject01_1")


# No threshold was chosen on these people.
SET_ASIDE = ("S004", "S008", "S009", "S012", "S017", "S019", "S022", "S050", "S059")
SET_ASIDE += tuple(f"rest{number:02}" for number in (2, 4, 6, 8, 12, 14, 16, 18))


class MissingData(Exception):
    """A section needs the real recordings, or a peer that is not installed."""


def data_folder():
    """Return the folder of real recordings."""
    if "MNE_THINICA_DATA" not in os.environ:
        raise MissingData("set MNE_THINICA_DATA to the folder of real recordings")
    return Path(os.environ["MNE_THINICA_DATA"])


def names(pattern):
    """Return the names of the recordings that match."""
    return sorted(path.stem for path in data_folder().rglob(f"{pattern}.edf"))


def read(name):
    """Read a recording as it is."""
    return mne.io.read_raw(next(data_folder().rglob(f"{name}.edf")), preload=True, verbose="error")


def filtered(raw, low=1.0, high=None):
    return raw.copy().filter(low, high, verbose="error")


def band(data, sfreq, low, high):
    return sosfiltfilt(butter(4, (low, high), "bandpass", fs=sfreq, output="sos"), data)


def blink_peaks(raw):
    """Return Fpz at 1 to 8 Hz, and its peaks above 4.5 robust standard deviations."""
    course = filtered(
        raw.copy().pick([name for name in raw.ch_names if electrode(name) == "fpz"]), 1, 8
    ).get_data()[0]
    spread = 1.4826 * np.median(abs(course - np.median(course)))
    return course, find_peaks(course, 4.5 * spread, distance=0.3 * raw.info["sfreq"])[0]


def blink_left(raw, cleaned):
    course, peaks = blink_peaks(raw)
    return blink_peaks(cleaned)[0][peaks].mean() / course[peaks].mean()


def alpha_change(raw, cleaned, channel="Oz.."):
    sfreq = raw.info["sfreq"]
    freqs, power = welch(
        np.vstack([x.get_data(channel) for x in (raw, cleaned)]), sfreq, nperseg=2 * sfreq
    )
    before, after = power[:, (freqs >= 8) & (freqs <= 13)].sum(axis=1)
    return after / before - 1


def blink_free(name):
    """Return real EEG without blinks: eyes closed, clinical, or the spans between blinks."""
    raw = read(name)
    raw.crop(0, raw.times[-1] - 2).set_annotations(None)
    if name in CLINICAL:
        return raw.drop_channels(["ECG ECG", "EEG A2-A1"])
    if name in EYES_CLOSED:
        return raw
    edges = np.r_[0, blink_peaks(raw)[1], raw.n_times] / raw.info["sfreq"]
    spans = [(a + 0.7, b - 0.7) for a, b in pairwise(edges) if b - a > 3]
    pieces = [filtered(raw, 0.5).get_data(tmin=a, tmax=b) for a, b in spans]
    fade = np.sin(np.linspace(0, np.pi / 2, 32))  # keeps the power, and leaves no step at a join
    data = pieces[0]
    for piece in pieces[1:]:
        overlap = data[:, -32:] * fade[::-1] + piece[:, :32] * fade
        data = np.hstack([data[:, :-32], overlap, piece[:, 32:]])
    return mne.io.RawArray(data, raw.info, verbose="error")


@cache
def real_blinks(name):
    """Return a recording's blink map by electrode, and its blinks' smoothed waveforms."""
    raw = read(name)
    smooth, peaks = filtered(raw, None, 15).get_data(), blink_peaks(raw)[1]
    peaks = peaks[(peaks > 48) & (peaks < raw.n_times - 96)]
    blinks = np.array([smooth[:, peak - 48 : peak + 96] for peak in peaks])
    blinks -= np.linspace(blinks[..., :8].mean(-1), blinks[..., -8:].mean(-1), 144, axis=-1)
    pattern = blinks[:, :, 48].mean(axis=0)
    waves = blinks[:, raw.ch_names.index("Fpz.")] * np.minimum(4 * np.hanning(144), 1)
    return raw.info, pattern / pattern.max(), waves / waves[:, 48].mean()


def blink_map(raw, donor):
    """Carry a donor's real blink map to the nearest electrodes of a recording."""
    info, pattern, _ = real_blinks(donor)
    distances = template_positions(raw.info)[:, np.newaxis] - template_positions(info)
    return pattern[np.linalg.norm(distances, axis=2).argmin(axis=1)]


def blink_train(times, rng, *, interval=3.0, width=0.06, donor=None):
    """Return blinks of about unit height: skewed bells, or a donor's real waveforms."""
    course = np.zeros_like(times)
    for onset in np.cumsum(0.6 + rng.exponential(interval - 0.6, int(times[-1]) * 2)):
        delays = times - onset
        if donor:
            waves = real_blinks(donor)[2]
            wave = waves[rng.integers(len(waves))]
            course += np.interp(delays, np.arange(-48, 96) / 160, wave, left=0, right=0)
        else:
            widths = width * rng.uniform(0.8, 1.2) * np.where(delays < 0, 1, 1.6)
            course += rng.uniform(0.6, 1.4) * np.exp(-0.5 * (delays / widths) ** 2)
    return course


def bump(raw, name, reach):
    """Return a map that falls off as a Gaussian of ``reach`` metres around an electrode."""
    centre = template_positions(mne.create_info([name], 1.0, "eeg"))
    return np.exp(-0.5 * ((template_positions(raw.info) - centre) ** 2).sum(axis=1) / reach**2)


def plant(raw, pattern, course):
    """Return a copy with a source added."""
    planted = raw.copy()
    planted[:] = raw.get_data() + np.outer(pattern, course)
    return planted


def centred_error(cleaned, truth):
    """Return the error of an array against a Raw, whatever the channels' offsets."""
    return error(*(x - x.mean(axis=1, keepdims=True) for x in (cleaned, truth.get_data())))


def error(cleaned, truth):
    return np.linalg.norm(cleaned - truth) / np.linalg.norm(truth)
