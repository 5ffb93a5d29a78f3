"""Memory, and how the time grows with the recording."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import mne
import numpy as np

from mne_thinica import SubbandICA, ThinICA, read_ica

from . import peers
from .harness import Table, peak_megabytes, timed
from .speed import blink_found, simulated

# VmHWM starts afresh in a new program; ru_maxrss would count the parent's memory too.
_FIT_ON_DISK = """
import sys, time, mne, mne_thinica
raw, ica = mne.io.read_raw(sys.argv[1], verbose="error"), mne_thinica.ThinICA(5)
began = time.perf_counter()
ica.fit(raw, verbose="error")
seconds = time.perf_counter() - began
ica.save(sys.argv[2], verbose="error")
print(seconds, open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""


def repeated(raw, count):
    """Return a longer recording: the same one again and again, with fresh sensor noise."""
    data, rng = raw.get_data(), np.random.default_rng(0)
    long = np.tile(data, count)
    for row, spread in zip(long, data.std(axis=1), strict=True):
        row += 0.02 * spread * rng.standard_normal(len(row), dtype=np.float32)
    return mne.io.RawArray(long, raw.info)


def memory():
    table = Table(
        "Extra memory of a fit on loaded data, in times their size",
        [
            "Data",
            "`ThinICA(5)`",
            "`ThinICA(20)`",
            '`targets="eog"`',
            "`SubbandICA(5)`",
            "`ICA(20)`",
        ],
    )
    for size in (("eeg", 64, 600), ("meg", 306, 600)):
        raw, _ = simulated(*size)
        fits = [ica.fit for ica in (ThinICA(5), ThinICA(20), ThinICA(targets="eog"), SubbandICA(5))]
        fits.append(partial(peers.fit_mne, "FastICA", n_components=20, tol=0.1))
        megabytes = 8e-6 * size[1] * raw.n_times
        table.add(
            f"{size[1]} × 150,000", *(peak_megabytes(partial(fit, raw)) / megabytes for fit in fits)
        )
    yield table


def growth():
    table = Table("Time against length, `ThinICA(5)`", ["Data", "Seconds", "Times the row above"])
    (eeg, _), previous = simulated("eeg", 64, 600), None
    for raw in (eeg.copy().crop(0, 60, include_tmax=False), eeg, repeated(eeg, 10)):
        seconds, _ = timed(partial(ThinICA(5).fit, raw), 3)
        table.add(f"64 × {raw.n_times:,}", seconds, seconds / previous if previous else "-")
        previous = seconds
    yield table


def bad_spans():
    table = Table(
        "`ThinICA(5)` on 64 × 150,000 samples with BAD spans of 20 ms",
        ["Spans", "Loaded, s", "On disk, s"],
    )
    raw = simulated("eeg", 64, 600)[0].copy()
    with tempfile.TemporaryDirectory() as folder:
        raw.save(path := Path(folder, "x_raw.fif"))
        both = raw, mne.io.read_raw(path)
        for count in (0, 1000):
            spans = mne.Annotations(np.linspace(1, 599, count), 0.02, "BAD")
            fits = [partial(ThinICA(5).fit, one.set_annotations(spans)) for one in both]
            table.add(count, *(timed(fit)[0] for fit in fits))
    yield table


def on_disk():
    table = Table(
        "`ThinICA(5)` on long recordings; the peak is that of the whole process (Linux only)",
        ["Data", "Loaded, s", "On disk, s", "On disk, peak MB", "Blink r, loaded", "On disk"],
    )
    for size, count in ((("eeg", 64, 600), 30), (("meg", 306, 600), 6)):
        short, blink = simulated(*size)
        raw = repeated(short, count)
        seconds, loaded = timed(partial(ThinICA(5).fit, raw))
        with tempfile.TemporaryDirectory() as folder:
            paths = Path(folder, "long_raw.fif"), Path(folder, "long-ica.fif")
            raw.save(paths[0])
            output = subprocess.check_output([sys.executable, "-c", _FIT_ON_DISK, *paths])
            found = [
                f"{blink_found(ica, short, blink):.4f}" for ica in (loaded, read_ica(paths[1]))
            ]
        slow, kilobytes = map(float, output.split())
        table.add(
            f"{size[1]} × {raw.n_times:,}", seconds, slow, f"{kilobytes * 1.024e-3:.0f}", *found
        )
    yield table


SECTIONS = {"memory": memory, "growth": growth, "bad-spans": bad_spans, "on-disk": on_disk}
