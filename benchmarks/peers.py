"""The other tools, set up as their own documentation suggests."""

from collections import namedtuple
from functools import partial

import numpy as np
from mne.preprocessing import ICA

from mne_thinica.adapters.positions import place_electrodes
from truth.recordings import filtered

from .harness import timed

METHODS = {
    "FastICA": {"method": "fastica"},
    "Picard": {"method": "picard"},
    "Infomax": {"method": "infomax"},
    # The same likelihood as extended Infomax, and converged much sooner.
    "extended Infomax": {"method": "picard", "fit_params": {"ortho": False, "extended": True}},
}
TOLERANCES = (0.3, 0.1, 0.03, 0.01, 3e-3, 1e-3, 3e-4, 1e-4, 1e-5)
Match = namedtuple("Match", "tol seconds ica")


def fit_mne(name, raw, n_components=None, tol=None):
    """Fit one of MNE's methods, at its defaults unless ``tol`` is given."""
    settings = METHODS[name]
    tolerance = {} if tol is None else {"w_change" if name == "Infomax" else "tol": tol}
    fit_params = settings.get("fit_params", {}) | tolerance
    ica = ICA(n_components, method=settings["method"], fit_params=fit_params, random_state=0)
    return ica.fit(raw)


def fit_amica(raw):
    """Fit AMICA through MNE, for twice its default number of iterations."""
    return ICA(method="jamica", max_iter=1000, random_state=0).fit(raw)


def loosest(name, raw, n_components, quality, wanted, limit=np.inf):
    """Return the loosest fit that reaches a quality within ``limit`` seconds, or None."""
    for tol in TOLERANCES:
        seconds, ica = timed(partial(fit_mne, name, raw, n_components, tol), 0.5)
        if seconds > limit:
            break
        if quality(ica) >= wanted:
            return Match(tol, seconds, ica)
    return None


def filters_of(ica):
    """Return the filters of a plain MNE ICA in sensor units."""
    return ica.unmixing_matrix_ @ ica.pca_components_[: ica.n_components_] / ica.pre_whitener_.T


def fit_dss(data, n_components):
    """Fit mne-denoise's FastICA-like extraction, with its Newton step.

    It gets the array, because of a Raw it would take only one channel type.
    """
    from mne_denoise.dss import IterativeDSS, TanhMaskDenoiser, beta_tanh

    dss = IterativeDSS(TanhMaskDenoiser(), n_components, beta=beta_tanh, random_state=0)
    return dss.fit(data)


def clean_knowing(name, raw, course):
    """Clean with a peer that is told to remove the component most like ``course``."""
    high = filtered(raw) if raw.info["highpass"] < 1 else raw
    ica = fit_mne(name, high)
    index = abs(ica.get_sources(high).get_data() @ (course - course.mean())).argmax()
    return ica.apply(raw.copy(), exclude=[index])


def infomax_of(raw):
    """Return the filters of extended Infomax, fitted on a high-passed copy."""
    return filters_of(fit_mne("extended Infomax", filtered(raw), tol=1e-3))


def best_of(filters, raw, truth):
    """Return the data without the one to three components whose removal is nearest the truth."""
    data, wanted = (x.get_data() - x.get_data().mean(axis=1, keepdims=True) for x in (raw, truth))
    patterns, sources = np.linalg.pinv(filters), filters @ data
    sizes = (patterns**2).sum(axis=0) * np.vecdot(sources, sources)
    for step in range(3):
        gains = 2 * np.vecdot(patterns.T @ (data - wanted), sources) - sizes
        if step == 0 or gains.max() > 0:
            data = data - np.outer(patterns[:, gains.argmax()], sources[gains.argmax()])
    return data


def iclabel_removal(raw):
    """Return the matrix that gives what mne-icalabel's tutorial removes, with Picard for Infomax.

    The fit is on the average reference at 1 Hz and above. Whatever ICLabel calls an eye goes.
    """
    from mne_icalabel import label_components

    placed = filtered(raw).set_eeg_reference()
    place_electrodes(placed.info)
    ica = fit_mne("extended Infomax", placed, len(raw.ch_names) - 1, tol=1e-3)
    eyes = np.flatnonzero(np.equal(label_components(placed, ica, "iclabel")["labels"], "eye blink"))
    sources = ica.get_sources(placed).get_data()[eyes]
    patterns = np.linalg.lstsq(sources.T, filtered(raw).get_data().T)[0].T
    filters = filters_of(ica)[eyes]
    return patterns @ (filters - filters.mean(axis=1, keepdims=True))


def clean_by_iclabel(raw):
    """Return a copy of the data as they are, after :func:`iclabel_removal`."""
    cleaned, data = raw.copy(), raw.get_data()
    cleaned[:] = data - iclabel_removal(raw) @ data
    return cleaned
