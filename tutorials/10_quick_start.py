"""
Quick start on real EEG
=======================

Remove the blinks from two minutes of 64-channel EEG, with no EOG channel and no positions. The
recording is from the PhysioNet EEG Motor Movement/Imagery set (Schalk et al. 2004), which MNE
downloads on first use (2.5 MB).
"""

import matplotlib.pyplot as plt
import mne

from mne_thinica import clean

mne.set_log_level("warning")
(path,) = mne.datasets.eegbci.load_data(3, [3], update_path=False)
raw = mne.io.read_raw(path, preload=True)

# %%
# ``clean`` fits on a high-passed copy, and removes what it found from the data as they are.
# The table says what each component is, and why. This recording also shows the pulse: without an
# ECG lead it is labelled, and kept.

cleaned, ica = clean(raw)
print(ica.findings_)
print("Removed:", ica.exclude)

# %%
# It has also checked its work. These are the shares of each artifact that remain, on events left
# out of its estimate. A concern would have come with a ``CleaningWarning``.

print({label: round(share, 2) for label, share in ica.quality_.left.items()})
print("Concerns:", ica.quality_.concerns)

# %%
# Before and after
# ----------------

names = ["Fpz.", "Fz..", "Cz..", "Oz.."]
figure, axes = plt.subplots(4, sharex=True, sharey=True, figsize=(8, 4), layout="constrained")
for data, colour, label in ((raw, "C3", "Before"), (cleaned, "k", "After")):
    shown = data.copy().pick(names).filter(None, 30).crop(20, 32)
    for panel, name, course in zip(axes, names, shown.get_data(units="uV"), strict=True):
        panel.plot(shown.times, course, colour, linewidth=0.7, label=label)
        panel.set_ylabel(f"{name.rstrip('.')} (µV)")
        panel.spines[["top", "right"]].set_visible(False)
axes[-1].set(xlabel="Time (s)", xlim=(0, 12))
figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper right", ncols=2)
plt.show()

# %%
# It is an MNE ICA
# ----------------
# All of MNE's plots work. Where a file has no positions, maps use the 10-05 template.

ica.plot_properties(raw.copy().filter(1, None), picks=ica.exclude)
