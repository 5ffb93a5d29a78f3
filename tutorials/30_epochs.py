"""
Epochs and evoked responses
===========================

People often blink just after a stimulus, so blinks do not average out. Here a simulated response
at 200 ms is followed by a blink in 40% of the trials.
"""

import matplotlib.pyplot as plt
import mne
import numpy as np

from mne_thinica import clean
from mne_thinica.simulation import simulate_raw

mne.set_log_level("warning")
simulation = simulate_raw(n_channels=19, duration=240, artifacts=["blink"])
truth, rng = simulation.without(), np.random.default_rng(0)
events = mne.make_fixed_length_events(truth, start=1, stop=238, duration=1.5)


def waves(centres, width):
    return np.exp(-0.5 * ((truth.times - centres[:, None]) / width) ** 2).sum(axis=0)


onsets = events[:, 0] / truth.info["sfreq"]
covariance = np.cov(truth.get_data())[truth.ch_names.index("Fz")]  # a map that the brain can make
response = np.outer(8e-6 * covariance / covariance.max(), waves(onsets + 0.2, 0.04))
truth[:] = truth.get_data() + response
blinks = rng.permutation(onsets)[:63] + rng.uniform(0.4, 0.7, 63)
raw = truth.copy()
raw[:] = truth.get_data() + simulation.patterns["blink"] * waves(blinks, 0.06)

# %%
# Clean the epochs
# ----------------
# ``clean`` takes baseline-corrected, unfiltered epochs, and keeps their band and their baseline.
# ``fit_on`` lets it learn from the continuous data, which filter better than short epochs do.

epochs, wanted = (mne.Epochs(data, events, tmax=1.0, preload=True) for data in (raw, truth))
cleaned, ica = clean(epochs, fit_on=raw)
print(ica.findings_)

# %%
# Keep more of the brain signal
# -----------------------------
# A linear filter always passes some brain activity. ``removal="wavelet"`` takes only what stands
# out from that background. Single trials come out closer to the truth, and each condition's
# average is the same as by default.

gentle, _ = clean(epochs, ica=ica, removal="wavelet")
results = {"Uncleaned": epochs, "Default": cleaned, "Wavelet": gentle}
for name, result in results.items():
    error = np.linalg.norm(result.get_data() - wanted.get_data())
    print(f"{name:>12}: error {error / np.linalg.norm(wanted.get_data()):.0%} of the clean signal")

# %%

figure, panel = plt.subplots(figsize=(7, 3.5), layout="constrained")
styles = {"Uncleaned": "C3", "Default": "C0", "Wavelet": "C1:", "Truth": "k--"}
for name, result in (results | {"Truth": wanted}).items():
    panel.plot(result.times, result.average().get_data("Fz", "uV")[0], styles[name], label=name)
panel.set(xlabel="Time (s)", ylabel="Fz (µV)")
panel.legend()
plt.show()
