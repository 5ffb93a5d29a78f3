"""BrainVision: pybv writes the data, and we the markers, of which it knows too few types."""

import warnings
from pathlib import Path

import mne

from .events import Mark, is_bad, marks_of, start_of
from .units import are_volts

# MNE reads a marker as "type/description". These types go back into their own field.
_TYPES = {"Stimulus", "Response", "Comment", "New Segment", "Bad Interval", "Edge"}
_TYPES |= {"SyncStatus", "Scanner", "Optic", "Marker", "Threshold", "UserDefined"}


def write_brainvision(raw: mne.io.BaseRaw, path: Path) -> None:
    """Write the header at ``path``, with the data and the markers beside it."""
    import pybv

    # Whatever is not a voltage stays unscaled, which keeps trigger codes whole numbers.
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Encountered unsupported non-voltage units")
        pybv.write_brainvision(
            data=raw.get_data(),
            sfreq=raw.info["sfreq"],
            ch_names=[_field(name) for name in raw.ch_names],
            fname_base=path.stem,
            folder_out=path.parent,
            resolution=1,
            unit=["µV" if is_volts else "n/a" for is_volts in are_volts(raw.info)],
            meas_date=start_of(raw),
        )
    first = 1 if raw.info["meas_date"] is None else 2  # pybv's marker holds the date
    with path.with_suffix(".vmrk").open("a", encoding="utf-8") as stream:
        for number, mark in enumerate(marks_of(raw), first):
            print(f"Mk{number}={_marker(mark, raw.ch_names)}", file=stream)


def as_read(description: str) -> str:
    """Return what MNE calls an annotation when it reads its marker.

    The type comes first, so that is what must say that a span is bad, or an edge.
    """
    kind, slash, _ = description.partition("/")
    if slash and kind in _TYPES:
        return description
    is_edge = description.lower().startswith("edge")
    kind = "Bad Interval" if is_bad(description) else "Edge" if is_edge else "Comment"
    return f"{kind}/{description}"


def _marker(mark: Mark, names: list[str]) -> str:
    kind, _, text = as_read(mark.description).partition("/")
    channel = names.index(mark.channels[0]) + 1 if len(mark.channels) == 1 else 0
    return f"{kind},{_field(text)},{mark.start + 1},{mark.stop - mark.start},{channel}"


def _field(text: str) -> str:
    return " ".join(text.splitlines()).replace(",", r"\1")
