"""
From a recording to its brain sources
=====================================

We decompose two minutes of real 64-channel EEG, make a table of the components, and draw the
dipoles of those that come from the brain. The data are from PhysioNet's motor imagery set.
"""

import matplotlib.pyplot as plt
import mne

from mne_thinica import SubbandICA, clean, describe_components

mne.set_log_level("error")
raw = mne.io.read_raw(mne.datasets.eegbci.load_data(1, [3], update_path=False)[0], preload=True)
mne.datasets.eegbci.standardize(raw)
raw.crop(0, 120).set_eeg_reference()

# %%
# The table
# ---------
# This file has no positions, so the electrodes are placed by their names. If you have measured
# positions, call ``raw.set_montage`` first. The dipoles are in millimetres to the right, to the
# front and up. ``pandas.DataFrame(table)`` has :doc:`every column </sources>`.

ica = SubbandICA(30).fit(raw)
table = describe_components(ica, raw)
print(table)

# %%
# The brain sources
# -----------------
# ``table.brain`` lists the components whose map one dipole explains with under 10% of residual
# variance, without the artifacts and the fast noise. Each dot is a dipole, and its line shows the
# orientation.

table.plot()
for index in table.brain:
    print(index, table[index]["description"])

# %%
# Look at their maps before you interpret them. A broad map with a dipole deep in the head may be a
# mixture of sources, and slow activity at the front may be what is left of the eyes.

ica.plot_components(table.brain)

# %%
# The same dipoles in MNE's form, for its plots on an MRI and for ``to_mni``:

print(table.to_dipole(table.brain))

# %%
# Source analysis of cleaned data
# -------------------------------
# Removing the eyes also takes a little of each brain source, most of all at the front. An inverse
# method should therefore get the lead field that the cleaned data have. Here is how much it
# changes at the frequencies of evoked responses, for dipoles all over a spherical head.

cleaned, cleaning = clean(raw)
sphere = mne.make_sphere_model("auto", "auto", cleaning.info)
grid = mne.setup_volume_source_space(pos=12.0, sphere=sphere)
forward = mne.make_forward_solution(cleaning.info, None, grid, sphere)
adjusted = cleaning.apply_to_forward(forward)

before, after = (one["sol"]["data"].reshape(64, -1, 3) for one in (forward, adjusted))
change = ((after - before).var(axis=0).sum(axis=1) / before.var(axis=0).sum(axis=1)) ** 0.5
_, axes = plt.subplots(figsize=(6, 3.2), layout="constrained")
axes.scatter(1000 * forward["source_rr"][:, 1], 100 * change, s=6)
axes.set(xlabel="Position from back to front (mm)", ylabel="Change of the lead field (%)")
plt.show()
