"""What decides a study's results, checked before any work and without importing MNE."""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ...artifacts.registry import ICLABEL_THRESHOLD, REMOVALS
from ...core.data.checks import check_choice, check_components, check_integer, is_integer
from ...ica.methods import METHODS

N_SPARE = 8
EXTENSIONS = {"fif": ".fif", "edf": ".edf", "brainvision": ".vhdr", "eeglab": ".set"}
_EXPORTERS = {"edf": "edfio", "brainvision": "pybv", "eeglab": "eeglabio"}


def require(package: str, extra: str, purpose: str) -> None:
    """Refuse work whose optional package is missing, by the name of its extra."""
    if find_spec(package) is None:
        raise ImportError(
            f'{purpose} needs the extra "{extra}", which installs {package}: '
            f'pip install "mne-thinica[{extra}]"'
        )


def as_words(values: Any) -> tuple[str, ...]:
    """Return one value or several as strings, split at commas."""
    is_several = isinstance(values, Iterable) and not isinstance(values, str)
    values = values if is_several else [] if values is None else [values]
    words = (word.strip() for value in values for word in str(value).split(","))
    return tuple(dict.fromkeys(word for word in words if word))


@dataclass
class Settings:
    """The options of :func:`~mne_thinica.clean_study` that change a cleaned file.

    ``ica`` is a saved ICA to apply instead of fitting one, and ``exclude`` replaces its own.
    """

    targets: Any = "auto"
    method: str = "thin"
    n_components: int | float | None = None
    removal: str = "auto"
    montage: Any = None
    bads: Any = ()
    eog: Any = ()
    ecg: Any = ()
    fmt: str = "fif"
    share_fit: bool = False
    n_spare: int | None = None
    iclabel_threshold: float = ICLABEL_THRESHOLD
    read_options: Any = None
    repair: Any = False
    ica: Any = None
    exclude: Any = None

    @classmethod
    def among(cls, arguments: dict[str, Any]) -> "Settings":
        """Take those arguments of a function or of the command that are settings."""
        names = arguments.keys() & {field.name for field in fields(cls)}
        return cls(**{name: arguments[name] for name in names})

    def __post_init__(self) -> None:
        check_choice("method", self.method, METHODS)
        check_choice("removal", self.removal, REMOVALS)
        check_choice("fmt", self.fmt, EXTENSIONS)
        check_components(self.n_components)
        if self.fmt in _EXPORTERS:
            require(_EXPORTERS[self.fmt], "export", f"The format {self.fmt}")
        self.bads, self.eog, self.ecg = map(as_words, (self.bads, self.eog, self.ecg))
        targets = as_words(self.targets)
        if not targets or ("auto" in targets and {*targets} - {"auto", "iclabel"}):
            raise ValueError(f"The targets must be 'auto' alone or a list, got {self.targets!r}.")
        self.targets = "auto" if targets == ("auto",) else targets
        self._check_iclabel()
        if self.repair is not False:
            from ...quality.repair import check_repair  # slow to import, and seldom needed

            self.repair = check_repair(self.repair) or False
        if self.n_spare is not None:
            self.n_spare = check_integer("n_spare", self.n_spare, least=0)
            if self.has_iclabel or is_integer(self.n_components):
                raise ValueError(
                    "n_spare has no effect with iclabel or a number as n_components, which set "
                    "the number of components themselves."
                )
        if not isinstance(self.read_options, dict | None):
            raise TypeError(f"read_options must be a dict or None, got {self.read_options!r}.")
        self.read_options = dict(sorted((self.read_options or {}).items())) or None
        if self.exclude is not None:
            self.exclude = as_words(" ".join(as_words(self.exclude)).split())
        if self.ica is not None:
            self.ica = Path(self.ica).expanduser().absolute()
        if self.montage is not None:
            path = Path(self.montage).expanduser()
            self.montage = path.absolute() if path.is_file() else str(self.montage)

    def _check_iclabel(self) -> None:
        if not 0 < self.iclabel_threshold < 1:
            raise ValueError(
                "iclabel_threshold is a probability, and must lie between 0 and 1, got "
                f"{self.iclabel_threshold}."
            )
        if self.has_iclabel:
            require("mne_icalabel", "iclabel", "The target iclabel")
        elif self.iclabel_threshold != ICLABEL_THRESHOLD:
            raise ValueError("iclabel_threshold has no effect unless iclabel is among the targets.")

    @property
    def has_iclabel(self) -> bool:
        """Whether ICLabel is among the targets."""
        return "iclabel" in map(str.lower, self.targets)

    @property
    def files(self) -> list[Path]:
        """The files that the settings name."""
        return [value for value in (self.ica, self.montage) if isinstance(value, Path)]

    def chosen(self) -> dict[str, str]:
        """Return the settings that differ from their defaults, as text."""
        values = {field.name: (getattr(self, field.name), field.default) for field in fields(self)}
        return {name: _text(value) for name, (value, usual) in values.items() if value != usual}


def _text(value: Any) -> str:
    if isinstance(value, dict):
        return ",".join(f"{name}:{item}" for name, item in value.items())
    if isinstance(value, tuple):
        return ",".join(value) or "none"
    return value.name if isinstance(value, Path) else str(value)
