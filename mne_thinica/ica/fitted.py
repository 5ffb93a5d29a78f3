"""The solution in sensor units, and the sources that it gives."""

from typing import Any

import mne
import numpy as np

from ..adapters.private import HookedICA
from ..adapters.recordings import sample_range, settled, usable
from ..adapters.sensors import compensation_grade
from ..core.data.checks import is_integer
from ..core.data.linalg import Array
from ..core.data.segments import Segments
from ..core.data.threads import map_blocks
from . import embedding


class Fitted(HookedICA):
    """Reads the solution back from MNE's fields, which are its only copy."""

    exclude: list[int]
    noise_cov: Any
    _sample_range = staticmethod(sample_range)

    @property
    def filters_(self) -> Array:
        """The filters, of shape (n_components, n_channels), in the order of ``ch_names``."""
        return embedding.read_filters(self, self.n_components_)

    @property
    def patterns_(self) -> Array:
        """The patterns, of shape (n_channels, n_components), in the channels' own units."""
        return embedding.read_patterns(self, self.n_components_)

    @property
    def mean_(self) -> Array:
        """The mean of each channel in the data of the fit."""
        return np.linalg.solve(self.pre_whitener_, self.pca_mean_)

    def get_sources(
        self, inst: Any, add_channels: Any = None, start: Any = None, stop: Any = None
    ) -> Any:
        """Return the sources, as :meth:`mne.preprocessing.ICA.get_sources` does."""
        if not isinstance(inst, mne.io.BaseRaw | mne.BaseEpochs | mne.Evoked):
            raise ValueError("Data input must be of Raw, Epochs or Evoked type.")
        self._check_compensation(inst, self._match_channels(inst))
        return self._sources_like(inst, add_channels, start, stop)

    def to_square(self) -> Any:
        """Return a plain ICA whose first components are these, for tools that need a square one.

        It has at most twice as many components. The added ones only complete the space: ignore
        whatever a tool says about them.

        Returns
        -------
        mne.preprocessing.ICA
            An ICA with a diagonal ``pre_whitener_``, which gives the same sources and cleaning.
        """
        self._check_fitted()
        return embedding.square(self, self.scales_)

    def _check_fitted(self) -> None:
        if self.current_fit == "unfitted":
            raise RuntimeError("No fit available. Please fit the ICA first.")

    def _check_indices(self, name: str, indices: Any) -> list[int]:
        values = list(indices) if isinstance(indices, set) else np.ravel(indices).tolist()
        if wrong := [i for i in values if not (is_integer(i) and 0 <= i < self.n_components_)]:
            raise ValueError(
                f"{name} holds {wrong}, but the components are the integers from 0 to "
                f"{self.n_components_ - 1}."
            )
        return values

    def _match_channels(self, inst: Any) -> Array:
        """Find the fitted channels by name."""
        self._check_fitted()
        indices = {name: index for index, name in enumerate(inst.ch_names)}
        if missing := [name for name in self.ch_names if name not in indices]:
            raise RuntimeError(
                f"The data do not match the fitted data: they lack the channels {missing}. "
                "Fit again without them, or keep them in the data and mark them as bad."
            )
        return np.array([indices[name] for name in self.ch_names])

    def _check_compensation(self, inst: Any, picks: Array) -> None:
        fitted = compensation_grade(self.info, np.arange(len(picks)))
        if (grade := compensation_grade(inst.info, picks)) != fitted:
            raise RuntimeError(
                f"Compensation grade of ICA ({fitted}) and the data ({grade}) do not match. "
                f"Call apply_gradient_compensation({fitted}) first."
            )

    def _unmix(self, data: Array) -> Array:
        return unmix(Segments.from_array(data), self.filters_, self.mean_)

    def _sources(self, inst: Any, start: Any, stop: Any, reject_by_annotation: bool) -> Array:
        picks = self._match_channels(inst)
        segments = usable(settled(inst), picks, start, stop, reject_by_annotation)
        return unmix(segments, self.filters_, self.mean_)


def unmix(segments: Segments, filters: Array, mean: Array) -> Array:
    """Return the sources of all the segments, end to end, without a copy of the data."""
    first = segments.spans[0, 0]
    dtype = np.result_type(segments.read(first, first + 1), filters)
    sources = np.empty((len(filters), segments.n_samples), dtype)
    offsets = (filters @ mean)[:, np.newaxis]

    def fill(block: tuple[int, int, int]) -> None:
        start, stop, position = block
        with np.errstate(invalid="ignore"):
            part = filters @ segments.read(start, stop)
        np.subtract(part, offsets, out=sources[:, position : position + stop - start])

    map_blocks(fill, segments.blocks())
    return sources
