"""
Sub-band ICA: sources that share a sine
=======================================

ICA assumes independent sources. Here four sources each carry the same sine at their own phase, as
in the first experiment of Kopriva and Seršić (2008). They are independent everywhere else in the
spectrum, and that is enough: a filter leaves the mixing as it is, so the unmixing can be learnt
without the sine and applied to the whole signals.
"""

# %%
# The sources
# -----------
# A modulated tone, a square wave, hiss, and bursts of noise that stand in for speech.

import matplotlib.pyplot as plt
import numpy as np
from scipy import signal

from mne_thinica import subband_ica, thin_ica
from mne_thinica.metrics import amari_error, match_sources
from mne_thinica.viz.bands import plot_bands

rng = np.random.default_rng(0)
times = np.arange(10_000)
own = np.array(
    [
        (1 + 0.7 * np.sin(0.03 * times)) * np.sin(0.9 * times),
        signal.square(0.05 * times),
        signal.lfilter(*signal.butter(4, 0.5, "high"), rng.normal(size=times.size)),
        signal.lfilter([1], [1, -0.8], rng.laplace(size=times.size)) * np.sin(0.011 * times) ** 2,
    ]
)
own /= own.std(axis=1, keepdims=True)
sources = own + 2 * np.sin(0.41 * times + rng.uniform(0, 2 * np.pi, (4, 1)))
mixing = rng.normal(size=(4, 4))
X = mixing @ sources

# %%
# Plain ICA fails, and sub-band ICA does not
# ------------------------------------------
# The Amari error is 0 for a perfect separation. ``select="threshold"`` is the paper's rule.

plain, result = thin_ica(X), subband_ica(X)
by_rule = subband_ica(X, select="threshold")
for name, fit in {"thin_ica": plain, "the paper's rule": by_rule, "subband_ica": result}.items():
    print(f"{name:>16}: Amari error {amari_error(fit.filters, mixing):.4f}")

# %%
# Which bands were dropped
# ------------------------
# The sine lies at 0.41 rad, or 0.065 cycles per sample. The default leaves out the bands in which
# the separated sources are still coherent.

plot_bands(result)

# %%
# The paper's rule scores the mixtures, so a band's score also grows with its power.

plot_bands(by_rule)

# %%
# The sources, with the sine and without
# --------------------------------------
# ``transform`` gives the sources whole, and ``rebuild`` takes the dropped bands out of any signal.

separated = result.transform(X)
panels = {
    "thin_ica": plain.transform(X),
    "subband_ica": separated,
    "rebuilt without the dropped bands": result.rebuild(separated),
}
figure, axes = plt.subplots(4, 3, figsize=(10, 5), sharex=True, sharey=True, layout="constrained")
for column, (title, found) in zip(axes.T, panels.items(), strict=True):
    column[0].set_title(title)
    for panel, course in zip(column, found[match_sources(found, own)[0]], strict=True):
        panel.plot(times[2000:2400], course[2000:2400], linewidth=0.8)
figure.supxlabel("Sample")
plt.show()
