"""
A whole study
=============

:func:`~mne_thinica.clean_study` cleans a folder of recordings, and writes a summary that puts the
doubtful ones first. Here one of six simulated subjects has a broken electrode, and one had the
electrodes plugged in the wrong order. Then a reviewer overrules one cleaning.
"""

# %%
# Six recordings on disk
# ----------------------

import csv
from pathlib import Path
from tempfile import TemporaryDirectory

import matplotlib.pyplot as plt
import mne

from mne_thinica import clean_study
from mne_thinica.simulation import simulate_raw

temporary = TemporaryDirectory()
folder = Path(temporary.name)
for subject in range(1, 7):
    raw = simulate_raw(n_channels=32, duration=60, artifacts=["blink", "line"], rng=subject).raw
    if subject == 3:
        raw["T7"] = 0
    if subject == 5:
        raw[:] = raw.get_data()[::-1]
    raw.save(folder / f"sub{subject}_eeg.fif", verbose="error")

# %%
# Clean them
# ----------
# This is ``mne-thinica clean *.fif --out cleaned``. For a real study, ``n_jobs=-1`` uses every
# core, and a BIDS root can take the place of the pattern.

out = folder / "cleaned"
outcomes = clean_study(folder / "*.fif", out)
print(*sorted(path.name for path in out.glob("sub1*")), sep="\n")

# %%
# A second call skips what is finished, so a study can grow, or go on after an interrupt. With
# other settings it would refuse to replace the results, unless ``overwrite=True``.

outcomes = clean_study(folder / "*.fif", out)

# %%
# Read the summary
# ----------------
# ``summary.html`` shows the same rows, each linked to its report. Read those with a concern.

with (out / "summary.tsv").open(encoding="utf-8") as stream:
    rows = list(csv.DictReader(stream, delimiter="\t"))
for row in rows:
    print(f"{row['recording']}: blink left {row['blink_left']}, bad channels {row['bad_channels']}")
print(rows[0]["concerns"])

# %%
# Overrule a cleaning
# -------------------
# The first subject's report shows line noise among the spare components, which was not asked for.
# A reviewer would set its ``status`` to ``bad`` in a spreadsheet.

table = outcomes[0].components
with table.open(encoding="utf-8", newline="") as stream:
    components = list(csv.DictReader(stream, delimiter="\t"))
for component in components:
    if component["ic_type"] == "line_noise":
        component["status"] = "bad"
with table.open("w", encoding="utf-8", newline="") as stream:
    writer = csv.DictWriter(stream, list(components[0]), delimiter="\t")
    writer.writeheader()
    writer.writerows(components)

# %%
# The same call obeys the table, and does only that recording again.

outcomes = clean_study(folder / "*.fif", out)
print(outcomes[0].review)

# %%
# Before and after
# ----------------
# The fifth subject's blinks are not at Fp1, where they belong, which is why they were kept.

figure, axes = plt.subplots(6, figsize=(8, 6), sharex=True, sharey=True, layout="constrained")
for ax, outcome in zip(axes, outcomes, strict=True):
    for path, color, label in ((outcome.source, "0.7", "before"), (outcome.cleaned, "k", "after")):
        raw = mne.io.read_raw(path, verbose="error").crop(0, 30)
        ax.plot(raw.times, raw.get_data("Fp1", units="uV")[0], color=color, lw=0.6, label=label)
    ax.set_title(outcome.name, loc="left", fontsize="small")
axes[-1].set_xlabel("Time (s)")
figure.supylabel("Fp1 (µV)")
figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper right", ncols=2)
plt.show()

temporary.cleanup()
