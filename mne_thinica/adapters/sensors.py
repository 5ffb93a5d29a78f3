"""What ``info`` says about whitening: units, projectors, rank and the EEG reference."""

from typing import Any

import mne
import numpy as np
from mne.utils import logger

from ..core.data.checks import check_choice, check_integer, is_integer
from ..core.data.linalg import Array, adjoint, eigen_rows
from ..core.data.segments import Survey
from ..core.data.whitening import Whitening, find_whitening
from .private import SENSOR_TYPES, active_projector

# Files hold as few as 16 bits, so lost rank can hide under this share of the largest eigenvalue.
_ROUNDING = 1e-5
# The size of real signals, in SI units, for a type whose only channels may be flat.
_TYPICAL = {"eeg": 1e-5, "eog": 1e-5, "mag": 1e-13, "grad": 1e-12, "ref_meg": 1e-13}


def check_types(info: mne.Info, allow_ref_meg: bool) -> None:
    """Refuse the channel types that MNE's ICA refuses."""
    allowed = (*SENSOR_TYPES, "eog", *["ref_meg"] * allow_ref_meg)
    if refused := sorted(set(info.get_channel_types()) - set(allowed)):
        raise ValueError(
            f"Invalid channel type passed for ICA: {refused}. Only the following types are "
            f"supported: {allowed}."
        )


def check_rank(rank: Any) -> None:
    """Refuse a ``rank`` that is neither one of MNE's values nor an integer."""
    if isinstance(rank, dict):
        for ch_type, value in rank.items():
            check_integer(f"rank[{ch_type!r}]", value)
    elif is_integer(rank):
        check_integer("rank", rank)
    elif rank is not None:
        check_choice("rank, unless it is None, an integer or a dict,", rank, ("info", "full"))


def whiten_sensors(
    info: mne.Info, moments: Survey, rank: Any, share: float | None, noise_cov: Any, noise: Any
) -> tuple[Whitening, Array]:
    """Return the whitening, and the scale of each channel's type.

    ``share`` is a float ``n_components``. ``noise_cov`` is MNE's, which only sets the units in
    which principal components are ranked; ``noise`` is the paper's Rn.
    """
    types = np.array(info.get_channel_types())
    spread = np.sqrt(abs(moments.covariance.diagonal()))
    scales, is_live = np.ones(len(types)), np.ones(len(types), bool)
    for ch_type in np.unique(types):
        rows = types == ch_type
        floor = 1e-9 * max(np.median(spread[rows]), _TYPICAL.get(ch_type, 0))
        is_live[rows] = spread[rows] > floor
        if is_live[rows].any():
            scales[rows] = np.sqrt(np.mean(spread[rows] ** 2))
    projector = active_projector(info)
    keep = np.diag(is_live * 1.0) if projector is None else projector * np.outer(is_live, is_live)
    covariance = keep @ moments.covariance @ keep.T
    for rows, size in _ranks_by_type(info, types, rank):
        scaled = covariance[np.ix_(rows, rows)] / np.outer(scales[rows], scales[rows])
        axes = eigen_rows(scaled)[1][:size]
        reduction = np.eye(len(types))
        reduction[np.ix_(rows, rows)] = adjoint(axes * scales[rows]) @ (axes / scales[rows])
        reduction *= np.outer(is_live, is_live)
        keep, covariance = reduction @ keep, reduction @ covariance @ reduction.T
    if noise_cov is None:
        scaling = np.diag(1 / scales)
    else:
        scaling = mne.cov.compute_whitener(noise_cov, info, picks=info.ch_names, verbose="error")[0]
    white = find_whitening(
        moments.mean,
        covariance,
        share or (rank if is_integer(rank) else None),
        noise,
        scaling=scaling,
        rounding=0 if rank in ("info", "full") else _ROUNDING,
    )
    logger.info(f"Searching rank {white.rank} of {len(types)} channels")
    return Whitening(white.mean, white.matrix @ keep, white.inverse, white.noise), scales


def _ranks_by_type(info: mne.Info, types: Array, rank: Any) -> list[tuple[Array, int]]:
    """Return the channels and the rank of each type whose rank is known to be lower."""
    ranks = dict(rank) if isinstance(rank, dict) else {}
    if rank in (None, "info") and info["proc_history"] and {"mag", "grad"} & set(types):
        noise = mne.make_ad_hoc_cov(info, verbose="error")
        ranks = mne.compute_rank(noise, "info", info=info, proj=False, verbose="error")
    groups = []
    for ch_type, size in ranks.items():
        rows = np.flatnonzero(np.isin(types, ["mag", "grad"] if ch_type == "meg" else ch_type))
        if size < len(rows):
            groups.append((rows, size))
    return groups


def check_compensation(fitted: mne.Info, info: mne.Info, picks: Array) -> None:
    """Refuse data whose CTF compensation is not that of the fit."""
    wanted = _compensation_grade(fitted, np.arange(len(picks)))
    if (grade := _compensation_grade(info, picks)) != wanted:
        raise RuntimeError(
            f"Compensation grade of ICA ({wanted}) and the data ({grade}) do not match. "
            f"Call apply_gradient_compensation({wanted}) first."
        )


def _compensation_grade(info: mne.Info, picks: Array) -> int:
    """Return the CTF compensation grade of the picked MEG sensors."""
    meg = mne.io.constants.FIFF.FIFFV_MEG_CH
    channels = [info["chs"][pick] for pick in picks]
    return max((int(ch["coil_type"]) >> 16 for ch in channels if ch["kind"] == meg), default=0)
