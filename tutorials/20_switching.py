"""
Switching from ``mne.preprocessing.ICA``
========================================

These are the usual steps of repairing artifacts with ICA in MNE. Only the constructor differs.
The recording is simulated, with EOG and ECG leads.
"""

import mne
from mne.preprocessing import corrmap, create_eog_epochs

from mne_thinica import ThinICA
from mne_thinica.simulation import simulate_raw

mne.set_log_level("warning")
raw = simulate_raw(artifacts=["blink", "ecg"], leads=True).raw
filtered = raw.copy().filter(1, None)

# %%
# Fit
# ---
# ``ICA(6)`` would search the first 6 principal components. ``ThinICA(6)`` searches all 64
# dimensions for the 6 sources that stand out most, so a small artifact is not cut away. It needs
# no seed.

ica = ThinICA(n_components=6, max_iter="auto")
ica.fit(filtered)
print(ica.get_explained_variance_ratio(filtered, components=[0]))

# %%
# Look
# ----

ica.plot_sources(filtered, show_scrollbars=False)
ica.plot_components()
ica.plot_overlay(filtered, exclude=[0], picks="eeg", start=0.0, stop=10.0)

# %%
# Choose with the leads
# ---------------------
# MNE's thresholds work with any number of components.

eyes, eye_scores = ica.find_bads_eog(raw, "VEOG")
heart, heart_scores = ica.find_bads_ecg(raw, method="correlation", threshold="auto")
ica.exclude = eyes + heart
print(f"Eyes: {eyes}, heart: {heart}")
ica.plot_scores(eye_scores, exclude=eyes)
ica.plot_sources(create_eog_epochs(raw, "VEOG", baseline=(None, -0.3)).average())

# %%
# Apply
# -----

repaired = ica.apply(raw.copy())

# %%
# Find the same blink in another person
# -------------------------------------

other = simulate_raw(artifacts=["blink", "ecg"], rng=1).raw.filter(1, None)
icas = [ica, ThinICA(6).fit(other)]
corrmap(icas, template=(0, eyes[0]), threshold=0.9, label="blink", plot=False)
print([one.labels_["blink"] for one in icas])

# %%
# Or ask for the artifacts by name
# --------------------------------

print(ThinICA(targets=["eog", "ecg"]).fit(filtered).findings_)
