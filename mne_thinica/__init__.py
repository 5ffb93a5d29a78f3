"""Thin ICA and sub-band ICA for MNE-Python."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .core.contrasts import Cumulants as Cumulants
    from .core.decomposition import ConvergenceWarning as ConvergenceWarning
    from .core.decomposition import Decomposition as Decomposition
    from .core.sdica import subband_ica as subband_ica
    from .core.tica import thin_ica as thin_ica
    from .ica.reading import read_ica as read_ica
    from .ica.subband import SubbandICA as SubbandICA
    from .ica.thin import ThinICA as ThinICA
    from .pipeline.cleaning import clean as clean
    from .pipeline.study import clean_study as clean_study

__version__ = "0.1.0"

# Names load on first use, so that the command starts at once and arrays never import MNE.
_HOMES = {
    "ConvergenceWarning": "core.decomposition",
    "Cumulants": "core.contrasts",
    "Decomposition": "core.decomposition",
    "SubbandICA": "ica.subband",
    "ThinICA": "ica.thin",
    "clean": "pipeline.cleaning",
    "clean_study": "pipeline.study",
    "read_ica": "ica.reading",
    "subband_ica": "core.sdica",
    "thin_ica": "core.tica",
}
_MODULES = ("artifacts", "estimators", "metrics", "simulation")
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    if name in _MODULES:
        return import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*_HOMES, *_MODULES]
