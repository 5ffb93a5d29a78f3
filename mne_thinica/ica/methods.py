"""The methods by the name that the command takes. To add one, write its module and list it here.

The table loads without MNE, so that the command can check its options at once.
"""

from collections.abc import Callable
from functools import wraps
from pkgutil import resolve_name
from typing import Any, TypeVar, cast

Constructor = TypeVar("Constructor", bound=Callable[..., None])
METHODS = {"thin": "thin:ThinICA", "subband": "subband:SubbandICA"}


def estimator_class(method: str) -> type:
    """Import a method's estimator."""
    return resolve_name(f"{__package__}.{METHODS[method]}")


def without_method(constructor: Constructor) -> Constructor:
    """Make a constructor answer MNE's argument ``method`` with what to write in its place."""

    @wraps(constructor)
    def checked(self: Any, *args: Any, **kwargs: Any) -> None:
        if "method" in kwargs:
            name = type(self).__name__
            raise TypeError(
                f"{name} has its own solver, so write {name}(n_components) without method. For "
                f"MNE's, fit mne.preprocessing.ICA(method={kwargs['method']!r}), and pass it to "
                "clean(raw, ica=ica) to have it labelled and verified."
            )
        constructor(self, *args, **kwargs)

    return cast(Constructor, checked)
