"""What a choice of components takes from some data, given their reference and their faults."""

from dataclasses import dataclass, replace
from functools import partial

import mne
import numpy as np
from mne.preprocessing import ICA
from mne.utils import logger

from ..adapters.private import loaded_data, pick_info
from ..adapters.recordings import Instance, marked_spans, match_channels, unbroken, whole
from ..adapters.sensors import check_compensation
from ..artifacts.registry import REMOVALS, component_labels
from ..core.data.checks import check_choice
from ..core.data.linalg import Array
from ..core.data.segments import Segments, runs_of
from ..core.data.threads import block_threads
from ..quality import faults
from ..quality.screening import finite, scan, wild_samples
from ..quality.verdicts import judge
from ..removal.filters import BandFilter, all_maps, owned_by, subtraction
from ..removal.patching import SensorModel, harmful, leaks, patched, with_tails
from ..removal.wavelet import artifact_parts
from . import embedding
from .rereferencing import for_reference


@dataclass(frozen=True)
class Plan:
    """What goes from which channels. Epochs lie end to end in its samples.

    Attributes
    ----------
    picks : array of int
        The channels.
    filters : tuple of BandFilter
        The maps that go, with the filters that give their time courses.
    inputs : tuple of Segments
        What each filter reads: the channels without their faults, or a lead.
    mean : array
        What is taken off the channels before they are filtered.
    sfreq : float
        The sampling rate.
    removal : "bands" | "subtract" | "wavelet" | None
        How the components go, if any do.
    dead : tuple of tuple
        The channel, start and stop of each span in which a sensor records nothing, and so no
        artifact either.
    parts : array, shape (n_maps, n_samples) | None
        The time courses, once they are held in memory.
    """

    picks: Array
    filters: tuple[BandFilter, ...]
    inputs: tuple[Segments, ...]
    mean: Array
    sfreq: float
    removal: str | None
    dead: tuple[tuple[int, ...], ...] = ()
    parts: Array | None = None

    @property
    def maps(self) -> Array:
        """The maps, in the order of the time courses."""
        return all_maps(self.filters, len(self.picks))

    @property
    def labels(self) -> list[str]:
        """The artifact of each map."""
        return [label for one in self.filters for label in one.labels]

    def courses(self, wanted: Array) -> Array:
        """Return the time courses in some spans, end to end."""
        if self.parts is not None:
            parts = [self.parts[:, start:stop] for start, stop in wanted.tolist()]
            return parts[0] if len(parts) == 1 else np.hstack(parts)
        courses = [np.empty((0, np.diff(wanted).sum()))]
        for one, segments in zip(self.filters, self.inputs, strict=True):
            courses.append(one.courses(segments, self.sfreq, wanted))
            if not one.lead:
                courses[-1] -= (one.steady_weights @ self.mean)[:, np.newaxis]
        return courses[1] if len(courses) == 2 else np.vstack(courses)

    def held(self, n_samples: int) -> "Plan":
        """Return the plan with its time courses in memory, after which the data may change."""
        return replace(self, parts=self.courses(np.array([[0, n_samples]])))


def labels_of(ica: ICA) -> dict[int, str]:
    """Return what each component is, be it a target or a blind one that a detector has judged."""
    judged = {row.component: row.label for row in getattr(ica, "findings_", ()) if row.label}
    return judged | component_labels(ica.labels_)


def chosen_filters(ica: ICA, indices: list[int], by_bands: bool) -> tuple[BandFilter, ...]:
    """Return the filters of some components: by bands for those that have any, or else whole."""
    bands = owned_by(getattr(ica, "removal_", ()), indices) if by_bands else ()
    rest = [index for index in indices if not any(index in one.owners for one in bands)]
    if not rest:
        return bands
    unmixing, labels = embedding.read_unmixing(ica, max(rest) + 1).pick(rest), labels_of(ica)
    names = [labels.get(i, "").split("/")[0] if i < ica.n_components_ else "rest" for i in rest]
    # The band filters neither see nor touch what is subtracted whole, so nothing goes twice.
    others = np.eye(len(unmixing.mean)) - unmixing.patterns @ unmixing.filters
    bands = tuple(replace(one.through(others), maps=others @ one.maps) for one in bands)
    return (*bands, subtraction(unmixing.patterns, unmixing.filters, np.array(rest), names))


def removal_done(ica: ICA, removal: str, indices: list[int] | None = None) -> str | None:
    """Say how some components, by default those in ``exclude``, go under this ``removal``."""
    indices = list(ica.exclude) if indices is None else indices
    if removal == "auto":
        removal = "bands" if owned_by(getattr(ica, "removal_", ()), indices) else "subtract"
    return removal if indices else None


@block_threads()
def plan(
    ica: ICA,
    inst: Instance | mne.Evoked,
    indices: list[int],
    removal: str,
    events: Array | None = None,
) -> Plan:
    """Check the data against the fit, find their faults, and return what is to go."""
    check_choice("removal", removal, REMOVALS)
    if removal == "wavelet" and isinstance(inst, mne.Evoked):
        raise ValueError(
            'removal="wavelet" cannot be used on an Evoked, in which the artifact no longer '
            'stands out. Clean the Epochs before averaging, or use removal="auto".'
        )
    picks, sfreq = match_channels(inst, ica.ch_names), inst.info["sfreq"]
    check_compensation(ica.info, inst.info, picks)
    filters = tuple(
        one for one in chosen_filters(ica, indices, removal != "subtract") if _has_lead(one, inst)
    )
    if not filters:
        return Plan(picks, (), (), np.zeros(len(picks)), sfreq, None)
    types = np.array(ica.info.get_channel_types())
    model = SensorModel(partial(embedding.read_mixing, ica), all_maps(filters, len(picks)), types)
    adapted = for_reference(filters, model, ica.info, ica.reference_, inst, picks)
    filters, segments, dead = _without_faults(adapted, model, inst, picks, adapted is not filters)
    inputs = tuple(
        replace(finite(whole(inst, match_channels(inst, [one.lead]))), spans=segments.spans)
        if one.lead
        else segments
        for one in filters
    )
    found = Plan(
        picks, filters, inputs, ica.mean_, sfreq, removal_done(ica, removal, indices), dead
    )
    n_samples = whole(inst, picks).n_samples
    if removal == "wavelet":
        sizes = np.linalg.norm(found.maps / ica.scales_[:, np.newaxis], axis=0)
        courses = found.courses(np.array([[0, n_samples]]))
        found = replace(
            found, parts=artifact_parts(inst, segments, courses, found.labels, sizes, events)
        )
    if getattr(inst, "baseline", None) is not None:
        return _keeping_baseline(found.held(n_samples), inst)
    return found


def _has_lead(one: BandFilter, inst: Instance | mne.Evoked) -> bool:
    """Tell whether the data have all that a filter reads."""
    if one.lead is None or (one.lead in inst.ch_names and one.lead not in inst.info["bads"]):
        return True
    logger.info(f"Without the lead {one.lead}, only the spatial filters remove the heartbeat")
    return False


def _without_faults(
    filters: tuple[BandFilter, ...],
    model: SensorModel,
    inst: Instance | mne.Evoked,
    picks: Array,
    is_rereferenced: bool,
) -> tuple[tuple[BandFilter, ...], Segments, tuple[tuple[int, ...], ...]]:
    """Return filters without the channels that are always faulty, and data without other faults.

    The last are the spans in which a channel is dead.
    """
    segments, names = unbroken(inst, picks), [inst.ch_names[pick] for pick in picks]
    weights = [one.weights for one in filters if not one.lead]
    is_used = model.weighted(np.vstack([one.reshape(-1, len(picks)) for one in weights]))
    is_always, dead = np.isin(names, inst.info["bads"]), []
    if isinstance(inst, mne.Evoked) or np.iscomplexobj(loaded_data(inst)):
        segments = finite(_split_at_gaps(segments, segments.spans, ~is_always & is_used, 0))
    else:
        groups = faults.sensor_groups(model.types.tolist())
        plain_faults = partial(
            scan,
            info=inst.info,
            groups=groups,
            marked=marked_spans(inst, names),
            is_rereferenced=is_rereferenced,
        )
        windows = plain_faults(segments)
        if (is_gap := (windows.faults == faults.NOT_FINITE).mean(axis=1) > 0.5).any():
            segments = _split_at_gaps(
                segments, windows.runs(is_gap), np.ones(len(picks), bool), 0.5
            )
            windows = plain_faults(segments) if segments.n_samples else windows
        if any(one.reach for one in filters):  # a band would ring around a wild sample
            segments = segments.without(wild_samples(segments, windows))
        spatial = [one for one in filters if not one.lead]
        is_faulty = is_used & harmful(
            windows,
            groups,
            lambda: judge(segments, windows, pick_info(inst.info, picks), groups),
            lambda: np.max([leaks(one.maps, one.weights, groups) for one in spatial], axis=0),
        )
        is_always = np.asarray(is_faulty.all(axis=0))
        if (windows.faults == faults.NOT_FINITE).any():
            segments = finite(segments)
        if (is_faulty := is_faulty & ~is_always).any():
            homes = np.searchsorted(segments.spans[:, 1], windows.spans[:, 0], "right")
            is_faulty = with_tails(windows, homes, is_faulty, model, is_used & ~is_always)
            segments = patched(segments, windows, homes, is_faulty, model, is_used & ~is_always)
        is_flat = windows.faults == faults.FLAT
        for channel in np.flatnonzero(is_flat.any(axis=0)).tolist():
            dead += [(channel, *span) for span in windows.runs(is_flat[:, channel]).tolist()]
    if (is_always := is_always & is_used).any():
        matrix = model.without(is_always, is_used & ~is_always)
        filters = tuple(one.through(matrix) for one in filters)
    return filters, segments, tuple(dead)


def _split_at_gaps(segments: Segments, suspect: Array, is_needed: Array, share: float) -> Segments:
    """Leave out the samples at which over a ``share`` of some channels are not finite."""
    gaps = [np.empty((0, 2), int)]
    for start, stop in replace(segments, spans=suspect).chunks(segments.block_size).tolist():
        is_lost = (~np.isfinite(segments.read(start, stop)[is_needed])).sum(axis=0)
        gaps.append(start + runs_of(is_lost > share * is_needed.sum()))
    return segments.without(np.vstack(gaps))


def _keeping_baseline(found: Plan, inst: mne.BaseEpochs | mne.Evoked) -> Plan:
    """Shift each epoch's time courses so that they move its baseline no more than a constant would.

    Data whose baseline is zero then keep it, whatever the bands do near it.
    """
    low, high = inst.baseline
    inside = np.flatnonzero((inst.times >= low) & (inst.times <= high))
    if not len(inside) or found.parts is None:
        return found
    source = finite(whole(inst, found.picks))
    parts = found.parts.reshape(len(found.parts), len(source.spans), -1)
    spans = source.spans[:, :1] + np.array([inside[0], inside[-1] + 1])
    levels = np.array([piece.mean(axis=1) for piece in source.read_each(spans)]) - found.mean
    steady = [
        np.zeros(one.maps.T.shape) if one.lead else one.steady_weights for one in found.filters
    ]
    shifts = np.vstack(steady) @ levels.T - parts[..., inside].mean(axis=2)
    return replace(found, parts=(parts + shifts[..., np.newaxis]).reshape(found.parts.shape))
