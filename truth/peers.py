"""What other libraries give, as a second opinion."""

import mne
import numpy as np
from mne.preprocessing import ICA


def joint_diagonaliser(X, lags):
    """Whiten, form the lagged covariances, and let pyRiemann diagonalise them."""
    from pyriemann.geometry.ajd import rjd

    X = X - X.mean(axis=1, keepdims=True)
    values, vectors = np.linalg.eigh(X @ X.T / X.shape[1])
    whitener = (vectors / np.sqrt(values)).T
    z = whitener @ X
    slices = np.array([z[:, lag:] @ z[:, :-lag].T / (z.shape[1] - lag) for lag in lags])
    # Its default of 1e-8 is far under the sampling noise, and would only make it look slow.
    return rjd((slices + slices.transpose(0, 2, 1)) / 2, eps=1e-4)[0].T @ whitener


def cubic_fastica(X):
    from sklearn.decomposition import FastICA

    return FastICA(fun="cube", whiten_solver="eigh", random_state=0).fit(X.T).components_


def infomax_blink(raw):
    """Return the extended Infomax source of high-passed EEG that is most like Fpz at 1 to 8 Hz."""
    ica = ICA(method="picard", fit_params={"ortho": False, "extended": True}, random_state=0)
    sources = ica.fit(raw).get_sources(raw).get_data()
    both = np.vstack([raw.get_data("Fpz."), sources])
    likeness = np.corrcoef(mne.filter.filter_data(both, raw.info["sfreq"], 1, 8))[0, 1:]
    return sources[abs(likeness).argmax()]
