"""The filter that takes from an ECG lead what no spatial filter can tell from the brain."""

from dataclasses import replace

import numpy as np
from scipy import linalg, signal

from ..artifacts.prepared import Prepared
from ..core.data.numerics import NEGLIGIBLE
from ..core.data.segments import Segments
from .filters import BandFilter

_LAGS = (-0.15, 0.65)  # seconds by which the artifact may follow the lead
_REACH = 1.3  # seconds, so that the kernel's taper spares those lags
_FREQS = np.arange(0, 48.1, 0.125)
_BAND = (0.4, 0.8, 44.0, 48.0)  # Hz, between which the filter rises and falls


def lead_filter(missed: BandFilter, name: str, prepared: Prepared) -> BandFilter:
    """Return the filter on a lead that best predicts the time courses of another filter.

    A faint heartbeat is far under the noise of any spatial filter. The lead has next to no noise,
    so this regression removes the heartbeat at next to no cost.
    """
    data, lead, sfreq = prepared.data, prepared.leads.ecg[name], prepared.sfreq
    segments = Segments(lambda start, stop: data.z[:, start:stop], data.spans, data.rank)
    courses = missed.through(prepared.mixing).courses(segments, sfreq, data.spans)
    lags, centre = np.arange(*np.multiply(_LAGS, sfreq).astype(int)), len(lead) - 1
    own = signal.correlate(lead, lead, method="fft")[centre : centre + len(lags)]
    own[0] *= 1 + NEGLIGIBLE
    shared = [signal.correlate(course, lead, method="fft")[centre + lags] for course in courses]
    taps = linalg.solve_toeplitz(own, np.transpose(shared)).T
    responses = taps @ np.exp(-2j * np.pi * np.outer(lags / sfreq, _FREQS))
    responses *= np.interp(_FREQS, _BAND, [0, 1, 1, 0]) * (sfreq / 2 > _FREQS)
    return replace(
        missed,
        weights=np.ones((1, len(taps), 1)),
        freqs=_FREQS,
        responses=responses[np.newaxis],
        reach=_REACH,
        lead=name,
    )
