"""Removing components from data, by channel name and block by block."""

from typing import Any

import mne
import numpy as np
from mne.utils import logger, verbose, warn

from ..adapters.private import DerivedRaw, loaded_data
from ..adapters.recordings import as_index, check_instance, is_raw, sample_range, whole
from ..adapters.sensors import describe_reference
from ..artifacts.removal import artifact_parts
from ..core.data.checks import check_choice
from ..core.data.linalg import Array
from ..core.data.threads import block_threads, map_blocks
from . import embedding
from .fitted import Fitted, unmix

_BLOCK_VALUES = 2**17


class Applying(Fitted):
    """``apply``, as an update of low rank."""

    @verbose
    def apply(
        self,
        inst: Any,
        include: Any = None,
        exclude: Any = None,
        n_pca_components: int | float | None = None,
        start: int | float | None = None,
        stop: int | float | None = None,
        *,
        on_baseline: str = "warn",
        removal: str = "subtract",
        events: Array | None = None,
        verbose: Any = None,
    ) -> Any:
        """Remove components from the data, in place.

        Parameters
        ----------
        inst : Raw | Epochs | Evoked
            Loaded data. Channels are matched by name, and the others stay as they are.
        include : array-like of int | None
            Remove all components but these.
        exclude : array-like of int | None
            Remove these, as well as those in ``ica.exclude``.
        n_pca_components : int | float | None
            Keep only this many dimensions: the components, and the largest principal components
            of the rest. By default all are kept.
        start, stop : int | float | None
            The part of a Raw to clean, in samples or, as floats, in seconds.
        on_baseline : "warn" | "raise" | "ignore" | "reapply"
            What to do about baseline-corrected data, whose baseline the removal may shift.
        removal : "subtract" | "wavelet"
            Subtract whole components, or only what stands out from their background. The second
            is not linear, and keeps the averages only of the events that it knows.
        events : array, shape (n_events, 3) | None
            For ``removal="wavelet"`` on a Raw, the events whose averages must be those that
            subtraction gives. By default those of its annotations and its stimulus channel.
        verbose : bool | str | int | None
            MNE's logging level.

        Returns
        -------
        Raw | Epochs | Evoked
            ``inst``.
        """
        check_instance(inst, evoked=True)
        check_choice("on_baseline", on_baseline, ("warn", "raise", "ignore", "reapply"))
        picks = self._check_target_data(inst, removal)
        if (data := loaded_data(inst)) is None:
            raise RuntimeError("ica.apply requires the data to be loaded: call inst.load_data().")
        baseline = getattr(inst, "baseline", None)
        if baseline is not None and on_baseline in ("warn", "raise"):
            message = (
                "The data you passed to ICA.apply() was baseline-corrected, and removing "
                'components can shift that baseline. Pass on_baseline="reapply" to restore it.'
            )
            if on_baseline == "raise":
                raise ValueError(message)
            warn(message)
        first, last = sample_range(inst, start, stop) if is_raw(inst) else (0, data.shape[-1])
        with block_threads():
            indices, filters, patterns = self._to_remove(include, exclude, n_pca_components)
            logger.info(f"Removing {len(filters)} components from the {type(inst).__name__}")
            if len(filters) and removal == "wavelet":
                parts = self._artifact_parts(inst, picks, indices, filters, events)
                _subtract(data[..., first:last], picks, patterns, parts=parts[..., first:last])
            elif len(filters):
                _subtract(data[..., first:last], picks, patterns, filters, self.mean_)
        if baseline is not None and on_baseline == "reapply":
            inst.apply_baseline(baseline)
        return inst

    def apply_lazily(self, raw: Any, exclude: Any = None, *, removal: str = "subtract") -> Any:
        """Return a cleaned Raw that stays on disk, for a recording larger than memory.

        Each piece is cleaned when it is read, so saving it never loads it whole. ``raw`` must
        stay as it is, and its file in place, until then. The arguments are those of :meth:`apply`.
        """
        if not is_raw(raw):
            raise TypeError(f"raw must be an instance of Raw, got {type(raw).__name__}.")
        picks = self._check_target_data(raw, removal)
        indices, filters, patterns = self._to_remove(None, exclude, None)
        is_wavelet = removal == "wavelet" and len(filters)
        parts = self._artifact_parts(raw, picks, indices, filters, None) if is_wavelet else None
        everything, mean = whole(raw, np.arange(len(raw.ch_names))), self.mean_

        def compute(start: int, stop: int) -> Array:
            data = np.array(everything.read(start, stop))
            _subtract(
                data,
                picks,
                patterns,
                filters,
                mean,
                None if parts is None else parts[:, start:stop],
            )
            return data

        return DerivedRaw(raw, compute)

    def _check_target_data(self, inst: Any, removal: str) -> Array:
        """Return the fitted channels, after making sure that the data are like the fitted ones."""
        check_choice("removal", removal, ("subtract", "wavelet"))
        if removal == "wavelet" and isinstance(inst, mne.Evoked):
            raise ValueError(
                'removal="wavelet" cannot be used on an Evoked, in which the artifact no longer '
                'stands out. Clean the Epochs before averaging, or use removal="subtract".'
            )
        picks = self._match_channels(inst)
        self._check_compensation(inst, picks)
        if self.reference_ and (is_raw(inst) or np.size(loaded_data(inst)) > 1):
            segments = whole(inst, picks)
            head = segments.read(0, min(256, segments.n_samples))
            reference = describe_reference(inst.info, picks, head)
            if reference not in (None, self.reference_):
                warn(
                    f"The ICA was fitted on EEG with {self.reference_}, but these data have "
                    f"{reference}, so the cleaning is wrong. Re-reference after applying the ICA."
                )
        return picks

    def _to_remove(self, include: Any, exclude: Any, n_pca: Any) -> tuple[list[int], Array, Array]:
        """Return the indices, the filters and the patterns of everything that goes."""
        count, n_channels = self.n_components_, len(self.ch_names)
        removed = {*self._check_indices("ica.exclude", self.exclude)}
        removed.update(self._check_indices("exclude", [] if exclude is None else exclude))
        if include is not None and (kept := self._check_indices("include", include)):
            removed = set(range(count)) - set(kept)
        n_pca = self.n_pca_components if n_pca is None else n_pca
        if isinstance(n_pca, float):
            variances = self.pca_explained_variance_
            n_pca = min(int((variances.cumsum() <= n_pca * variances.sum()).sum()) + 1, n_channels)
        if n_pca is not None and n_pca > n_channels:
            raise ValueError(f"n_pca_components ({n_pca}) must be at most {n_channels}.")
        n_kept = n_channels if n_pca is None else max(n_pca, count)
        indices = [*sorted(removed), *range(n_kept, n_channels)]
        size = max(indices, default=0) + 1
        filters, patterns = embedding.read_filters(self, size), embedding.read_patterns(self, size)
        return indices, filters[indices], patterns[:, indices]

    def _artifact_parts(
        self, inst: Any, picks: Array, indices: list[int], filters: Array, events: Any
    ) -> Array:
        steady = [*self.labels_.get("line", []), *self.labels_.get("muscle", [])]
        is_steady = np.isin(indices, steady) | (np.array(indices) >= self.n_components_)
        sources = unmix(whole(inst, picks), filters, self.mean_)
        return artifact_parts(inst, sources, is_steady, events)


def _subtract(
    data: Array,
    picks: Array,
    patterns: Array,
    filters: Any = None,
    mean: Any = None,
    parts: Array | None = None,
) -> None:
    """Take whole sources, or their given ``parts``, off ([epochs,] channels, times) in place."""
    data = data if data.ndim == 3 else data[np.newaxis]
    parts = parts if parts is None or parts.ndim == 3 else parts[np.newaxis]
    rows, n_times = as_index(picks), data.shape[2]
    size = max(_BLOCK_VALUES // len(picks), 512)
    group = max(size // n_times, 1)
    offsets = (filters @ mean)[:, np.newaxis] if parts is None else 0

    def clean(corner: tuple[int, int]) -> None:
        epochs, times = slice(corner[0], corner[0] + group), slice(corner[1], corner[1] + size)
        block = data[epochs, rows, times]
        with np.errstate(invalid="ignore"):
            courses = filters @ block - offsets if parts is None else parts[epochs, :, times]
        # Where one channel holds a NaN, the others are left as they are.
        courses = np.where(np.isfinite(courses), courses, 0)
        block -= patterns * courses if patterns.shape[1] == 1 else patterns @ courses
        if not isinstance(rows, slice):
            data[epochs, rows, times] = block

    map_blocks(clean, [(e, t) for e in range(0, len(data), group) for t in range(0, n_times, size)])
