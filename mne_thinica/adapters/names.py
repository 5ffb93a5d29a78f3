"""What a channel's name says about its type and its electrode."""

import math
import re
from collections import Counter, defaultdict
from typing import Any

import mne

# Whole words only, with any digits after them: E1 and A1 are electrodes.
WORDS = {
    "eog": "eog veog heog eogv eogh leog reog eogl eogr veogu veogl heogl heogr veo heo loc roc",
    "ecg": "ecg ekg ecgl ecgr",
    "emg": "emg chin",
    "stim": "status trigger trig stim sti marker markers event events",
    "misc": "acc accel accelerometer accx accy accz gyro gyrox gyroy gyroz gyroscope aux counter "
    "timestamp timestamps battery resp respiration ppg pleth pulse spo sao gsr eda temp photic",
}
_MOST_CONTACTS = 20  # of a depth electrode
_TYPE_OF_WORD = {word: ch_type for ch_type, words in WORDS.items() for word in words.split()}


def types_by_name(info: mne.Info) -> dict[str, str]:
    """Return the true type of each channel that is loaded as EEG and named as something else."""
    words = {}
    for name, ch_type in zip(info.ch_names, info.get_channel_types(), strict=True):
        found = [word for word in re.findall("[a-z]+", name.lower()) if word in _TYPE_OF_WORD]
        if found and ch_type == "eeg":
            words[name] = found[0]
    counts = Counter(
        word for name, word in words.items() if re.search(rf"{word}\W*\d", name.lower())
    )
    return {
        name: _TYPE_OF_WORD[word] for name, word in words.items() if counts[word] < _series(word)
    }


def _series(word: str) -> float:
    """Return how many numbered channels make the word the name of an electrode's contacts."""
    if word in ("aux", "emg", "event", "marker", "sti", "stim", "trig", "trigger"):
        return math.inf
    return 2 if word in ("loc", "roc") else 7 if word == "eog" else 4


def retype(inst: mne.io.BaseRaw | mne.BaseEpochs, types: dict[str, str]) -> Any:
    """Give channels their true types in place, but for those that a projector holds as EEG."""
    free = {*inst.ch_names}.difference(*(one["data"]["col_names"] for one in inst.info["projs"]))
    types = {name: kind for name, kind in types.items() if name in free}
    return inst.set_channel_types(types, on_unit_change="ignore", verbose="error")


def electrodes(name: str) -> tuple[str, str]:
    """Reduce ``Fp1.`` to ``("fp1", "")``, and ``EEG FP1-F7`` to ``("fp1", "f7")``."""
    words = re.findall("[a-z0-9]+", name.lower().removeprefix("eeg"))
    first, second, *_ = *(word for word in words if word != "eeg"), "", ""
    return first, second


def electrode(name: str) -> str:
    """Reduce a name such as ``Fp1.`` or ``EEG FP1-Ref`` to ``fp1``."""
    return electrodes(name)[0]


def split_people(names: list[str]) -> list[dict[int, str]]:
    """Return each person's channels by their place in the list, and without the person's tag.

    Several people have the same electrodes under different tags, as in ``Fp1_2`` or ``2-Fp1``.
    """
    for pattern in (
        r"(?P<rest>.+?)(?:[\W_]+(?P<tag>[^\W_]+))?\W*",
        r"(?:(?P<tag>[^\W_]+)[\W_]+)?(?P<rest>.+)",
    ):
        people: dict[str, dict[int, str]] = defaultdict(dict)
        for row, name in enumerate(names):
            if parts := re.fullmatch(pattern, re.sub(r"(?i)^eeg\W+(?=.)", "", name)):
                people[parts["tag"]][row] = parts["rest"]
        caps = [one for one in people.values() if len(one) > max(len(people), 3)]
        shared = set.intersection(*({*one.values()} for one in caps)) if caps else set()
        if len(caps) > 1 and 2 * len(shared) > min(map(len, caps)):
            return caps
    return [dict(enumerate(names))]


def are_depth_contacts(names: list[str]) -> bool:
    """Tell whether most names number the contacts of several shafts, as ``LA1`` to ``LA8`` do.

    The rows of a scalp cap differ: they have a midline electrode, or gaps in their numbers.
    """
    shafts: dict[str, set[int]] = defaultdict(set)
    for name in names:
        if parts := re.match(
            r"(?:(?:eeg|seeg|pol)\W*)?([a-z][a-z'_]*?)[ _]?(\d+|z)(?![a-z0-9])", name.lower()
        ):
            shafts[parts[1]].add(0 if parts[2] == "z" else int(parts[2]))
    numbered = [
        one
        for letters, one in shafts.items()
        if letters != "exg"
        and min(one) > 0
        and 3 < len(one) <= max(one) <= _MOST_CONTACTS
        and max(one) - min(one) <= len(one)
    ]
    return len(numbered) > 1 and 2 * sum(map(len, numbered)) > len(names)
