"""The user's word on a recording's channels: their types, the bad ones, and their positions."""

import re
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import mne
from mne.utils import warn

from ...adapters.names import electrode
from ...adapters.recordings import Instance
from ...adapters.text import listed
from .settings import Settings


def match_channels(
    typed: Sequence[str], names: Sequence[str], option: str, keywords: Sequence[str] = ()
) -> list[str]:
    """Return the channels that the user means; any of ``keywords`` stands for itself."""
    found = []
    for word in typed:
        matches = [word.lower()] if word.lower() in keywords else _meant(word, names)
        if len(matches) > 1:
            raise ValueError(f"{word!r} in {option} is ambiguous: it matches {_some(matches)}.")
        if not matches and " " not in word:
            neither = f"none of {', '.join(keywords)}, and " if keywords else ""
            raise ValueError(
                f"{word!r} in {option} is {neither}not one of the channels: {_some(names)}."
            )
        found += matches or match_channels(word.split(), names, option, keywords)
    return list(dict.fromkeys(found))


def _meant(word: str, names: Sequence[str]) -> list[str]:
    """Match exactly, or but for case and punctuation, or else by the electrode."""
    bare = _bare(word)
    return (
        [name for name in names if name in (word, fif_name(word))]
        or [name for name in names if _bare(name) == bare]
        or [name for name in names if (electrode(name) or None) == bare.removeprefix("eeg")]
    )


def _bare(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def _some(names: Sequence[str]) -> str:
    return listed(map(repr, names), 8)


def read_montage(montage: str | Path) -> mne.channels.DigMontage:
    """Return a built-in montage by its name, or the one in a file."""
    is_file = isinstance(montage, Path)
    try:
        if not is_file:
            return mne.channels.make_standard_montage(montage)
        if str(montage).lower().endswith(".fif"):
            return mne.channels.read_dig_fif(montage, verbose="error")
        with TemporaryDirectory() as folder:  # MNE insists on an extension in lower case
            twin = Path(folder, "montage" + Path(montage).suffix.lower())
            twin.write_bytes(Path(montage).read_bytes())
            return mne.channels.read_custom_montage(twin)
    except Exception as error:  # each reader fails in its own ways
        if is_file:
            raise ValueError(f"MNE cannot read the montage {montage}: {error}") from error
        raise ValueError(
            f"The montage {montage!r} is neither a file nor one of MNE's: "
            f"{', '.join(mne.channels.get_builtin_montages())}."
        ) from error


def prepare_channels(inst: Instance, settings: Settings) -> list[str]:
    """Set types, bad channels and positions in place, and return notes on what has changed."""
    eog, ecg, bads = (
        match_channels(getattr(settings, option), inst.ch_names, option)
        for option in ("eog", "ecg", "bads")
    )
    if both := sorted({*eog} & {*ecg}):
        raise ValueError(f"These channels are given both as eog and as ecg: {both}.")
    types = dict.fromkeys(eog, "eog") | dict.fromkeys(ecg, "ecg")
    inst.set_channel_types(types, on_unit_change="ignore")
    inst.info["bads"] = list(dict.fromkeys([*inst.info["bads"], *bads]))
    if settings.montage is not None:
        _set_montage(inst, read_montage(settings.montage))
    spelt = {name: fif_name(name) for name in inst.ch_names if fif_name(name) != name}
    inst.rename_channels(spelt, verbose="error")
    return [
        *(
            f"Channel {n!r} is used as an {k.upper()} lead, so it is not cleaned."
            for n, k in types.items()
        ),
        *(
            f"Channel {old!r} is saved as {new}: FIF holds Latin-1 only."
            for old, new in spelt.items()
        ),
    ]


def fif_name(name: str) -> str:
    """Return a channel's name with a code for each letter that the ICA's file cannot hold."""
    return "".join(letter if ord(letter) < 256 else f"U+{ord(letter):04X}" for letter in name)


def _set_montage(inst: Instance, montage: mne.channels.DigMontage) -> None:
    """Give the montage the recording's own spelling of each electrode, and set it."""
    kinds = zip(inst.ch_names, inst.get_channel_types(), strict=True)
    names = [name for name, kind in kinds if kind in ("eeg", "seeg", "ecog", "dbs")]
    spelling = {}
    for name in names:
        matches = _meant(name, montage.ch_names) or _meant(electrode(name), montage.ch_names)
        if len(matches) == 1 and (matches[0] == name or matches[0] not in names):
            spelling[matches[0]] = name
    if not spelling:
        raise ValueError(
            f"The montage has none of the recording's electrodes. It has "
            f"{_some(montage.ch_names)}, and the recording {_some(inst.ch_names)}."
        )
    if missing := [name for name in names if name not in spelling.values()]:
        warn(f"The montage has no position for {_some(missing)}.")
    montage.rename_channels(spelling)
    inst.set_montage(montage, on_missing="ignore", verbose="error")
