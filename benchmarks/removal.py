"""What the removal leaves of the eyes and takes of the brain, with the people set aside apart."""

from functools import cache
from itertools import cycle, product

import mne
import numpy as np

from mne_thinica import clean
from truth import measures, planting
from truth import recordings as real
from truth.hardships import referred, with_data

from . import peers
from .cleaning import count, spread
from .harness import Table

GROUPS = ("Development", "Set aside")
LEAST_BLINKS = 10
BANDS = {"Alpha": (8, 13), "Beta": (13, 30), "Gamma": (30, 45)}
REFERENCES = ("as recorded", "average", "Cz", "ears")
_DONORS = {
    "Development": ("S001R03", "S002R01", "S003R03", "S024R03", "S042R03", "S006R03", "S015R03"),
    "Set aside": ("S004R03", "S008R03", "S009R03", "S012R03", "S017R03", "S019R03", "S022R03"),
}


def people(names, group):
    return [name for name in names if name.startswith(real.SET_ASIDE) == (group == "Set aside")]


def caps(name):
    return (64, 19) if name.startswith("S0") else (19,)


@cache
def blinking(group):
    """Return each person's first run that has enough clear blinks."""
    runs = {}
    for name in people([*real.names("S0*R0[13]"), *real.names("rest*open")][::-1], group):
        if len(measures.forehead_blinks(planting.scalp(name))) >= LEAST_BLINKS:
            runs.setdefault(name[:6] if name.startswith("rest") else name[:4], name)
    return sorted(runs.values())


def real_runs(group):
    """Yield every run with 64 and 19 channels, as recorded and high-passed."""
    for name in blinking(group):
        for n_channels in caps(name):
            raw = planting.scalp(name, n_channels)
            yield name, n_channels, raw
            yield name, n_channels, real.filtered(raw)


def by_cap(table, rows_of):
    """Fill a table for each group and cap, from rows that begin with their number of channels."""
    for group in GROUPS:
        rows = rows_of(group)
        for n_channels in (64, 19):
            own = rows[rows[:, 0] == n_channels]
            table.add(group, n_channels, len(own), *(spread(one) for one in own.T[1:]))
    return table


def evoked_errors(raw, remove, maps):
    """Return the error in each dipole's response, and the share of its peak before its onset.

    ``remove`` takes a Raw to its cleaned data. Each dipole responds once, with 10 µV.
    """
    sfreq = raw.info["sfreq"]
    times = np.arange(-round(0.6 * sfreq), round(1.2 * sfreq)) / sfreq
    starts = np.linspace(sfreq, raw.n_times - 3 * sfreq, maps.shape[1]).astype(int)
    added = np.zeros((len(maps), raw.n_times))
    for start, pattern in zip(starts, maps.T, strict=True):
        added[:, start : start + len(times)] += 1e-5 * np.outer(pattern, planting.response(times))
    errors = remove(with_data(raw, raw.get_data() + added)) - remove(raw.copy()) - added
    around = starts[:, np.newaxis] + np.arange(len(times))
    errors, added = errors[:, around], added[:, around]
    return (
        np.sqrt((errors**2).sum(axis=(0, 2)) / (added**2).sum(axis=(0, 2))),
        abs(errors[..., times < 0]).max(axis=(0, 2)) / 1e-5,
    )


def evoked_rows(group, with_peer=True):
    """Return the channels, and the median errors of each removal, for each run."""
    rng, rows = np.random.default_rng(20), []
    for _, n_channels, raw in real_runs(group):
        maps, ica = planting.cortical_maps(raw, rng, 28), clean(raw)[1]
        removals = [
            lambda one, ica=ica: ica.apply(one).get_data(),
            lambda one, ica=ica: ica.apply(one, removal="subtract").get_data(),
        ]
        if with_peer:
            matrix = peers.iclabel_removal(raw)
            removals.append(lambda one, matrix=matrix: one.get_data() - matrix @ one.get_data())
        found = [evoked_errors(raw, remove, maps) for remove in removals]
        rows.append([n_channels, np.median(found[0][1]), *(np.median(one[0]) for one in found)])
    return np.array(rows)


def evoked():
    table = Table(
        "Error in the evoked response of a cortical dipole, in %: median (worst) of the runs",
        ["People", "Channels", "Runs", "Before the onset", "Default", "Subtraction", "ICLabel"],
    )
    yield by_cap(table, evoked_rows)


def plantings(group):
    """Yield blink-free EEG, turned round the head, without and with blinks, and their peaks."""
    rng, donors = np.random.default_rng(21), cycle(_DONORS[group])
    for name in people([*real.names("S0*R02"), *real.names("rest*closed")], group):
        for n_channels, _ in product(caps(name), range(2)):
            base = planting.scalp(name, n_channels)
            base = planting.turned(base, rng.uniform(90, 180) * rng.choice([-1, 1]))
            size, interval = rng.uniform(100e-6, 250e-6), rng.uniform(2.5, 5)
            blinks, peaks = planting.two_map_blinks(base, next(donors), rng, size, interval)
            yield name, base, with_data(base, base.get_data() + blinks), peaks


def planted_rows(group, fit=peers.infomax_of):
    """Return the errors over Infomax's, and the blink's wave left, by default and by wavelet."""
    rows = []
    for _, base, planted, peaks in plantings(group):
        unmixing = fit(planted)
        for truth, raw in ((base, planted), (real.filtered(base), real.filtered(planted))):
            best = real.centred_error(peers.best_of(unmixing, raw, truth), truth)
            cleaned, ica = clean(raw)
            both = cleaned, ica.apply(raw.copy(), removal="wavelet")
            blinks, *rests = (with_data(raw, x.get_data() - truth.get_data()) for x in (raw, *both))
            rows.append(
                [len(raw.ch_names)]
                + [real.centred_error(one.get_data(), truth) / best for one in both]
                + [measures.blink_left(blinks, rest, peaks)[1] for rest in rests]
            )
    return np.array(rows)


def planted_blinks():
    table = Table(
        "Planted blinks of two maps, in %: median (worst)",
        [
            "People",
            "Channels",
            "Plantings",
            "Error over Infomax's",
            "by wavelet",
            "Wave left",
            "by wavelet",
        ],
    )
    yield by_cap(table, planted_rows)


def short_epochs():
    table = Table(
        "Planted blinks in epochs of 1 s, fitted on the Raw: the error over that of subtraction",
        ["People", "Plantings", "Median (worst), %"],
    )
    for group in GROUPS:
        ratios = []
        for _, base, planted, _ in plantings(group):
            ica = clean(planted)[1]
            truth, epochs = (
                mne.make_fixed_length_epochs(real.filtered(one, 0.1), preload=True)
                for one in (base, planted)
            )
            by_bands, whole = (
                real.error(ica.apply(epochs.copy(), removal=how).get_data(), truth.get_data())
                for how in ("auto", "subtract")
            )
            ratios.append(by_bands / whole)
        table.add(group, len(ratios), spread(ratios))
    yield table


def change_rows(group):
    """Return the change in each band between the eyes' events, by default and by subtraction."""
    rows = []
    for _, n_channels, raw in real_runs(group):
        cleaned, ica = clean(raw)
        both = cleaned, ica.apply(raw.copy(), removal="subtract")
        changes = [measures.change_between(raw, one, BANDS.values()) for one in both]
        rows.append([n_channels, *changes[0], *changes[1]])
    return np.array(rows)


def between_events():
    table = Table(
        "The RMS change between real blinks and glances, in %: median (worst)",
        ["People", "Channels", "Runs", *BANDS, *(f"{band}, subtracted" for band in BANDS)],
    )
    yield by_cap(table, change_rows)


def left_rows(group):
    """Return the blink left over all channels, plain and beyond chance, under each reference."""
    rows = []
    for _, _, raw in real_runs(group):
        peaks, others = measures.forehead_blinks(raw), [referred(raw, one) for one in REFERENCES]
        rows.append([measures.left_everywhere(one, clean(one)[0], peaks) for one in others])
    return np.array(rows)


def references():
    table = Table(
        "The blink left over all channels, in %: median (worst)",
        ["People", "Measure", *REFERENCES, "Over 20%", "Range between the references"],
    )
    for group in GROUPS:
        for measure, rows in zip(("plain", "beyond chance"), left_rows(group).T, strict=True):
            cells = (spread(one) for one in rows)
            table.add(
                group, measure, *cells, count(rows.ravel() > 0.2), spread(np.ptp(rows, axis=0))
            )
    yield table


SECTIONS = {
    "evoked": evoked,
    "planted-blinks": planted_blinks,
    "short-epochs": short_epochs,
    "between-events": between_events,
    "references": references,
}
