"""
Sub-band ICA of unfiltered EEG
==============================

Here :class:`SubbandICA` gets two minutes of PhysioNet's motor imagery data, with 64 channels, just
as they were recorded. We look at the bands that it learns on, and at which components to trust.
"""

# %%
# What it learns on
# -----------------
# The weights fall slowly with frequency. Bands of drift or mains are left out.

import matplotlib.pyplot as plt
import mne

from mne_thinica import SubbandICA

mne.set_log_level("error")
(path,) = mne.datasets.eegbci.load_data(1, [3], update_path=False)
raw = mne.io.read_raw(path, preload=True).crop(0, 120)
ica = SubbandICA().fit(raw)
ica.plot_bands()

# %%
# Which components to trust
# -------------------------
# These twelve components have the highest scores. The number under each map is its stability:
# how well its time course comes back in fits on random halves of the data. Interpret a component
# only if that is high. :doc:`The benchmarks </benchmarks/subband>` say how well known sources are
# found.

stability = ica.estimate_stability(raw, n_resamples=5)
figure, axes = plt.subplots(2, 6, figsize=(9, 3.8), layout="constrained")
for panel, index in zip(axes.flat, ica.scores_.argsort()[::-1], strict=False):
    pattern, value = ica.patterns_[:, index], stability[index]
    mne.viz.plot_topomap(pattern, ica.info, axes=panel, show=False)
    panel.set_xlabel(f"{value:.2f}", fontweight="bold" if value > 0.9 else "normal")
plt.show()
