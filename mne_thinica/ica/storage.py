"""The saved format: MNE's own ICA file, with the rest under ``fit_params["thinica"]``."""

import base64
import io
import json
import warnings
import zlib
from dataclasses import asdict, fields
from datetime import datetime
from pathlib import Path
from typing import Any

import mne
import numpy as np
from mne.preprocessing import ICA
from mne.utils import logger

from ..adapters.files import check_free, staged
from ..adapters.private import info_for_fif
from ..artifacts.findings import Finding, Findings
from ..core.data.linalg import Array
from ..core.tica.contrasts.terms import Cumulants, Sum
from ..quality.record import Concern, LineNoise, Quality
from ..removal.filters import BandFilter
from .embedding import plain_error

FORMAT_VERSION = 3
_MATRICES = (
    "pre_whitener_",
    "pca_components_",
    "pca_mean_",
    "pca_explained_variance_",
    "unmixing_matrix_",
)


def write(ica: ICA, scales: Array, path: Path, overwrite: bool, state: dict[str, Any]) -> None:
    """Write a file that plain MNE reads too. ``state`` holds what MNE has no place for."""
    check_free(path, overwrite)
    if plain_error(ica, scales) > 1e-4:
        raise ValueError(
            "MNE would clean wrongly with this file, because the channel types differ in size by "
            f"a factor of {scales.max() / scales.min():.0e}. Check that the data are "
            "in SI units (V, T and T/m), or fit each type on its own."
        )
    # MNE separates its entries by semicolons, and cannot read back one that is inside a string.
    names = {label.replace(";", "%3B"): label for label in ica.labels_}
    text = json.dumps(_encode({**state, "label_names": names})).replace(";", "\\u003b")
    plain = ICA.__new__(ICA)
    vars(plain).update(
        vars(ica),
        info=info_for_fif(ica.info),
        n_components=None if ica.n_components == 1 else ica.n_components,
        exclude=[int(index) for index in ica.exclude],
        labels_={safe: [int(i) for i in ica.labels_[label]] for safe, label in names.items()},
        reject_=ica.reject_ and {kind: float(limit) for kind, limit in ica.reject_.items()},
        fit_params={
            "thinica": {"version": FORMAT_VERSION, "state": text, "crc32": _checksum(ica, text)}
        },
    )
    logger.info(f"Writing ICA solution to {path}")
    with staged(path) as temporary:
        plain.save(temporary, verbose="warning")


def read(path: Path) -> tuple[Any, dict[str, Any] | None]:
    """Return the file as MNE reads it, and our state if it has one."""
    if not path.is_file():
        raise FileNotFoundError(f"There is no ICA file at {path}.")
    plain = _read_plain(path)
    extras = plain.fit_params.get("thinica")
    # Our own files have a full pre-whitener; a plain ICA, to_square's too, needs nothing more.
    is_thin = plain.method in ("thinica", "subbandica") and plain.pre_whitener_.shape[1] > 1
    if extras is None and not is_thin:
        return plain, None
    extras = extras or {}
    if extras.get("version", 0) > FORMAT_VERSION:
        raise ValueError(
            f"{path} has format version {extras['version']}, and this release reads up to "
            f"version {FORMAT_VERSION}. Upgrade mne-thinica to read the newer file."
        )
    is_whole = extras.get("crc32") == _checksum(plain, extras.get("state", ""))
    if not is_whole or not set(plain.exclude) <= set(range(plain.n_components_)):
        raise ValueError(f"{path} is damaged: its content does not match its checksum.")
    state = json.loads(extras["state"], object_hook=_decode)
    names = state.pop("label_names")
    plain.labels_ = {names.get(safe, safe): indices for safe, indices in plain.labels_.items()}
    plain.exclude = [int(index) for index in plain.exclude]
    plain.ch_names = plain.info["ch_names"]  # MNE's own list splits at colons
    return plain, state


def _read_plain(path: Path) -> Any:
    # A damaged file fails in MNE's reader in many ways, and stays open until the error is dropped.
    with warnings.catch_warnings(action="ignore", category=ResourceWarning):
        try:
            return mne.preprocessing.read_ica(path, verbose="error")
        except Exception as error:
            cause = str(error)
    raise ValueError(f"{path} is damaged, or is not an ICA file: {cause}")


def _checksum(ica: ICA, text: str) -> int:
    matrices = b"".join(getattr(ica, name).astype("<f8").tobytes() for name in _MATRICES)
    return zlib.crc32(matrices + text.encode())


def _encode(value: Any) -> Any:
    """Turn a value into JSON's types; every dictionary becomes ``{kind: content}``."""
    if isinstance(value, np.ndarray):
        stream = io.BytesIO()
        np.save(stream, value, allow_pickle=False)
        return {"array": base64.b64encode(stream.getvalue()).decode()}
    if isinstance(value, mne.Covariance):
        return {
            "covariance": _encode(
                [value.data, value.ch_names, value["bads"], value["projs"], value.nfree]
            )
        }
    if isinstance(value, Cumulants | Sum):
        terms = [[term.order, term.lags, term.weights, term.n_segments] for term in value.terms]
        return {"cumulants": terms}
    if isinstance(value, Findings):
        return {"findings": _encode([list(asdict(row).values()) for row in value])}
    if isinstance(value, Quality | BandFilter):
        content = _encode({field.name: getattr(value, field.name) for field in fields(value)})
        return {"quality" if isinstance(value, Quality) else "bands": content}
    if isinstance(value, Concern):
        return {"concern": [str(value), value.code, value.label]}
    if isinstance(value, mne.Annotations):
        origin = value.orig_time and value.orig_time.isoformat()
        columns = [value.onset, value.duration, value.description, value.ch_names]
        return {"annotations": [origin, *_encode([column.tolist() for column in columns])]}
    if isinstance(value, dict):
        return {"dict": [[key, _encode(item)] for key, item in value.items()]}
    if isinstance(value, tuple):
        return {"tuple": _encode(list(value))}
    if isinstance(value, list | range):
        return [_encode(item) for item in value]
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    return {"object": getattr(value, "__name__", type(value).__name__)}


def _decode(entry: dict[str, Any]) -> Any:
    ((kind, content),) = entry.items()
    if kind == "array":
        return np.load(io.BytesIO(base64.b64decode(content)), allow_pickle=False)
    if kind == "covariance":
        data, names, bads, projs, nfree = content
        return mne.Covariance(data, names, bads, [mne.Projection(**p) for p in projs], nfree)
    if kind == "cumulants":
        terms = [Cumulants(q, lags, weights=w, n_segments=n) for q, lags, w, n in content]
        return terms[0] if len(terms) == 1 else Sum(tuple(terms))
    if kind == "findings":
        return Findings(Finding(*row) for row in content)
    if kind == "quality":
        return _quality(**content)
    if kind == "bands":
        return BandFilter(**content)
    if kind == "concern":
        return Concern(*content)
    if kind == "annotations":
        origin, onsets, durations, descriptions, channels = content
        origin = origin and datetime.fromisoformat(origin)
        return mne.Annotations(onsets, durations, descriptions, origin, channels or None)
    if kind == "object":  # a function or a random generator is saved by name only
        return None
    return dict(content) if kind == "dict" else tuple(content)


def _quality(concerns: tuple[str, ...], line_noise: Any = None, **rest: Any) -> Quality:
    """Return a verification. The concerns of version 2 are plain sentences, and get no code."""
    coded = tuple(one if isinstance(one, Concern) else Concern(one) for one in concerns)
    return Quality(concerns=coded, line_noise=line_noise and LineNoise(*line_noise), **rest)
