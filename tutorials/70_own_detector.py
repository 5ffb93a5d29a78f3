"""
Your own detector
=================

``find_artifacts`` takes any function of the ICA and the data. Here one finds a loose electrode,
which the built-in detectors do not know.
"""

import mne
import numpy as np

from mne_thinica import ThinICA
from mne_thinica.simulation import simulate_raw

mne.set_log_level("warning")
raw = simulate_raw(n_channels=32, artifacts=["blink"]).raw
pops = np.convolve(np.random.default_rng(0).random(raw.n_times) < 6e-4, 0.98 ** np.arange(200))
raw.apply_function(lambda course: course + 120e-6 * pops[: raw.n_times], picks="C3")
raw.filter(1, None)
ica = ThinICA(4).fit(raw)

# %%
# A detector returns a score from 0 to 1 for each component, where 0.5 is the threshold. It may
# also return booleans or indices, or a dict of any of those by label. The function's name is the
# label otherwise.


def electrode(ica, inst):
    """Score each map by the share of its power that lies on a single channel."""
    power = ica.patterns_**2
    return power.max(axis=0) / power.sum(axis=0)


print(ica.find_artifacts(raw, detectors=["eog", electrode]))
print("Excluded:", ica.exclude)

# %%

ica.plot_components()
ica.plot_overlay(raw, picks=["C3", "Cz", "Fz"], start=0.0, stop=30.0)
