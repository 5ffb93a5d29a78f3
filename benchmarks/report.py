"""The time and the size of a report, beside MNE's own section for the same components."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import mne
import numpy as np

from mne_thinica import ThinICA, clean, write_report
from mne_thinica.simulation import simulate_raw

from .harness import Table, timed

_FIRST_CALL = """
import sys, time, mne, mne_thinica
raw = mne.io.read_raw(sys.argv[1], preload=True, verbose="error")
cleaned, ica = mne_thinica.clean(raw, ica=mne_thinica.ThinICA(20), verbose="error")
began = time.perf_counter()
mne_thinica.write_report(sys.argv[2], raw, cleaned, ica, overwrite=True)
print(time.perf_counter() - began)
"""


def with_events(kind="eeg", **size):
    """Return ten minutes with every artifact, and three conditions."""
    raw = simulate_raw(kind, duration=600, rng=7, **size).raw
    onsets = np.arange(5, 595, 1.5)
    return raw.set_annotations(mne.Annotations(onsets, 0, np.resize(["a", "b", "c"], len(onsets))))


def mnes_report(path, raw, ica):
    report = mne.Report()
    report.add_ica(ica, "ICA", inst=raw, picks=list(range(ica.n_components_)), n_jobs=1)
    report.save(path, open_browser=False, overwrite=True)


def report_speed():
    table = Table(
        "A report of 64 channels × 10 min",
        ["Rate", "Components", "Seconds", "MB", "`Report.add_ica`, seconds", "Its MB", "Ratio"],
    )
    with tempfile.TemporaryDirectory() as folder:
        ours, theirs = Path(folder, "ours.html"), Path(folder, "theirs.html")
        for sfreq, counts in ((250, (None, 20, 64)), (1000, (None, 20))):
            raw = with_events(n_channels=64, sfreq=sfreq)
            for count in counts:
                cleaned, ica = clean(raw, ica=ThinICA(count))
                seconds, _ = timed(
                    partial(write_report, ours, raw, cleaned, ica, overwrite=True), 5
                )
                cells = [f"{sfreq} Hz", ica.n_components_, seconds, ours.stat().st_size / 1e6]
                if sfreq > 250 and count:  # MNE would take minutes
                    table.add(*cells, "", "", "")
                    continue
                slower, _ = timed(partial(mnes_report, theirs, raw, ica))
                table.add(*cells, slower, theirs.stat().st_size / 1e6, f"{slower / seconds:.1f}×")
        yield table
        with_events(n_channels=64).save(source := Path(folder, "x_raw.fif"))
        command = [sys.executable, "-W", "ignore", "-c", _FIRST_CALL, source, ours]
        first = Table("The first report of a process, with its imports", ["Data", "Seconds"])
        first.add("250 Hz, 20 components", float(subprocess.check_output(command).split()[-1]))
        yield first


SECTIONS = {"report": report_speed}
