"""Studies of one small recording, and readers that share no code with the writers."""

import configparser
import csv
from pathlib import Path

import mne
import numpy as np
import pytest
from scipy.io import loadmat

from mne_thinica import clean_study

WRITERS = {"fif": "mne", "edf": "edfio", "brainvision": "pybv", "eeglab": "eeglabio"}
EXPORTS = ["edf", "brainvision", "eeglab"]


def study(raw, fmt="fif", **options):
    """Save a recording, and return the outcome of its cleaning."""
    pytest.importorskip(WRITERS[fmt])
    raw.save("x.fif", overwrite=True, verbose="error")
    (outcome,) = clean_study("x.fif", "out", fmt=fmt, **{"report": False} | options)
    return outcome


def with_channel(raw, name, kind, values):
    info = mne.create_info([name], raw.info["sfreq"], kind)
    channel = mne.io.RawArray(np.resize(values, (1, raw.n_times)), info, raw.first_samp)
    return raw.add_channels([channel], force_update_info=True)


def rows_of(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as stream:
        return list(csv.DictReader(stream, delimiter="\t"))


def edit(path, changes, encoding="utf-8"):
    """Change a table's cells, which are given by row."""
    rows = [row | changes.get(index, {}) for index, row in enumerate(rows_of(path))]
    with Path(path).open("w", encoding=encoding, newline="") as stream:
        writer = csv.DictWriter(stream, list(rows[0]), delimiter="\t")
        writer.writeheader()
        writer.writerows(rows)


def open_edf(path):
    """Open a file with EDFlib, which refuses one that breaks the specification."""
    return pytest.importorskip("pyedflib").EdfReader(str(path))


def read_brainvision(path):
    """Return the samples by channel, and each marker's fields, as the specification has them."""
    header, markers = (configparser.ConfigParser(interpolation=None) for _ in range(2))
    for parser, file in ((header, path), (markers, path.with_suffix(".vmrk"))):
        parser.read_string(file.read_text("utf-8").partition("\n")[2])
    assert header["Common Infos"]["DataOrientation"] == "MULTIPLEXED"
    assert header["Binary Infos"]["BinaryFormat"] == "IEEE_FLOAT_32"
    channels = [line.split(",") for line in header["Channel Infos"].values()]
    samples = np.fromfile(path.with_name(header["Common Infos"]["DataFile"]), "<f4")
    columns = zip(channels, samples.reshape(-1, len(channels)).T, strict=True)
    data = {name: float(step) * values for (name, _, step, _), values in columns}
    return data, [line.split(",") for line in markers["Marker Infos"].values()]


def read_elsewhere(path):
    """Return each channel's samples in the file's own units, which are µV for EEG."""
    if path.suffix == ".vhdr":
        return read_brainvision(path)[0]
    if path.suffix == ".set":
        eeg = loadmat(path, simplify_cells=True)
        return dict(zip([one["labels"] for one in eeg["chanlocs"]], eeg["data"], strict=True))
    with open_edf(path) as edf:
        return {name: edf.readSignal(row) for row, name in enumerate(edf.getSignalLabels())}
