"""The tables beside an exported file, which keep what did not come back from it."""

import re
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import mne
import numpy as np
from mne.utils import verbose

from ....adapters.files import write_text
from ....adapters.positions import own_positions
from ....adapters.recordings import Instance, is_raw
from .. import bids
from ..reading import read_recording
from ..tables import as_tsv, read_table
from .brainvision import as_read
from .eeglab import drop_added_boundaries
from .events import Mark, marks_of
from .units import UNITS, units_of

Rows = list[dict[str, Any]]
KINDS = ("channels", "events", "epochs", "triggers")
_TRIGGER = "TRIG"  # BIDS's word for the type "stim"
_EYE_WORDS = ({-1: "left", 1: "right"}, {-1: "x", 1: "y"})  # by the codes in a channel's location
_EPOCH_COLUMNS = ("event_sample", "event_code", "condition", "selection")


def sidecar(path: Path, kind: str) -> Path:
    """Return the name of a file's table, of one of the ``KINDS``."""
    stem = re.sub(r"_i?eeg$", "", path.stem) if path.name.startswith("sub-") else path.stem
    return path.with_name(f"{stem}_{kind}.tsv")


def write_sidecars(inst: Instance, back: Instance, path: Path, *, is_bids: bool) -> list[str]:
    """Keep what differs between a recording and its file, and return a sentence for each table.

    In BIDS, tables of channels and events belong to any recording, and get no sentence.
    """
    tables: dict[str, tuple[list[str], Callable[[], Rows]]] = {
        "channels": (_lost_channels(inst, back), lambda: _channel_rows(inst, back.ch_names)),
        "events": (_lost_events(inst, back, path), lambda: event_rows(inst, marks_of(inst))),
        "epochs": (_lost_epochs(inst, back), lambda: _epoch_rows(inst)),
        "triggers": (_lost_triggers(inst, back, path), lambda: _trigger_rows(inst)),
    }
    notes = []
    for kind, (lost, make_rows) in tables.items():
        if lost:
            rows, table = make_rows(), sidecar(path, kind)
            write_text(table, as_tsv(list(rows[0]), rows, exact=is_bids))
            if not is_bids or kind == "triggers":
                notes.append(f"{path.name} does not hold the {', '.join(lost)}: see {table.name}.")
    return notes


def _lost_channels(inst: Instance, back: Instance) -> list[str]:
    places, read = own_positions(inst.info), own_positions(back.info)
    is_placed = np.isfinite(places)
    kept = {
        "channel names": inst.ch_names == back.ch_names,
        "bad channels": len(inst.info["bads"]) == len(back.info["bads"]),
        "channel types": inst.get_channel_types() == back.get_channel_types(),
        "eyes of the eye tracker's channels": not any(map(_eye, inst.info["chs"])),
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
    places, types = own_positions(inst.info).tolist(), inst.get_channel_types()
    rows = zip(inst.info["chs"], labels, types, units_of(inst.info), places, strict=True)
    has_eyes = any(map(_eye, inst.info["chs"]))
    return [
        {
            "name": label,
            "type": _TRIGGER if kind == "stim" else kind.upper(),
            "units": unit,
            "status": "bad" if channel["ch_name"] in inst.info["bads"] else "good",
            "original_name": channel["ch_name"],
            **{axis: None if np.isnan(x) else x for axis, x in zip("xyz", place, strict=True)},
            **({"eye": _eye(channel)} if has_eyes else {}),
        }
        for channel, label, kind, unit, place in rows
    ]


def _eye(channel: dict[str, Any]) -> str:
    """Name the eye of an eye tracker's channel, and its axis unless it is the pupil."""
    if channel["kind"] != mne.io.constants.FIFF.FIFFV_EYETRACK_CH:
        return ""
    words = zip(_EYE_WORDS, channel["loc"][3:5], strict=True)
    return " ".join(names[code] for names, code in words if code in names)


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
    in their table, for ``pandas.read_table``. In BIDS, MNE-BIDS reads the sidecars.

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
    run, options = bids.run_at(path), {"allow_maxshield": "yes"} if path.suffix == ".fif" else {}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Unknown types found")  # which the table gives
        inst = run.read(options) if run else read_recording(path, options)
    if not run and (table := sidecar(path, "channels")).is_file():
        _set_channels(inst, [*read_table(table, ["name", "original_name", "status"]).values()])
    if (table := sidecar(path, "epochs")).is_file():
        _set_epochs(inst, [*read_table(table, _EPOCH_COLUMNS).values()])
    if (table := sidecar(path, "triggers")).is_file():
        _set_triggers(inst, [*read_table(table, ["channel", "sample", "code"]).values()])
    if not run and (table := sidecar(path, "events")).is_file():
        _set_events(inst, [*read_table(table, ["sample", "duration", "trial_type"]).values()])
    elif path.suffix == ".vhdr":
        names = {name: name.partition("/")[2] for name in set(inst.annotations.description)}
        inst.annotations.rename({old: new for old, new in names.items() if as_read(new) == old})
    elif path.suffix == ".set" and is_raw(inst):
        drop_added_boundaries(inst)
    return inst


def _set_channels(inst: Instance, rows: Rows) -> None:
    channels = dict(zip([row["original_name"] for row in rows], rows, strict=True))
    inst.rename_channels(dict(zip(inst.ch_names, channels, strict=True)))
    inst.info["bads"] = [name for name, row in channels.items() if row["status"] == "bad"]
    # MNE's set_channel_types knows fewer types than its create_info.
    types = [row["type"].replace(_TRIGGER, "stim").lower() for row in rows]
    models = mne.create_info(len(rows), 1, types)["chs"]
    places = {}
    for channel, model, row in zip(inst.info["chs"], models, rows, strict=True):
        channel.update(kind=model["kind"], coil_type=model["coil_type"])
        channel["unit"] = UNITS.get(row["units"], model["unit"])
        for at, names in enumerate(_EYE_WORDS, 3):
            for code in [code for code in names if names[code] in row.get("eye", "").split()]:
                channel["loc"][at] = code
        if row["x"] != "n/a":
            places[channel["ch_name"]] = np.array([row[axis] for axis in "xyz"], float)
    if places and {*types} & {"eeg", "seeg", "ecog", "dbs"}:
        montage = mne.channels.make_dig_montage(places, coord_frame="head")
        inst.set_montage(montage, on_missing="ignore", verbose="error")
    for channel in inst.info["chs"]:  # a montage leaves out some types, such as CSD
        channel["loc"][:3] = places.get(channel["ch_name"], channel["loc"][:3])


def _set_epochs(epochs: mne.BaseEpochs, rows: Rows) -> None:
    epochs.events = np.array([[row["event_sample"], 0, row["event_code"]] for row in rows], int)
    epochs.event_id = {row["condition"]: int(row["event_code"]) for row in rows}
    epochs.selection = np.array([row["selection"] for row in rows], int)
    numbers = range(epochs.selection.max() + 1)
    epochs.drop_log = tuple(() if n in epochs.selection else ("IGNORED",) for n in numbers)


def _set_events(inst: Instance, rows: Rows) -> None:
    onsets = [int(row["sample"]) / inst.info["sfreq"] for row in rows]
    durations, names = [float(row["duration"]) for row in rows], [row["trial_type"] for row in rows]
    channels = [() if row["channel"] == "n/a" else row["channel"].split("|") for row in rows]
    inst.set_annotations(mne.Annotations(onsets, durations, names, ch_names=channels))


def _set_triggers(inst: Instance, rows: Rows) -> None:
    inst.load_data()
    for name in {row["channel"] for row in rows}:
        starts, codes = np.array(
            [[r["sample"], r["code"]] for r in rows if r["channel"] == name], int
        ).T
        course = np.repeat(codes, np.diff([*starts, inst.get_data([name]).size])) * 1.0
        inst.apply_function(lambda x, new=course: new.reshape(x.shape), [name], channel_wise=False)
