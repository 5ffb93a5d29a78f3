"""The artifacts that can be asked for by name. To add one, write its module and list it here.

The table loads without MNE, so that the command can check its options at once.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Artifact:
    """What every layer needs to know of an artifact.

    Attributes
    ----------
    noun : str
        Its name in prose.
    ic_type : str
        Its class in mne-icalabel's table of components.
    group : str
        A further label that it fills, and by which it can be asked for.
    window : tuple of float | None
        The seconds before and after an event that its average spans. ``None`` is an artifact
        that has no events, and so no quiet background either.
    most_maps : int
        The most maps that one source of it can have.
    """

    noun: str
    ic_type: str
    group: str = ""
    window: tuple[float, float] | None = None
    most_maps: int = 1


# Each label is the name of a module here. They are sought in this order.
ARTIFACTS = {
    "line": Artifact("line noise", "line_noise"),
    "blink": Artifact("blink", "eog", "eog", (0.4, 0.6), 3),
    "saccade": Artifact("saccade", "eog", "eog", (0.3, 0.5)),
    "ecg": Artifact("heartbeat", "ecg", window=(0.25, 0.45), most_maps=6),
    "muscle": Artifact("muscle", "muscle"),
}
GROUPS = tuple(dict.fromkeys(one.group for one in ARTIFACTS.values() if one.group))
NAMES = (*ARTIFACTS, *GROUPS)
ICLABEL_THRESHOLD = 0.8
REMOVALS = ("auto", "subtract", "wavelet")


def members(name: str) -> list[str]:
    """Return the artifacts that a name stands for: itself, or those of its group."""
    return [label for label, one in ARTIFACTS.items() if name in (label, one.group)]


def is_ocular(label: str) -> bool:
    """Tell whether a label is one of the eyes'."""
    return label in ("eog", *members("eog"))


def noun(label: str) -> str:
    """Return a label's name in prose."""
    return ARTIFACTS[label].noun if label in ARTIFACTS else {"eog": "eye"}.get(label, label)


def component_labels(labels: Mapping[str, Sequence[int]]) -> dict[int, str]:
    """Return each component's most telling label.

    A group yields to any other label, and MNE's ``"eog/0/VEOG"`` to every plain one.
    """
    order = sorted(labels, key=lambda label: ("/" not in label, label not in GROUPS))
    return {int(index): label for label in order for index in labels[label]}
