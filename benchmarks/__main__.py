"""Run the benchmarks and print their tables as Markdown."""

import argparse
import os
import platform
import warnings
from importlib import import_module
from importlib.metadata import version

import mne

from truth.recordings import MissingData

MODULES = (
    "speed",
    "full",
    "scale",
    "papers",
    "cleaning",
    "detection",
    "numbers",
    "removal",
    "artifacts",
    "known",
    "subband",
    "subband_eeg",
    "describing",
    "repair",
    "study",
    "report",
)


def main():
    sections = {}
    for name in MODULES:
        sections |= import_module(f"benchmarks.{name}").SECTIONS
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(sections)}; by default all")
    chosen = parser.parse_args().sections or list(sections)
    if unknown := set(chosen) - set(sections):
        parser.error(f"no such section: {', '.join(unknown)}")
    mne.set_log_level("error")
    warnings.simplefilter("ignore")  # the peers warn whenever they do not converge
    packages = ", ".join(f"{name} {version(name)}" for name in ("mne", "numpy", "scipy"))
    python = platform.python_version()
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {python}, {packages}\n")
    for name in chosen:
        try:
            for table in sections[name]():
                print(table, end="\n\n", flush=True)
        except MissingData as error:
            print(f"Skipped {name}: {error}.\n")


if __name__ == "__main__":
    main()
