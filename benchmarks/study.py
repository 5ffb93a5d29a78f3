"""A study: whether its summary leads to the failures, and the command's time (Linux only)."""

import csv
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from statistics import median

import mne
import numpy as np

from mne_thinica import clean_study
from mne_thinica.simulation import simulate_raw
from truth import hardships, measures, recordings

from .harness import Table, timed
from .scale import repeated

N_RECORDINGS = 10
NINES = {
    "development": "S001R03 S002R01 S003R03 S006R03 S014R03 S015R03 S024R03 S042R03 S001R04",
    "set aside": "S004R03 S008R03 S009R03 S012R03 S017R03 S019R03 S022R03 S004R04 S008R04",
}
SPOILS = ("names shuffled", "rewired every 10 s", "moving throughout")
# VmHWM starts afresh in a new program; ru_maxrss would count the parent's memory too.
_WITH_PEAK = """
import sys
from mne_thinica.cli import main
assert main(sys.argv[1:]) == 0
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""
_COPY = """
import sys, mne
from mne.preprocessing import ICA
mne.io.read_raw(sys.argv[1], preload=True).save(sys.argv[2], overwrite=True)
"""


def command(*words, n_cores=1, program=("-m", "mne_thinica")):
    """Run the command on that many cores, with no other limit on its threads."""
    cores = sorted(os.sched_getaffinity(0))[:n_cores]
    return subprocess.check_output(
        [sys.executable, *program, *map(str, words)],
        env={name: value for name, value in os.environ.items() if "NUM_THREADS" not in name},
        preexec_fn=partial(os.sched_setaffinity, 0, cores),
        text=True,
    )


def summary_rows(out):
    with Path(out, "summary.tsv").open(encoding="utf-8") as stream:
        return list(csv.DictReader(stream, delimiter="\t"))


def spoilt(raw, kind, rng):
    """Return the spoilt data, and for each sample the channel that each row was taken from."""
    data = raw.get_data()
    order = np.broadcast_to(np.arange(len(data))[:, np.newaxis], data.shape).copy()
    if kind == "moving throughout":
        data += hardships.movements(raw, rng, int(raw.times[-1]), (3e-4, 1e-3))[0]
    elif kind:
        step = raw.n_times if kind == "names shuffled" else int(10 * raw.info["sfreq"])
        for start in range(0, raw.n_times, step):
            order[:, start : start + step] = rng.permutation(len(data))[:, np.newaxis]
    return np.take_along_axis(data, order, 0), order


def nine(names, kinds, folder, rng):
    """Clean a study. Yield each recording's spoil, place, concerns and the blink that is left."""
    inputs = {}
    for name, kind in zip(names, kinds, strict=True):
        raw = recordings.read(name)
        data, order = spoilt(raw, kind, rng)
        mne.io.RawArray(data, raw.info).save(folder / f"{name}.fif")
        inputs[name] = kind, raw, data, order
    outcomes = clean_study(folder / "*.fif", folder / "out", report=False)
    places = [row["recording"] for row in summary_rows(folder / "out")]
    for outcome in outcomes:
        kind, raw, data, order = inputs[outcome.name]
        # What was taken off, back in its own channels, against the blinks before the spoiling.
        removed = np.take_along_axis(
            data - mne.io.read_raw(outcome.cleaned).get_data(), order.argsort(axis=0), 0
        )
        cleaned = mne.io.RawArray(raw.get_data() - removed, raw.info)
        left = measures.blink_left(raw, cleaned, recordings.blink_peaks(raw)[1])[1]
        yield kind, places.index(outcome.name) + 1, bool(outcome.concerns), 100 * left


def triage():
    table = Table(
        "Three studies of nine real recordings, in each of which three others are spoilt",
        ["People", "Spoilt by", "Blink left, % (range)", "To check", "Among the first three"],
    )
    for people, names in NINES.items():
        results, rng = [], np.random.default_rng(0)
        for turn in range(3):
            with tempfile.TemporaryDirectory() as folder:
                kinds = np.roll([*SPOILS, *[""] * 6], 3 * turn).tolist()
                results += nine(names.split(), kinds, Path(folder), rng)
        for kind in (*SPOILS, ""):
            places, doubts, left = np.array([row[1:] for row in results if row[0] == kind]).T
            counts = (f"{int(hits.sum())} of {len(hits)}" for hits in (doubts, places <= 3))
            spread = f"{np.median(left):.0f} ({left.min():.0f} to {left.max():.0f})"
            table.add(people, kind or "nothing", spread, *counts)
    yield table


def study():
    table = Table(
        f"`mne-thinica clean` on {N_RECORDINGS} recordings of 64 × 75,000 samples, in seconds",
        ["Reports", "Each recording", "1 job, 1 core", "2 jobs, 2 cores", "Speed-up"],
    )
    start = Table("The command on one of those recordings", ["Command", "Seconds"])
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{seed}_raw.fif") for seed in range(N_RECORDINGS)]
        for seed, path in enumerate(paths):
            simulate_raw(duration=300, rng=seed).raw.save(path)
        out = Path(folder, "out")
        clean = partial(command, "clean", "--out", out)
        for options in (["--overwrite", "--no-report"], ["--overwrite"]):
            alone, _ = timed(partial(clean, *paths, *options))
            each = median(float(row["seconds"]) for row in summary_rows(out))
            paired, _ = timed(partial(clean, *paths, *options, "--n-jobs=2", n_cores=2))
            table.add("no" if options[1:] else "yes", each, alone, paired, alone / paired)
        one = partial(clean, paths[0])
        for label, run in {
            "`--help`": partial(command, "--help"),
            "`clean`, skipped as finished": one,
            "A script that imports MNE's ICA, reads the file and saves it": partial(
                command, paths[0], Path(folder, "copy_raw.fif"), program=("-c", _COPY)
            ),
            "`clean --no-report --n-spare 0`": partial(
                one, "--overwrite", "--no-report", "--n-spare=0"
            ),
            "`clean --no-report`": partial(one, "--overwrite", "--no-report"),
            "`clean`": partial(one, "--overwrite"),
        }.items():
            start.add(label, timed(run, 8, most=3)[0])
    yield table
    yield start


def large_file():
    table = Table(
        "`mne-thinica clean` on a FIF file of 64 × 4,500,000 samples (2.3 GB if loaded)",
        ["Removal", "Seconds", "Peak resident MB"],
    )
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "long_raw.fif")
        repeated(simulate_raw(duration=600).raw, 30).save(path)
        for removal in ("auto", "wavelet"):
            words = ["clean", path, "--out", folder, "--overwrite", "--removal", removal]
            seconds, said = timed(partial(command, *words, n_cores=2, program=("-c", _WITH_PEAK)))
            table.add(removal, seconds, f"{int(said.split()[-1]) * 1.024e-3:.0f}")
    yield table


SECTIONS = {"triage": triage, "study": study, "large-file": large_file}
