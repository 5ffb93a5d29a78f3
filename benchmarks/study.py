"""The command, timed as a user meets it: in a new process, with its start-up (Linux only)."""

import csv
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from statistics import median

from mne_thinica.simulation import simulate_raw

from .harness import Table, timed
from .scale import repeated

N_RECORDINGS = 20
# VmHWM starts afresh in a new program; ru_maxrss would count the parent's memory too.
_WITH_PEAK = """
import sys
from mne_thinica.cli import main
assert main(sys.argv[1:]) == 0
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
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


def seconds_each(out):
    with Path(out, "summary.tsv").open(encoding="utf-8") as stream:
        return median(float(row["seconds"]) for row in csv.DictReader(stream, delimiter="\t"))


def study():
    table = Table(
        f"`mne-thinica clean` on {N_RECORDINGS} recordings of 64 × 75,000 samples, in seconds",
        ["Reports", "Each recording", "1 job, 1 core", "2 jobs, 2 cores", "Speed-up"],
    )
    start = Table("The command's start-up", ["Command", "Seconds"])
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{seed}_raw.fif") for seed in range(N_RECORDINGS)]
        for seed, path in enumerate(paths):
            simulate_raw(duration=300, rng=seed).raw.save(path)
        out = Path(folder, "out")
        clean = partial(command, "clean", "--out", out)
        for options in (["--overwrite", "--no-report"], ["--overwrite"]):
            alone, _ = timed(partial(clean, *paths, *options))
            each = seconds_each(out)
            paired, _ = timed(partial(clean, *paths, *options, "--n-jobs=2", n_cores=2))
            table.add("no" if options[1:] else "yes", each, alone, paired, alone / paired)
        start.add("`--help`", timed(partial(command, "--help"))[0])
        start.add("`clean`, the same study again: all skipped", timed(partial(clean, *paths))[0])
        one = partial(command, "clean", paths[0], "--out", Path(folder, "one"), "--overwrite")
        start.add("`clean`, one of those recordings with its report", timed(one, 8)[0])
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
        for removal in ("subtract", "wavelet"):
            words = ["clean", path, "--out", folder, "--overwrite", "--removal", removal]
            seconds, said = timed(partial(command, *words, n_cores=2, program=("-c", _WITH_PEAK)))
            table.add(removal, seconds, f"{int(said.split()[-1]) * 1.024e-3:.0f}")
    yield table


SECTIONS = {"study": study, "large-file": large_file}
