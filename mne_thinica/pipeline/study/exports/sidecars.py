"""The tables beside an exported file, which keep what did not come back from it."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import mne
import numpy as np
from mne.utils import verbose

from ....adapters.files import write_text
from ....adapters.positions import own_positions
from ....adapters.recordings import Instance, is_raw
from ..reading import read_recording
from ..tables import as_tsv, read_table
from .brainvision import as_read
from .events import Mark, as_annotations, marks_of

Rows = list[dict[str, Any]]
KINDS = ("channels", "events", "epochs", "triggers")
_TRIGGER = "TRIG"  # BIDS's word for the type "stim"
_EPOCH_COLUMNS = ("event_sample", "event_code", "condition", "selection")


def sidecar(path: Path, kind: str) -> Path:
    """Return the name of a file's table, of one of the ``KINDS``."""
    stem = re.sub(r"_i?eeg$", "", path.stem) if path.name.startswith("sub-") else path.stem
    return path.with_name(f"{stem}_{kind}.tsv")


def write_sidecars(inst: Instance, back: Instance, path: Path, *, exact: bool) -> dict[str, str]:
    """Keep what differs between a recording and its file, and return a sentence for each table."""
    tables: dict[str, tuple[list[str], Callable[[], Rows]]] = {
        "channels": (_lost_channels(inst, back), lambda: _channel_rows(inst, back.ch_names)),
        "events": (_lost_events(inst, back, path), lambda: event_rows(inst, marks_of(inst))),
        "epochs": (_lost_epochs(inst, back), lambda: _epoch_rows(inst)),
        "triggers": (_lost_triggers(inst, back, path), lambda: _trigger_rows(inst)),
    }
    notes = {}
    for kind, (lost, make_rows) in tables.items():
        if lost:
            rows, table = make_rows(), sidecar(path, kind)
            write_text(table, as_tsv(list(rows[0]), rows, exact=exact))
            notes[kind] = f"{path.name} does not hold the {', '.join(lost)}: see {table.name}."
    return notes


def _lost_channels(inst: Instance, back: Instance) -> list[str]:
    places, read = own_positions(inst.info), own_positions(back.info)
    is_placed = np.isfinite(places)
    kept = {
        "channel names": inst.ch_names == back.ch_names,
        "bad channels": len(inst.info["bads"]) == len(back.info["bads"]),
        "channel types": inst.get_channel_types() == back.get_channel_types(),
        "positions": np.allclose(places[is_placed], read[is_placed], atol=1e-5),
    }
    return [what for what, is_kept in kept.items() if not is_kept]


def _lost_events(inst: Instance, back: Instance, path: Path) -> list[str]:
    renamed = as_read if path.suffix == ".vhdr" else str
    wanted = {Mark(m.start, m.stop, renamed(m.description), m.channels) for m in marks_of(inst)}
    return [] if wanted <= set(marks_of(back)) else ["annotations exactly"]


def _lost_epochs(inst: Instance, back: Instance) -> list[str]:
    if is_raw(inst):
        return []
    kept = {
        "events' samples and codes": np.array_equal(inst.events[:, ::2], back.events[:, ::2]),
        "epochs' numbers": np.array_equal(inst.selection, back.selection),
        "metadata": inst.metadata is None or back.metadata is not None,
    }
    return [what for what, is_kept in kept.items() if not is_kept]


def _lost_triggers(inst: Instance, back: Instance, path: Path) -> list[str]:
    picks = [] if path.suffix == ".fif" else mne.pick_types(inst.info, stim=True, exclude=())
    for pick in picks:
        codes = _codes(inst, pick)
        if not np.array_equal(codes, _codes(back, pick)[: len(codes)]):
            return ["trigger codes exactly"]
    return []


def _codes(inst: Instance, pick: int) -> np.ndarray:
    """Return a trigger channel as ``mne.find_events`` reads it, with any epochs end to end."""
    return np.nan_to_num(inst.get_data([pick])).astype(np.int64).ravel()


def _trigger_rows(inst: Instance) -> Rows:
    rows = []
    for pick in mne.pick_types(inst.info, stim=True, exclude=()):
        codes, name = _codes(inst, pick), inst.ch_names[pick]
        changes = [0, *(np.flatnonzero(np.diff(codes)) + 1).tolist()]
        rows += [{"channel": name, "sample": at, "code": int(codes[at])} for at in changes]
    return rows


def _channel_rows(inst: Instance, labels: list[str]) -> Rows:
    """Describe the channels, whose names in the file are ``labels``, in BIDS's columns."""
    volt, places = mne.io.constants.FIFF.FIFF_UNIT_V, own_positions(inst.info)
    rows = zip(inst.info["chs"], labels, inst.get_channel_types(), places.tolist(), strict=True)
    return [
        {
            "name": label,
            "type": _TRIGGER if kind == "stim" else kind.upper(),
            "units": "V" if channel["unit"] == volt and kind != "stim" else None,
            "status": "bad" if channel["ch_name"] in inst.info["bads"] else "good",
            "original_name": channel["ch_name"],
            **{axis: None if np.isnan(x) else x for axis, x in zip("xyz", place, strict=True)},
        }
        for channel, label, kind, place in rows
    ]


def event_rows(inst: Instance, marks: list[Mark]) -> Rows:
    """Describe annotations in BIDS's columns."""
    sfreq = inst.info["sfreq"]
    return [
        {
            "onset": mark.start / sfreq,
            "duration": (mark.stop - mark.start) / sfreq,
            "trial_type": mark.description,
            "sample": mark.start,
            "channel": "|".join(mark.channels),
        }
        for mark in marks
    ]


def _epoch_rows(epochs: mne.BaseEpochs) -> Rows:
    names = {code: name for name, code in epochs.event_id.items()}
    events = zip(epochs.events.tolist(), epochs.selection.tolist(), strict=True)
    rows = [
        dict(zip(_EPOCH_COLUMNS, (sample, code, names[code], number), strict=True))
        for (sample, _, code), number in events
    ]
    if (metadata := epochs.metadata) is None:
        return rows
    # Without pandas, MNE holds the metadata as a list.
    records = metadata if isinstance(metadata, list) else metadata.to_dict("records")
    return [
        row | {f"metadata_{name}": value for name, value in record.items()}
        for row, record in zip(rows, records, strict=True)
    ]


@verbose
def read_export(fname: str | Path, verbose: Any = None) -> Instance:
    """Read an exported recording, with what its format could not hold.

    That is in the tables beside it, which must keep their names: bad channels, channel names,
    types and positions, annotations, triggers, and the events of Epochs. Their metadata are left
    in their table, for ``pandas.read_table``. In BIDS, use ``mne_bids.read_raw_bids`` instead.

    Parameters
    ----------
    fname : path-like
        A file from :func:`export_eeglab`, :func:`clean_study` or the command.
    verbose : bool | str | int | None
        MNE's logging level.

    Returns
    -------
    Raw | Epochs
        The recording.

    Examples
    --------
    >>> raw = read_export("cleaned/x_clean_raw.edf")
    >>> raw.info["bads"]
    ['T7']
    """
    path = Path(fname).expanduser()
    inst = read_recording(path, {})
    if (table := sidecar(path, "channels")).is_file():
        _set_channels(inst, [*read_table(table, ["name", "original_name", "status"]).values()])
    if (table := sidecar(path, "epochs")).is_file():
        _set_epochs(inst, [*read_table(table, _EPOCH_COLUMNS).values()])
    if (table := sidecar(path, "triggers")).is_file():
        _set_triggers(inst, [*read_table(table, ["channel", "sample", "code"]).values()])
    if (table := sidecar(path, "events")).is_file():
        _set_events(inst, [*read_table(table, ["sample", "duration", "trial_type"]).values()])
    elif path.suffix == ".vhdr":
        names = {name: name.partition("/")[2] for name in set(inst.annotations.description)}
        inst.annotations.rename({old: new for old, new in names.items() if as_read(new) == old})
    return inst


def _set_channels(inst: Instance, rows: Rows) -> None:
    channels = dict(zip([row["original_name"] for row in rows], rows, strict=True))
    inst.rename_channels(dict(zip(inst.ch_names, channels, strict=True)))
    types = {name: row["type"].replace(_TRIGGER, "stim").lower() for name, row in channels.items()}
    inst.set_channel_types(types, on_unit_change="ignore")
    inst.info["bads"] = [name for name, row in channels.items() if row["status"] == "bad"]
    places = {
        name: np.array([row[axis] for axis in "xyz"], float)
        for name, row in channels.items()
        if row["x"] != "n/a"
    }
    if places:
        montage = mne.channels.make_dig_montage(places, coord_frame="head")
        inst.set_montage(montage, on_missing="ignore", verbose="error")


def _set_epochs(epochs: mne.BaseEpochs, rows: Rows) -> None:
    epochs.events = np.array([[row["event_sample"], 0, row["event_code"]] for row in rows], int)
    epochs.event_id = {row["condition"]: int(row["event_code"]) for row in rows}
    epochs.selection = np.array([row["selection"] for row in rows], int)
    numbers = range(epochs.selection.max() + 1)
    epochs.drop_log = tuple(() if n in epochs.selection else ("IGNORED",) for n in numbers)


def _set_events(inst: Instance, rows: Rows) -> None:
    sfreq = inst.info["sfreq"]
    marks = [
        Mark(
            int(row["sample"]),
            int(row["sample"]) + round(float(row["duration"]) * sfreq),
            row["trial_type"],
            () if row["channel"] == "n/a" else tuple(row["channel"].split("|")),
        )
        for row in rows
    ]
    inst.set_annotations(as_annotations(marks, sfreq))


def _set_triggers(inst: Instance, rows: Rows) -> None:
    inst.load_data()
    for name in {row["channel"] for row in rows}:
        starts, codes = np.array(
            [[r["sample"], r["code"]] for r in rows if r["channel"] == name], int
        ).T
        course = np.repeat(codes, np.diff([*starts, inst.get_data([name]).size])) * 1.0
        inst.apply_function(lambda x, new=course: new.reshape(x.shape), [name], channel_wise=False)
