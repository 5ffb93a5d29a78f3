"""The default cleaning on real people, with those set aside reported apart."""

from functools import cache, partial

import numpy as np

from mne_thinica import clean
from truth import hardships, measures
from truth import recordings as real

from . import peers
from .harness import Table, timed

LEAST_BLINKS, LEAST_GLANCES = 5, 10
FAILURE = 0.25  # of the blink's wave left


@cache
def groups():
    """Return the adults' eyes-open runs that have clear blinks, by group of people."""
    runs = [name for name in real.names("S0*") if not name.endswith("R02")]
    runs = [name for name in runs if len(real.blink_peaks(real.read(name))[1]) >= LEAST_BLINKS]
    aside = [name for name in runs if name[:4] in real.SET_ASIDE]
    return {"Development": [name for name in runs if name not in aside], "Set aside": aside}


def spread(values):
    """Return the median and the worst of some shares, in %."""
    return f"{100 * np.median(values):.1f} ({100 * np.max(values):.1f})"


def count(flags):
    return f"{np.sum(flags)} of {len(flags)}"


def adults():
    table = Table(
        "Adults with clear blinks: median (worst), in %",
        [
            "People",
            "Runs",
            "Peak left",
            "Wave left",
            "Alpha change",
            "Concerns",
            "Glances: 30% or less left",
        ],
    )
    for group, runs in groups().items():
        rows, steps = [], []
        for name in runs:
            cleaned, ica = clean(raw := real.read(name))
            left = measures.blink_left(raw, cleaned, real.blink_peaks(raw)[1])
            rows.append(
                [
                    *left,
                    abs(measures.alpha_change(raw, cleaned)),
                    bool(ica.quality_.concerns),
                ]
            )
            if len((glances := measures.glances(raw))[0]) >= LEAST_GLANCES:
                steps.append(measures.step_left(raw, cleaned, *glances) <= 0.3)
        peak, wave, alpha, concerns = np.transpose(rows)
        people = f"{group}, {len({name[:4] for name in runs})}"
        table.add(
            people,
            len(runs),
            spread(peak),
            spread(wave),
            spread(alpha),
            count(concerns > 0),
            count(steps),
        )
    yield table


def movements():
    table = Table(
        "With 3 to 10 movements of 0.3 to 1 mV: the blink's wave left, in %",
        ["People", "15% or less", "Median (worst)"],
    )
    rng = np.random.default_rng(10)
    for group, runs in groups().items():
        shares = []
        for name in np.resize(runs, 30):
            raw = real.read(name)
            peaks = real.blink_peaks(raw)[1]
            added, is_moving = hardships.movements(raw, rng, rng.integers(3, 11), (3e-4, 1e-3))
            raw[:] = raw.get_data() + added
            shares.append(measures.blink_left(raw, clean(raw)[0], peaks[~is_moving[peaks]])[1])
        table.add(group, count(np.less_equal(shares, 0.15)), spread(shares))
    yield table


def hard_copies():
    table = Table(
        "Hard copies: failures leave over 25% of the blink's wave",
        [
            "People",
            "Channels",
            "Failures",
            "With a concern",
            "Successes with a concern",
            "Failures of Picard with ICLabel",
        ],
    )
    rng, forehead = np.random.default_rng(11), np.r_[1, 1, np.zeros(17)]
    for group, runs in groups().items():
        results, theirs = {"named": [], "unnamed": []}, []
        for name in runs * 2:
            raw, peaks = hardships.hard_copy(real.read(name), rng)
            for kind, copy in (("named", raw), ("unnamed", hardships.unnamed(raw))):
                cleaned, ica = clean(copy)
                share = measures.blink_left(copy, cleaned, peaks, forehead)[1]
                results[kind].append((share > FAILURE, bool(ica.quality_.concerns)))
            theirs.append(
                measures.blink_left(raw, peers.clean_by_iclabel(raw), peaks, forehead)[1] > FAILURE
            )
        for kind, rows in results.items():
            failed, said = np.transpose(rows)
            peer = count(theirs) if kind == "named" else "needs positions"
            table.add(group, kind, count(failed), count(said[failed]), count(said[~failed]), peer)
    yield table


def patients():
    montages = ("stored", "average", "bipolar")
    table = Table(
        "Patients' RMS at 1 to 20 Hz after cleaning, in %: least on the forehead, most anywhere",
        ["Recording", "Removed", *montages],
    )
    artifacts = Table(
        "Patients' artifacts: the wave left, in %", ["Recording", "Artifact", *montages]
    )
    for name in real.names("patients/[A-Z]*"):
        stored, cells, labels, shares = real.read(name), [], set(), []
        for montage in montages:
            cleaned, ica = clean(raw := hardships.derived(stored, montage))
            ratios = measures.rms_ratios(raw, cleaned)
            forehead = [channel.startswith("Fp") for channel in raw.ch_names]
            cells.append(f"{100 * ratios[forehead].min():.0f}, {100 * ratios.max():.0f}")
            labels |= {row.label for row in ica.findings_ if row.component in ica.exclude}
            if name in ("LRDA4", "Other4"):
                shares.append(
                    measures.blink_left(
                        raw, cleaned, measures.patient_blinks(stored), np.array(forehead) * 1.0
                    )[1]
                )
            elif name == "SZ1" and montage == "stored":  # the others cancel it
                shares.append(measures.heartbeat_left(raw, cleaned, stop=20))
        table.add(name, ", ".join(sorted(labels)) or "nothing", *cells)
        if shares:
            artifacts.add(
                name,
                "heartbeat" if name == "SZ1" else "blink",
                *(100 * float(share) for share in shares),
                *["-"] * (3 - len(shares)),
            )
    yield table
    yield artifacts
    table = Table(
        "Planted K-complexes of 200 µV: the amplitude kept, in %", ["People", "Plantings", "Least"]
    )
    rng, backgrounds = np.random.default_rng(12), real.names("S0*R02")
    for group, is_aside in (("Development", False), ("Set aside", True)):
        kept = []
        for name in [name for name in backgrounds if (name[:4] in real.SET_ASIDE) == is_aside]:
            for centre in ("AFz", "Fz"):
                pattern, course = hardships.k_complexes(base := real.read(name), rng, centre, 0.07)
                kept.append(measures.kept(base, pattern, course))
        table.add(group, len(kept), 100 * min(kept))
    yield table


def against_iclabel():
    table = Table(
        "`clean` against Picard with ICLabel; errors in %",
        [
            "Recording",
            "Ours, s",
            "Theirs, s",
            "Times faster",
            "Wave left: ours",
            "theirs",
            "Alpha change: ours",
            "theirs",
        ],
    )
    peers.clean_by_iclabel(real.read("S001R01").pick(range(0, 64, 8)))  # loads the network
    for name in ("S004R03", "S008R03", "S012R03", "S017R03", "S019R03", "S022R03"):
        raw = real.read(name)
        ours, (cleaned, _) = timed(partial(clean, raw))
        theirs, other = timed(partial(peers.clean_by_iclabel, raw))
        peaks, both = real.blink_peaks(raw)[1], (cleaned, other)
        errors = [measures.blink_left(raw, one, peaks)[1] for one in both] + [
            measures.alpha_change(raw, one) for one in both
        ]
        table.add(name, ours, theirs, theirs / ours, *(f"{100 * error:.1f}" for error in errors))
    yield table


SECTIONS = {
    "adults": adults,
    "movements": movements,
    "hard-copies": hard_copies,
    "patients": patients,
    "iclabel": against_iclabel,
}
