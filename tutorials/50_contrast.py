"""
Choosing a contrast and P
=========================

The contrast says what makes a source stand out, and P how many to take.
"""

import mne
import numpy as np

from mne_thinica import Cumulants, ThinICA
from mne_thinica.metrics import match_sources
from mne_thinica.simulation import simulate_raw

mne.set_log_level("warning")
simulation = simulate_raw(artifacts=["blink", "ecg", "muscle", "line"])
raw = simulation.raw.filter(1, None)

# %%
# How many components?
# --------------------
# Extract more than you expect to need, and look where the scores level off.

ica = ThinICA(20).fit(raw)
ica.find_artifacts(raw)
ica.plot_contrast()

# %%
# The reliability of each component tells the same story: those beyond the knee do not come back
# when the fit is repeated on half of the data.

order = np.argsort(-ica.scores_)
print(ica.estimate_stability(raw, n_resamples=5)[order].round(2))

# %%
# ``plot_convergence`` shows the last stage of the fit, which starts close to the answer.

ica.plot_convergence()

# %%
# Which contrast?
# ---------------
# ``"auto"`` suits artifacts. ``"kurtosis"`` and ``"jade"`` look for peaks, and follow single large
# events. ``"sobi"`` looks for rhythms and slow sources, even Gaussian ones. You can also write
# your own: here, skewness, and the correlation over one period of the line noise. On MNE objects,
# a float lag is in seconds.

contrasts = {name: name for name in ("auto", "kurtosis", "sobi")}
contrasts["own"] = Cumulants(3) + 4 * Cumulants(2, [0.02])
names = ["blink", "ecg", "muscle"]
truth = mne.filter.filter_data(np.vstack([simulation.sources[n] for n in names]), 250, 1, None)
for name, contrast in contrasts.items():
    sources = ThinICA(6, contrast=contrast).fit(raw).get_sources(raw).get_data()
    found = match_sources(sources, truth)[1]
    print(f"{name:>9}:", *(f"{n} r = {r:.2f}  " for n, r in zip(names, found, strict=True)))

# %%
# All components
# --------------
# With no number, ``ThinICA`` gives a full decomposition, which ICLabel and dipole fits expect. Its
# last stage fits a density to each source, so it also uses the skew of a blink or a heartbeat.

full = ThinICA().fit(raw)
found = match_sources(full.get_sources(raw).get_data(), truth)[1]
print(full.n_components_, "components:", dict(zip(names, found.round(2).tolist(), strict=True)))
