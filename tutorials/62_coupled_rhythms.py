"""
Coupled rhythms in simulated EEG
================================

A travelling alpha wave drives several patches of cortex, each at its own phase. Plain ICA gathers
the rhythm into components of its own, whose maps belong to no patch. :class:`SubbandICA` learns on
the rest of the spectrum, where the patches are independent, and so recovers each patch with its
share of the rhythm.
"""

# %%
# Twelve patches, six of them coupled
# -----------------------------------
# Each patch has its own waxing and waning broadband activity. That is what tells them apart: a
# source that is nothing but the shared rhythm cannot be recovered.

import matplotlib.pyplot as plt
import mne
import numpy as np
from scipy import signal

from mne_thinica import SubbandICA, ThinICA
from mne_thinica.metrics import amari_error, match_sources

mne.set_log_level("warning")
rng = np.random.default_rng(0)
sfreq, n_times = 250.0, 30_000
montage = mne.channels.make_standard_montage("biosemi32")
info = mne.create_info(montage.ch_names, sfreq, "eeg").set_montage(montage)


def noise(count, low, high):
    values = mne.filter.filter_data(rng.normal(size=(count, n_times)), sfreq, low, high)
    return values / values.std(axis=1, keepdims=True)


sources = signal.lfilter([1], [1, -0.7], rng.normal(size=(12, n_times)))
sources *= np.exp(0.5 * noise(12, None, 2))
sources /= sources.std(axis=1, keepdims=True)
lags = np.linspace(0, 2.5, 6)[:, np.newaxis]
sources[:6] += 1.2 * (signal.hilbert(noise(1, 9.5, 10.5)) * np.exp(-1j * lags)).real

places = montage.get_positions()["ch_pos"]
patches = ["O1", "O2", "P3", "P4", "C3", "C4", "Pz", "Fz", "F7", "F8", "T7", "T8"]
distances = np.array([[np.linalg.norm(a - places[b]) for b in patches] for a in places.values()])
mixing = np.exp(-0.5 * (distances / 0.04) ** 2)
eeg = mixing @ sources + 0.05 * rng.normal(size=(32, n_times))
raw = mne.io.RawArray(10e-6 * eeg, info).filter(1, None)

# %%
# Fit both estimators
# -------------------

fits = {"ThinICA": ThinICA(12).fit(raw), "SubbandICA": SubbandICA(12).fit(raw)}
for name, ica in fits.items():
    print(f"{name:>10}: Amari error {amari_error(ica.filters_, mixing):.3f}")

# %%
# ``bands_`` lists the bands in Hz, and ``plot_bands`` draws their weights.

bands = fits["SubbandICA"].bands_
print(bands[~bands["kept"]][["fmin", "fmax", "dependence"]])
fits["SubbandICA"].plot_bands()

# %%
# The maps of the coupled patches
# -------------------------------

maps = {"Truth": mixing[:, :6].T}
for name, ica in fits.items():
    maps[name] = ica.patterns_.T[match_sources(ica.patterns_.T, mixing.T)[0][:6]]
figure, axes = plt.subplots(3, 6, figsize=(9, 4.8), layout="constrained")
for row, (name, patterns) in zip(axes, maps.items(), strict=True):
    for panel, pattern in zip(row, patterns, strict=True):
        mne.viz.plot_topomap(
            pattern,
            info,
            axes=panel,
            cmap="RdBu_r",
            vlim=np.array([-1, 1]) * abs(pattern).max(),
            show=False,
        )
    row[0].set_ylabel(name)

# %%
# The coupling can be measured
# ----------------------------
# The sources keep all their bands, so the phase lags between the patches are still in them.

figure, panel = plt.subplots(figsize=(5.5, 3.5), layout="constrained")
panel.plot(patches[:6], lags, "k-", label="Truth")
for name, ica in fits.items():
    order = match_sources(ica.patterns_.T, mixing.T)[0][:6]
    alpha = mne.filter.filter_data(ica.get_sources(raw).get_data()[order], sfreq, 9, 11)
    waves = signal.hilbert(alpha)
    panel.plot(patches[:6], np.angle(waves.conj() @ waves[0]), "o", label=name)
panel.set(xlabel="Patch", ylabel="Lag behind O1 (rad)")
panel.legend()
plt.show()
