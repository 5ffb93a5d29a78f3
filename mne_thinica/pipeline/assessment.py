"""Verifying what goes from a recording, with any ICA and any choice of components."""

import zlib
from dataclasses import replace

import numpy as np

from ..adapters.highpass import high_pass
from ..adapters.recordings import Instance, check_instance, match_channels, settled, whole
from ..artifacts.preparation import Subspace
from ..artifacts.prepared import Prepared
from ..artifacts.registry import ARTIFACTS
from ..artifacts.targets import AUTO, find_targets, name_targets
from ..core.data.threads import block_threads
from ..ica import applying, planning
from ..ica.base import BaseICA
from ..ica.planning import Plan
from ..quality.record import Quality
from ..removal.inspection import Inspection, inspect
from ..removal.measure import Footprint
from ..removal.verification import verify
from .preparation import prepare_runs


@block_threads()
def inspect_recording(ica: BaseICA, inst: Instance) -> Inspection:
    """Screen a recording that the ICA need not have been fitted on, and find its artifacts."""
    check_instance(inst)
    retyped = getattr(ica, "retyped_", {})
    return inspect_prepared(ica, prepare_runs([inst], ica.ch_names, retyped, {}, Subspace())[0])


def inspect_prepared(ica: BaseICA, prepared: Prepared) -> Inspection:
    """Find the artifacts with events that the ICA's targets name, or else the default ones."""
    asked = [
        label
        for label, one in ARTIFACTS.items()
        if one.window and (label in ica.labels_ or one.group in ica.labels_)
    ]
    if ica.targets is None:
        asked = [] if prepared.is_intracranial and not ica.exclude else list(AUTO)
    return inspect(*find_targets(prepared, name_targets(asked)))


def assess(ica: BaseICA, inst: Instance, plan: Plan, inspection: Inspection) -> Quality:
    """Verify the very time courses that a plan takes from a recording that is still uncleaned."""
    courses = plan.courses(inspection.origins[0].segments.spans)
    courses = high_pass(courses, inspection.lengths, plan.sfreq) if len(courses) else courses
    maps = plan.maps / inspection.scales[:, np.newaxis]
    footprint = Footprint.of(inspection, maps, plan.labels, np.zeros(len(courses), int), courses)
    quality = verify(inspection, footprint, getattr(ica, "withheld_", {}))
    return replace(
        quality, removal=plan.removal, exclude=_exclude(ica), checksum=checksum(ica, inst)
    )


@block_threads()
def current_quality(ica: BaseICA, inst: Instance, removal: str) -> Quality:
    """Return ``ica.quality_`` if it is of this recording and this removal, or else assess anew."""
    quality, inst = getattr(ica, "quality_", Quality()), settled(inst)
    is_current = (quality.exclude, quality.checksum) == (_exclude(ica), checksum(ica, inst))
    if is_current and quality.changed and quality.removal == planning.removal_done(ica, removal):
        return quality
    plan = planning.plan(ica, inst, applying.choose(ica, None, None, None), removal)
    again = assess(ica, inst, plan, inspect_recording(ica, inst))
    return replace(again, repairs=quality.repairs) if is_current else again


def _exclude(ica: BaseICA) -> tuple[int, ...]:
    return tuple(sorted({*map(int, ica.exclude)}))


def checksum(ica: BaseICA, inst: Instance) -> int:
    """Tell a recording from others by a few samples from its middle."""
    data = whole(inst, match_channels(inst, ica.ch_names))
    middle = data.n_samples // 2
    return zlib.crc32(data.read(middle, min(middle + 64, data.n_samples)).tobytes(), middle)
