"""
Components that repeat, in real EEG
===================================

A component is worth interpreting only if it comes back when the recording is repeated. Here one
person did the same task twice, for two minutes each. We decompose each run with
:class:`SubbandICA` and with extended Infomax, and count what comes back. The data are from
PhysioNet's motor imagery set, with 64 channels.
"""

# %%
# Two runs, two methods
# ---------------------
# Infomax needs high-passed data. ``SubbandICA`` gets the runs as they were recorded. Picard with
# these settings maximises the same likelihood as extended Infomax, but sooner.

import matplotlib.pyplot as plt
import mne
import numpy as np

from mne_thinica import SubbandICA
from mne_thinica.metrics import (
    dipole_residual_variance,
    mutual_information_reduction,
    repeatability,
)

mne.set_log_level("error")
paths = mne.datasets.eegbci.load_data(1, [3, 4], update_path=False)
runs = [mne.io.read_raw(path, preload=True).crop(0, 120) for path in paths]
filtered = [raw.copy().filter(1, None) for raw in runs]

settings = {"method": "picard", "fit_params": {"ortho": False, "extended": True, "tol": 1e-3}}
fits = {
    "SubbandICA": [SubbandICA().fit(raw) for raw in runs],
    "Infomax": [mne.preprocessing.ICA(**settings, random_state=0).fit(raw) for raw in filtered],
}
patterns = {
    "SubbandICA": [ica.patterns_ for ica in fits["SubbandICA"]],
    "Infomax": [ica.get_components() for ica in fits["Infomax"]],
}
info = fits["SubbandICA"][0].info  # it has positions for the channels' names

# %%
# What it learnt on
# -----------------
# The weights fall slowly with frequency, and sink to almost nothing where the spectrum reaches the
# noise. Bands of drift or mains are left out.

fits["SubbandICA"][0].plot_bands()

# %%
# The maps of both runs
# ---------------------
# These are each method's eight largest components in the first run. Under each is its partner in
# the second, with the lower of the correlations of their maps and of their time courses.

figure = plt.figure(figsize=(10, 6), layout="constrained")
for part, (name, (first, second)) in zip(figure.subfigures(2), fits.items(), strict=True):
    partners, correlations = repeatability(first, second, filtered[0])
    part.suptitle(f"{name}: {(correlations > 0.9).sum()} of 64 components repeat")
    axes = part.subplots(2, 8)
    maps = patterns[name][0][:, :8], patterns[name][1][:, partners[:8]]
    for column, one, other, r in zip(axes.T, maps[0].T, maps[1].T, correlations, strict=False):
        for panel, values in zip(column, [one, other * np.sign(one @ other)], strict=True):
            limits = np.array([-1, 1]) * abs(values).max()
            mne.viz.plot_topomap(values, info, axes=panel, cmap="RdBu_r", vlim=limits, show=False)
        column[1].set_xlabel(f"r = {r:.2f}", fontweight="bold" if r > 0.9 else "normal")
    axes[0, 0].set_ylabel("Run 1")
    axes[1, 0].set_ylabel("Run 2")
plt.show()

# %%
# Repeating is not enough
# -----------------------
# A fit that ignored the data would repeat perfectly. So we also count the maps that one dipole
# explains, and ask how independent the sources are in the run that was not fitted. The figures are
# the mutual information that is removed beyond Infomax, in nats a sample.

for name, (maps, _) in patterns.items():
    print(f"{name}: {(dipole_residual_variance(maps, info) < 0.1).sum()} dipolar components")

for band in (1, 4), (4, 8), (8, 13), (13, 25), (25, 40), (1, None):
    held_out = runs[1].copy().filter(*band).get_data()
    ours, theirs = (
        mutual_information_reduction(np.linalg.inv(maps), held_out) for maps, _ in patterns.values()
    )
    print(f"{band[0]} to {band[1] or 80} Hz: {ours - theirs:+.1f}")

# %%
# When to choose it, and where it loses
# -------------------------------------
# Choose ``SubbandICA`` when you will interpret components: rhythms, their maps and their dipoles.
#
# Its advantage lies within the bands. Over all frequencies at once, where the large slow artifacts
# rule, there is little or none, and in some people Infomax is ahead. Its sources may correlate
# more. Its weakest components stay near single electrodes, so they can look dipolar and repeat
# without being sources. And to remove artifacts, :func:`mne_thinica.clean` needs no full
# decomposition. :doc:`The benchmarks </benchmarks/subband>` have the figures for other people.
