"""EDF+, written by edfio, and the changes that a recording needs before EDF can hold it."""

import textwrap
import unicodedata
from pathlib import Path
from typing import Any

import mne
import numpy as np

from ....adapters.private import SENSOR_TYPES
from ....adapters.recordings import annotated_gaps
from ....adapters.text import counted, listed
from ....core.data.linalg import Array
from ....core.data.segments import runs_of
from ....quality.record import append_spans
from .events import seconds_from_start, start_of
from .units import are_volts

STEPS = 2**16 - 1
FILLED = "BAD_not_finite"
_LOWEST = -(2**15)
_YEARS = range(1985, 2085)
_LONGEST_LABEL, _LONGEST_NAME, _LONGEST_CODE, _LONGEST_FIELD = 16, 40, 24, 80
_SMALLEST_NUMBER = 1e-6  # that the header's eight characters hold, with its sign
_LARGEST_NUMBER = 9e6
_COARSE_STEP = 0.2e-6  # volts
_WILD_SHARE = 1e-3  # of a channel's samples, at either end of its range
_HEADROOM = 10  # times the range of all other samples, within which nothing is clipped


def for_edf(raw: mne.io.BaseRaw) -> tuple[mne.io.BaseRaw, list[str]]:
    """Return a copy whose samples EDF can hold, and a note on each change that the file makes."""
    raw = raw.copy().load_data()
    notes = [*_fill_gaps(raw), *_clip_wild_samples(raw)]
    if (start := start_of(raw)) and start.year not in _YEARS:
        notes.append(f"EDF holds dates from 1985 to 2084, so {start:%Y-%m-%d} is left out.")
    for name, text in _words(raw.info).items():
        if (written := _subfield(name, text)) != text:
            notes.append(f"EDF's header gives the {name} {text!r} as {written!r}.")
    if n_added := int(-raw.n_times % raw.info["sfreq"]):
        added = counted(n_added, "sample")
        notes.append(f"EDF holds whole seconds, so it ends in {added} of padding, marked as bad.")
    return raw, notes


def _fill_gaps(raw: mne.io.BaseRaw) -> list[str]:
    """Bridge what is not finite, and mark it as bad where it could pass for a sensor's signal."""
    names, is_filled = [], np.zeros(raw.n_times, bool)
    for index, (name, kind) in enumerate(zip(raw.ch_names, raw.get_channel_types(), strict=True)):
        values = raw.get_data([index])[0]
        if (is_known := np.isfinite(values)).all():
            continue
        names.append(name)
        if kind == "stim" or not is_known.any():
            raw[index] = np.where(is_known, values, 0)
        else:
            raw[index] = np.interp(raw.times, raw.times[is_known], values[is_known])
        if kind in SENSOR_TYPES and name not in raw.info["bads"]:
            if is_known.any():
                is_filled |= ~is_known
            else:
                raw.info["bads"] = [*raw.info["bads"], name]
    for start, stop in annotated_gaps(raw):
        is_filled[max(start, 0) : stop] = False
    starts, stops = runs_of(is_filled).T / raw.info["sfreq"]
    if len(starts):
        append_spans(raw, mne.Annotations(starts, stops - starts, FILLED))
    note = f"EDF cannot hold NaN, so straight lines bridge the gaps in {listed(names)}."
    return [note + f" They are marked as {FILLED}." * bool(len(starts))] if names else []


def _clip_wild_samples(raw: mne.io.BaseRaw) -> list[str]:
    """Keep a few huge samples from taking the 16 bits of their whole electrode."""
    clipped, steps, types = {}, {}, raw.get_channel_types()
    for index in np.flatnonzero(are_volts(raw.info)):
        name, values = raw.ch_names[index], raw.get_data([index])[0]
        if np.ptp(values) <= _COARSE_STEP * STEPS:
            continue
        low, high = np.quantile(values, [_WILD_SHARE, 1 - _WILD_SHARE])
        centre, reach = (low + high) / 2, max(_COARSE_STEP * STEPS, _HEADROOM * (high - low)) / 2
        if types[index] not in (*SENSOR_TYPES, "eog", "ecg"):
            reach = np.inf  # a photodiode's pulses are its signal
        raw[index] = kept = values.clip(centre - reach, centre + reach)
        if count := int((kept != values).sum()):
            clipped[name] = count
        if (step := np.ptp(kept) / STEPS) > 1.01 * _COARSE_STEP:
            steps[name] = step
    notes = []
    if clipped:
        notes.append(
            f"EDF has 16 bits, so {counted(sum(clipped.values()), 'wild sample')} in "
            f"{listed(clipped)} had to be clipped. The other formats keep every sample."
        )
    if steps:
        notes.append(
            f"EDF has 16 bits, which round {listed(steps)} to steps of up to "
            f"{1e6 * max(steps.values()):.2g} µV. The other formats are finer."
        )
    return notes


def write_edf(raw: mne.io.BaseRaw, path: Path) -> None:
    """Write a Raw whose samples are finite, and whose rate is a whole number."""
    import edfio

    info, sfreq, start = raw.info, int(raw.info["sfreq"]), start_of(raw)
    band = f"HP:{info['highpass']:g}Hz LP:{info['lowpass']:g}Hz"
    band += f" N:{info['line_freq']:g}Hz" if info["line_freq"] else ""
    types, n_added = raw.get_channel_types(), -raw.n_times % sfreq
    labels = dict(zip(raw.ch_names, _labels(raw.ch_names, types), strict=True))
    signals = []
    for index, is_volts in enumerate(are_volts(info)):
        values = np.pad(raw.get_data([index])[0], (0, n_added), "edge")
        fields = _scaled(values, is_volts, types[index] == "stim")
        label = labels[raw.ch_names[index]]
        signals.append(
            edfio.EdfSignal(sampling_frequency=sfreq, label=label, prefiltering=band, **fields)
        )
    events = [
        edfio.EdfAnnotation(float(onset), float(np.nan_to_num(note["duration"])), text + channel)
        for onset, note in zip(seconds_from_start(raw), raw.annotations, strict=True)
        for text in ["".join(c if c >= " " else " " for c in note["description"])]
        # This is how MNE gives an annotation its channels.
        for channel in [f"@@{labels[name]}" for name in note.get("ch_names", ())] or [""]
    ]
    if n_added:
        events.append(edfio.EdfAnnotation(raw.n_times / sfreq, n_added / sfreq, "BAD_ACQ_SKIP"))
    words = {name: _subfield(name, text) for name, text in _words(info).items()}
    subject = info["subject_info"] or {}
    edf = edfio.Edf(
        signals,
        patient=edfio.Patient(
            code=words["subject's code"],
            sex="XMF"[subject.get("sex") or 0],  # type: ignore[arg-type]
            birthdate=subject.get("birthday"),
            name=words["subject's name"],
        ),
        recording=edfio.Recording(
            startdate=start.date() if start and start.year in _YEARS else None,
            equipment_code=words["device"],
        ),
        starttime=start.time() if start else None,
        annotations=events,
    )
    body = [f"{key}={subject[key]}" for key in ("height", "weight", "hand") if subject.get(key)]
    patient = " ".join([edf.local_patient_identification, *body])
    edf.local_patient_identification = textwrap.shorten(patient, _LONGEST_FIELD, placeholder="")
    edf.write(path)


def _scaled(values: Array, is_volts: bool, is_trigger: bool) -> dict[str, Any]:
    """Return a channel's samples with their unit, or trigger codes with one step for each code."""
    if is_trigger and (values == values.round()).all():
        is_small = values.min() >= _LOWEST and values.max() <= _LOWEST + STEPS
        lowest = _LOWEST if is_small else int(values.min()) * (abs(values.min()) < _LARGEST_NUMBER)
        codes = lowest + (values - lowest) % (STEPS + 1)
        return {"data": codes, "physical_range": (lowest, lowest + STEPS)}
    if is_volts and abs(1e6 * values).max() < _LARGEST_NUMBER:
        return {"data": 1e6 * values, "physical_dimension": "uV"}
    return {"data": values, "physical_dimension": "V" * bool(is_volts)}


def check_edf(raw: mne.io.BaseRaw) -> None:
    """Refuse a recording that no change of ours would make fit."""
    if not float(sfreq := raw.info["sfreq"]).is_integer():
        raise ValueError(
            f"The format edf needs a whole number of samples a second, and the rate is "
            f"{sfreq:.10g} Hz. Use another format, or resample first."
        )
    others = ~are_volts(raw.info) & (np.array(raw.get_channel_types()) != "stim")
    for index in np.flatnonzero(others):
        size = abs(np.nan_to_num(raw.get_data([index]), posinf=0, neginf=0)).max()
        if size and not _SMALLEST_NUMBER <= size <= _LARGEST_NUMBER:
            raise ValueError(
                f"The format edf gives a range in seven digits, and channel "
                f"{raw.ch_names[index]!r} reaches {size:.3g}. Use another format."
            )


def _words(info: mne.Info) -> dict[str, str]:
    """Return the header's free texts; X is EDF's word for what is not known."""
    subject = info["subject_info"] or {}
    names = (subject.get(f"{part}_name") for part in ("first", "middle", "last"))
    return {
        "subject's code": subject.get("his_id") or "X",
        "subject's name": "_".join(filter(None, names)) or "X",
        "device": (info["device_info"] or {}).get("type") or "X",
    }


def _subfield(name: str, text: str) -> str:
    longest = _LONGEST_CODE if name == "subject's code" else _LONGEST_NAME
    return "_".join(_in_ascii(text).split())[:longest] or "X"


def _in_ascii(text: str) -> str:
    return "".join(letter for letter in unicodedata.normalize("NFKD", text) if " " <= letter <= "~")


def _labels(names: list[str], types: list[str]) -> list[str]:
    """Return for each channel a short label in ASCII that is its own."""
    labels: list[str] = []
    for number, (name, kind) in enumerate(zip(names, types, strict=True), 1):
        label = _in_ascii(name)[:_LONGEST_LABEL].strip()
        # Readers take the channels of these names for trigger codes, or for the annotations.
        reserved = ("", "edf annotations", *["status", "trigger"] * (kind != "stim"))
        if label.lower() in reserved or (label != name and label in (*names, *labels)):
            label = f"{label[: _LONGEST_LABEL - 5]}-{number}"
        labels.append(label)
    return labels
