"""Telling which components are artifacts: our hook, and MNE's detectors at any P."""

from dataclasses import replace
from typing import Any

import mne
import numpy as np
from mne.utils import logger, verbose, warn

from ..adapters.recordings import Recording, check_instance, is_raw, settled, usable
from ..artifacts.context import Context
from ..artifacts.detection import run_detectors
from ..artifacts.findings import Findings
from ..core.data.checks import check_choice
from ..core.data.linalg import Array
from . import embedding
from .fitted import Fitted, unmix

_NOMINAL_COMPONENTS = 64
_LEAST_CORRELATION = 0.1
_JUDGED_VALUES = 2**25


class Judging(Fitted):
    """The detectors."""

    @verbose
    def find_artifacts(
        self, inst: Any, detectors: Any = "auto", *, verbose: Any = None
    ) -> Findings:
        """Judge every component, and add the artifacts to ``labels_`` and ``exclude``.

        Parameters
        ----------
        inst : Raw | Epochs
            The data in which to judge the components.
        detectors : "auto" | str | callable | list
            ``"blink"``, ``"saccade"``, ``"eog"``, ``"ecg"``, ``"muscle"``, ``"line"``,
            ``"iclabel"``, or your own ``function(ica, inst)``. That returns component indices, a
            boolean or a score from 0 to 1 for each component, or a dict of those by label.
            ``"auto"`` runs all but ICLabel. In EEG without an ECG lead it labels a heart-like
            component without excluding it, and in sEEG and ECoG it excludes nothing.
        verbose : bool | str | int | None
            MNE's logging level.

        Returns
        -------
        Findings
            A row for each component with its label, score and reason; also kept as ``findings_``.
        """
        check_instance(inst)
        recording = Recording.open(inst, self._match_channels(inst))
        held = recording.segments.limited(_JUDGED_VALUES // self.n_components_)
        context = Context(replace(recording, segments=held), self.scales_)
        sources = unmix(held, self.filters_, self.mean_)
        labels, doomed, self.findings_ = run_detectors(detectors, self, inst, sources, context)
        for label, indices in labels.items():
            self.labels_[label] = list(dict.fromkeys([*self.labels_.get(label, []), *indices]))
        self.exclude = list(dict.fromkeys([*self.exclude, *doomed]))
        logger.info(str(self.findings_))
        return self.findings_

    def _find_correlated(
        self,
        inst: Any,
        references: list[Any],
        *,
        threshold: float,
        prefix: str,
        measure: str,
        **limits: Any,
    ) -> tuple[list[int], Any]:
        """Find the components that follow any of the references, for MNE's ``find_bads_*``."""
        all_scores, strengths = [], np.zeros(self.n_components_)
        for number, reference in enumerate(references):
            name = reference if isinstance(reference, str) else prefix.replace("ecg", "ECG-MAG")
            if isinstance(reference, str) and _is_flat(inst, reference):
                warn(f"Channel {name!r} is flat, so no component can be matched to it.")
                scores = np.zeros(self.n_components_)
            else:
                scores = self.score_sources(inst, target=reference, **limits)
            sizes = abs(scores)
            is_bad = (
                sizes > threshold if measure == "correlation" else _stands_out(scores, threshold)
            )
            self.labels_[f"{prefix}/{number}/{name}"] = np.flatnonzero(is_bad).tolist()
            strengths = np.maximum(strengths, sizes * is_bad)
            all_scores.append(scores)
        found = np.argsort(-strengths, kind="stable")[: np.count_nonzero(strengths)].tolist()
        return found, all_scores[0] if len(all_scores) == 1 else all_scores

    def find_bads_ref(
        self,
        inst: Any,
        ch_name: Any = None,
        threshold: float | str = 3.0,
        start: int | float | None = None,
        stop: int | float | None = None,
        l_freq: float | None = None,
        h_freq: float | None = None,
        reject_by_annotation: bool = True,
        method: str = "together",
        measure: str = "zscore",
        verbose: Any = None,
    ) -> tuple[list[int], Any]:
        """Find components that the MEG reference channels see too.

        The arguments are those of :meth:`mne.preprocessing.ICA.find_bads_ref`. With
        ``method="together"``, each component is compared with the rest of the data's space.
        """
        check_choice("method", method, ("together", "separate"))
        arguments = start, stop, l_freq, h_freq, reject_by_annotation, method, measure, verbose
        found, scores = super().find_bads_ref(inst, ch_name, threshold, *arguments)
        if method == "together" and self.n_components_ < self.rank_:
            maps = embedding.read_patterns(self, self.rank_) / self.scales_[:, np.newaxis]
            references = mne.pick_types(self.info, meg=False, ref_meg=True)
            sensors = mne.pick_types(self.info, meg=True, ref_meg=False)
            ratios = np.linalg.norm(maps[references], axis=0) / np.linalg.norm(
                maps[sensors], axis=0
            )
            is_bad = _outliers(np.log(ratios), 3.0 if threshold == "auto" else float(threshold), 1)
            found = self.labels_["ref_meg"] = np.flatnonzero(is_bad[: len(scores)]).tolist()
        return found, scores


def _is_flat(inst: Any, name: str) -> bool:
    pick = np.array([inst.ch_names.index(name)])
    course = usable(settled(inst), pick, reject_by_annotation=is_raw(inst)).gather()
    return bool(np.ptp(course) <= 1e-12 * abs(course).max())


def _stands_out(correlations: Array, threshold: float) -> Array:
    """Tell which correlations pass a z-score threshold, however few there are.

    Among P values no z-score exceeds √(P - 1). So a correlation also passes if it would among
    the components of a full decomposition that shared all the rest of the reference's variance.
    """
    squares = correlations**2
    is_large = squares * (_NOMINAL_COMPONENTS - 1) > threshold**2 * (1 - squares)
    is_outlier = _outliers(correlations, threshold, 1) | _outliers(correlations, threshold, -1)
    return is_large | (is_outlier & (abs(correlations) > _LEAST_CORRELATION))


def _outliers(values: Array, threshold: float, side: int) -> Array:
    """Apply a z-score threshold on one side, and again without what it found."""
    found = np.zeros(len(values), bool)
    for _ in range(2):
        rest = values[~found]
        found |= side * (values - rest.mean()) > threshold * rest.std()
    return found
