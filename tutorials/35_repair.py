"""
From a messy file to an evoked response
=======================================

Real recordings hold more than blinks. This simulated one also has a broken electrode, pops, jaw
clenches and movements, over a response of 8 µV. One call mends them, and no trial is lost.
"""

import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
import mne
import numpy as np

from mne_thinica import clean
from mne_thinica.simulation import plant_artifacts, simulate_raw

mne.set_log_level("warning")
truth = simulate_raw(n_channels=32, duration=150, artifacts=[]).raw
onsets = np.arange(1, 148, 1.5)
course = np.exp(-0.5 * ((truth.times - onsets[:, None] - 0.3) / 0.06) ** 2).sum(axis=0)
pattern = np.cov(truth.get_data())[truth.ch_names.index("Cz")]  # a map that the brain can make
truth[:] = truth.get_data() + np.outer(8e-6 * pattern / pattern.max(), course)
truth.set_annotations(mne.Annotations(onsets, 0, "tone"))
sizes = {"blink": 1, "noisy": 0.5, "pop": 0.5, "clench": 0.5, "movement": 1}
planted = plant_artifacts(truth, sizes)

folder = tempfile.TemporaryDirectory()
path = Path(folder.name, "messy_raw.fif")
planted.raw.save(path)

# %%
# Clean and repair
# ----------------
# Interpolation needs the electrodes' positions. This file has them; otherwise call
# ``raw.set_montage`` first. The events are annotations, so the repair sets their response aside.
#
# So much of this recording needs repair that ``clean`` warns of it. Here we print its concerns
# instead.

import warnings
from collections import Counter

from mne_thinica import CleaningWarning

raw = mne.io.read_raw(path, preload=True)
with warnings.catch_warnings(action="ignore", category=CleaningWarning):
    plain, _ = clean(raw)
    repaired, ica = clean(raw, repair=True)
print(ica.quality_.bad_channels)
print(Counter(ica.quality_.repairs.description.tolist()))
print(*ica.quality_.concerns, sep="\n")

# %%
# See what was changed
# --------------------
# The repair cannot tell a seizure from a movement, so look at what it took. Outside the shaded
# bursts, only the interpolated channels and spans differ from the plain cleaning.

shown, middle = ["Fp1", "T7", "Cz", "T8", "Oz"], planted.faults.description == "movement"
start = max(planted.faults.onset[middle][1] - 6, 0)
figure, panel = plt.subplots(figsize=(8, 4), layout="constrained")
for name, data, colour in (("Plain cleaning", plain, "C3"), ("Repaired", repaired, "k")):
    traces = data.get_data(shown, units="uV") - 150 * np.arange(len(shown))[:, None]
    panel.plot(data.times, traces.T, colour, linewidth=0.6)[0].set_label(name)
for note in ica.quality_.repairs:
    if note["description"] == "repaired_burst":
        panel.axvspan(note["onset"], note["onset"] + note["duration"], color="0.92", zorder=0)
panel.set_yticks(-150 * np.arange(len(shown)), shown)
panel.set(xlim=(start, start + 14), ylim=(-800, 250), xlabel="Time (s)")
panel.set_title("150 µV between channels", loc="left")
figure.legend(loc="outside upper right", ncols=2, frameon=False)

# %%
# The evoked response
# -------------------
# Filter and re-reference after the repair: an average reference would spread the broken electrode
# over all the others.

events, _ = mne.events_from_annotations(raw)
versions = {"Plain cleaning": plain, "Repaired": repaired, "Truth": truth}
evokeds = {
    name: mne.Epochs(data.copy().filter(0.5, 30).set_eeg_reference(), events, tmax=0.8).average()
    for name, data in versions.items()
}
figure, panels = plt.subplots(1, 3, figsize=(9, 3), sharey=True, layout="constrained")
for panel, (name, evoked) in zip(panels, evokeds.items(), strict=True):
    error = np.std(evoked.data - evokeds["Truth"].data)
    panel.plot(evoked.times, evoked.get_data(units="uV").T, "0.6", linewidth=0.6)
    panel.plot(evoked.times, evoked.get_data("Cz", "uV")[0], "k")
    panel.set(title=f"{name}: error {1e6 * error:.1f} µV", xlabel="Time (s)")
panels[0].set_ylabel("µV (Cz in black)")
plt.show()
folder.cleanup()
