"""Verifying a fitted ICA on any recording, with any choice of components."""

import zlib
from dataclasses import replace
from typing import Any

import numpy as np

from ..adapters.recordings import Instance, check_instance, match_channels, settled, whole
from ..artifacts.registry import ARTIFACTS
from ..artifacts.targets import AUTO, extract_targets, name_targets
from ..core.data.threads import block_threads
from ..ica import applying
from ..ica.base import BaseICA
from ..ica.checking import verify
from ..ica.fitting import load, search
from ..ica.thin import ThinICA
from ..ica.training import Training
from ..quality.record import Quality
from .preparation import high_passed_copy


@block_threads()
def assess(ica: BaseICA, inst: Instance) -> Quality:
    """Screen a recording, find its artifacts anew, and measure the removal of ``ica.exclude``."""
    check_instance(inst)
    training = high_passed_copy([inst], ica.ch_names, getattr(ica, "retyped_", {}), {})[0]
    return replace(assess_training(ica, training), **scope(ica, [inst]))


def current_quality(ica: BaseICA, inst: Instance) -> Quality:
    """Return ``ica.quality_`` if it is of this recording and this ``exclude``, or else assess."""
    quality = getattr(ica, "quality_", Quality())
    is_current = scope(ica, [inst]) == {"exclude": quality.exclude, "checksum": quality.checksum}
    return quality if is_current else assess(ica, inst)


def scope(ica: BaseICA, runs: list[Instance]) -> dict[str, Any]:
    """Say what a verification is of. A few samples from its middle tell a recording."""
    checksum = None
    if len(runs) == 1:
        data = whole(settled(runs[0]), match_channels(runs[0], ica.ch_names))
        middle = data.n_samples // 2
        checksum = zlib.crc32(data.read(middle, min(middle + 64, data.n_samples)).tobytes(), middle)
    return {"exclude": tuple(sorted({*map(int, ica.exclude)})), "checksum": checksum}


def assess_training(ica: BaseICA, training: Training) -> Quality:
    """Do as :func:`assess`, on a fitting copy that is at hand."""
    asked = [
        label
        for label in ARTIFACTS
        if label in ica.labels_ or ARTIFACTS[label].group in ica.labels_
    ]
    asked = (
        [label for label in asked if ARTIFACTS[label].window]
        if ica.targets is not None
        else list(AUTO)
    )
    work = load(ThinICA(targets="auto")._settings(), training.recording)
    job = search(work, training)
    if not (job.scene.context.is_intracranial and not ica.exclude):
        extract_targets(name_targets(asked), job)
    inst = training.screenings[0].recording.inst
    removed = applying.on_data(ica, inst, ica.exclude, ica.reference_, training.is_unused)
    scales = work.scales
    return verify(job, training, removed.patterns / scales[:, np.newaxis], removed.filters * scales)
