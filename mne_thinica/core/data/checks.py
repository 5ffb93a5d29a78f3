"""The stated limits, and the checks of arguments that several layers share."""

from collections.abc import Collection
from numbers import Integral
from typing import Any

MAX_CHANNELS = 4096
MAX_ORDER = 8
MAX_SLICES = 2000
MAX_SLICE_VALUES = 2**29
MAX_JADE_RANK = 128


def check_choice(name: str, value: Any, allowed: Collection[str]) -> None:
    """Refuse a value that is not one of the allowed words."""
    if not (isinstance(value, str) and value in allowed):
        choices = ", ".join(map(repr, allowed))
        raise ValueError(f"{name} must be one of {choices}, got {value!r}.")


def is_integer(value: Any) -> bool:
    """Tell whether a value is a Python or NumPy integer, and not a boolean."""
    return isinstance(value, Integral) and not isinstance(value, bool)


def check_integer(name: str, value: Any, least: int = 1, most: int | None = None) -> int:
    """Return ``value`` as an integer, or refuse it with the allowed range."""
    if not is_integer(value):
        raise TypeError(f"{name} must be an integer, got {value!r}.")
    if value < least:
        raise ValueError(f"{name} must be at least {least}, got {value}.")
    if most is not None and value > most:
        raise ValueError(f"{name} is {value}, above the limit of {most}.")
    return int(value)


def check_components(n_components: Any) -> None:
    """Refuse an ``n_components`` that is not None, a count or a share of the variance."""
    if isinstance(n_components, float):
        if not 0 < n_components < 1:
            raise ValueError(
                "A float n_components is a share of the variance and must lie between 0 and 1, "
                f"got {n_components}. Pass an integer to ask for a number of components."
            )
    elif n_components is not None:
        check_integer("n_components", n_components)
