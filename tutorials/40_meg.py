"""
MEG without EOG or ECG leads
============================

A simulated recording from 306 Neuromag sensors holds blinks, saccades, a heartbeat, muscle bursts
and line noise. Each is found from its time course, its spectrum and its map.
"""

import mne

from mne_thinica import clean
from mne_thinica.simulation import simulate_raw

mne.set_log_level("warning")
raw = simulate_raw("meg", duration=80).raw

# %%
# By default ``clean`` removes the eyes and the heart from MEG. Here we ask for the rest as well.

cleaned, ica = clean(raw, ["eog", "ecg", "line", "muscle"])
print(ica.findings_)

# %%
# Magnetometers and gradiometers are fitted together. After Maxwell filtering, the lower rank is
# found by itself, and ``rank_`` says what it is.

print("Rank:", ica.rank_)
ica.plot_components(ch_type="mag")
ica.plot_overlay(raw, picks="mag", start=0.0, stop=6.0)

# %%
# The share of each sensor type's variance that went:

print(ica.get_explained_variance_ratio(raw, components=ica.exclude))
