"""The other tools, set up as their own documentation suggests."""

import mne
import numpy as np
from mne.preprocessing import ICA

from .recordings import filtered

METHODS = {
    "FastICA": {"method": "fastica"},
    "Picard": {"method": "picard"},
    "Infomax": {"method": "infomax"},
    # The same likelihood as extended Infomax, and converged much sooner.
    "extended Infomax": {"method": "picard", "fit_params": {"ortho": False, "extended": True}},
}


def fit_mne(name, raw, n_components=None, tol=None):
    """Fit one of MNE's methods, at its defaults unless ``tol`` is given."""
    settings = METHODS[name]
    tolerance = {} if tol is None else {"w_change" if name == "Infomax" else "tol": tol}
    fit_params = settings.get("fit_params", {}) | tolerance
    ica = ICA(n_components, method=settings["method"], fit_params=fit_params, random_state=0)
    return ica.fit(raw)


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


def infomax_blink(raw):
    """Return the extended Infomax source of high-passed EEG that is most like Fpz at 1 to 8 Hz."""
    sources = fit_mne("extended Infomax", raw).get_sources(raw).get_data()
    both = np.vstack([raw.get_data("Fpz."), sources])
    likeness = np.corrcoef(mne.filter.filter_data(both, raw.info["sfreq"], 1, 8))[0, 1:]
    return sources[abs(likeness).argmax()]


def clean_knowing(name, raw, course):
    """Clean with a peer that is told to remove the component most like ``course``."""
    high = filtered(raw) if raw.info["highpass"] < 1 else raw
    ica = fit_mne(name, high)
    index = abs(ica.get_sources(high).get_data() @ (course - course.mean())).argmax()
    return ica.apply(raw.copy(), exclude=[index])


def regress_eog(raw, eog):
    """Clean by regression on an EOG channel."""
    data = raw.get_data()
    return data - np.outer(data @ eog / (eog @ eog), eog)


def project_blink(raw, course):
    """Clean by SSP: project out the first principal direction of the blink-locked average."""
    data = raw.get_data()
    direction = data[:, course > 0.5 * np.quantile(course, 0.995)].mean(axis=1)
    direction /= np.linalg.norm(direction)
    return data - np.outer(direction, direction @ data)
