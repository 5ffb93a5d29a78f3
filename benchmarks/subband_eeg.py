"""Sub-band ICA on real EEG: what its components are worth, what it cleans, and what it costs."""

from functools import cache, partial

import mne
import numpy as np
from mne.preprocessing import ICA

from mne_thinica import SubbandICA, ThinICA, clean, metrics, subband_ica
from mne_thinica.adapters.positions import place_electrodes
from mne_thinica.simulation import simulate_raw

from . import measures
from . import recordings as real
from .harness import Table, peak_megabytes, timed
from .mixtures import with_drifts
from .peers import filters_of, fit_mne

# Two runs of each person. No setting was chosen on those who are set aside.
PEOPLE = {
    "set aside": [(f"S{n:03}R03", f"S{n:03}R04") for n in (4, 8, 17)],
    "used in development": [
        *((f"S{n:03}R03", f"S{n:03}R04") for n in (1, 6, 14)),
        *((f"S{n:03}R03", f"S{n:03}R01") for n in (3, 15)),
    ],
}
ASIDE = [name for pair in PEOPLE["set aside"] for name in pair]
ALSO_ASIDE = ["S009R03", "S012R03", "S019R03", "S022R03"]
BANDS = ((1, 4), (4, 8), (8, 13), (13, 25), (25, 40))


def unfiltered(name):
    """Read a run with its positions, and without the padding at its end."""
    raw = real.read(name)
    raw.crop(0, raw.times[-1] - 1).set_annotations(None)
    place_electrodes(raw.info)
    return raw


@cache
def run(name):
    return real.filtered(unfiltered(name))


def infomax(raw):
    return fit_mne("extended Infomax", raw, tol=1e-3)


def sphering(raw):
    """Return the control: uncorrelated components that stay as near to the sensors as can be."""
    ica = ICA(method="infomax", max_iter=1, random_state=0).fit(raw)
    ica.mixing_matrix_ = ica.pca_components_ * np.sqrt(ica.pca_explained_variance_)[:, np.newaxis]
    ica.unmixing_matrix_ = np.linalg.inv(ica.mixing_matrix_)
    return ica


METHODS = {
    "Extended Infomax": infomax,
    "`SubbandICA()`": lambda raw: SubbandICA().fit(raw),
    "`ThinICA()`": lambda raw: ThinICA().fit(raw),
    "Sphering": sphering,
}


@cache
def fitted(method, name):
    return METHODS[method](run(name))


def filters(ica):
    return ica.filters_ if hasattr(ica, "filters_") else filters_of(ica)


def gain(ica, data, axes):
    """Return how much more mutual information a fit removes than the principal ``axes``."""
    ours, theirs = (metrics.mutual_information_reduction(one, data) for one in (filters(ica), axes))
    return ours - theirs


def n_brain(ica, raw):
    """Count the components that ICLabel calls brain, on the average reference that it expects."""
    from mne_icalabel.iclabel import iclabel_label_components

    return (iclabel_label_components(raw, ica, inplace=False).argmax(axis=1) == 0).sum()


def judge(method, pair):
    """Return a person's counts and gains, each the mean of learning on one run and on the other."""
    rows = []
    for own, other in pair, pair[::-1]:
        ica, raw, held_out = fitted(method, own), run(own), run(other).get_data()
        repeats = metrics.repeatability(ica, fitted(method, other), raw)[1]
        residuals = metrics.dipole_residual_variance(np.linalg.inv(filters(ica)), raw.info)
        axes = np.linalg.eigh(np.cov(raw.get_data()))[1].T
        within = [gain(ica, real.band(held_out, 160, *band), axes) for band in BANDS]
        counts = (repeats > 0.9).sum(), (residuals < 0.1).sum(), n_brain(ica, raw)
        rows.append([*counts, np.mean(within), gain(ica, held_out, axes)])
    return np.mean(rows, axis=0)


def quality():
    names = ["Repeating", "Dipolar", "ICLabel's brain", "Gain within bands", "Broadband gain"]
    for group, pairs in PEOPLE.items():
        found = {method: np.array([judge(method, pair) for pair in pairs]) for method in METHODS}
        table = Table(f"People {group}: mean of {len(pairs)}", ["Method", *names])
        for method, values in found.items():
            table.add(method, *(f"{mean:.1f}" for mean in values.mean(axis=0)))
        yield table
        table = Table(f"People {group}: `SubbandICA()` / extended Infomax", ["Person", *names])
        for pair, ours, theirs in zip(
            pairs, found["`SubbandICA()`"], found["Extended Infomax"], strict=True
        ):
            table.add(
                pair[0][:4], *(f"{a:.1f} / {b:.1f}" for a, b in zip(ours, theirs, strict=True))
            )
        yield table


def spread(values):
    return f"{np.median(values):.2f} ({np.min(values):.2f})"


def blinks():
    columns = ["Run", "r with Infomax's blink", "Ours with Fpz", "Infomax's with Fpz"]
    table = Table("The blink's component; Fpz at 1 to 8 Hz", columns)
    for name in ASIDE + ALSO_ASIDE:
        raw = run(name)
        forehead = real.blink_peaks(raw)[0]
        ours, theirs = (
            fitted(method, name).get_sources(raw).get_data()
            for method in ("`SubbandICA()`", "Extended Infomax")
        )
        index, their_share = metrics.match_sources(theirs, forehead)
        own, likeness = metrics.match_sources(ours, theirs[index])
        table.add(name, likeness[0], metrics.match_sources(ours[own], forehead)[1][0], *their_share)
    yield table


def drifts():
    columns = ["Drift of 200 µV", "Among all components", "Among the 15 largest"]
    title = "The 15 largest components of high-passed data, found with no filter: median r (worst)"
    table = Table(title, columns)
    kinds = {
        "None": {"size": 0},
        "Random walks under 0.3 Hz": {},
        "Random walks at all frequencies": {"cutoff": None},
    }
    for kind, options in kinds.items():
        found = []
        for name in ASIDE:
            ica = SubbandICA().fit(
                with_drifts(unfiltered(name), np.random.default_rng(0), **options)
            )
            sources, wanted = (
                one.get_sources(run(name)).get_data()
                for one in (ica, fitted("`SubbandICA()`", name))
            )
            found.append(
                [np.median(metrics.match_sources(sources[:n], wanted[:15])[1]) for n in (None, 15)]
            )
        table.add(kind, *map(spread, np.transpose(found)))
    yield table


def cleaning():
    columns = ["`ica=`", "Blink's wave left, %", "Alpha changed, %", "Error on planted blinks, %"]
    table = Table("`clean` on people set aside: median (worst)", columns)
    raws, rng, planted = (
        [real.read(name) for name in ASIDE + ALSO_ASIDE],
        np.random.default_rng(0),
        [],
    )
    for name in "S004R02", "S050R02":
        base = run(name)
        for size in 90e-6, 150e-6, 250e-6:
            course = size * real.blink_train(base.times, rng)
            raw = real.filtered(
                real.plant(unfiltered(name), real.blink_map(base, "S002R01"), course)
            )
            planted.append((raw, base.get_data()))
    for cls in ThinICA, SubbandICA:
        pairs = [(raw, clean(raw, ica=cls())[0]) for raw in raws]
        left = [measures.blink_left(*pair, real.blink_peaks(pair[0])[1])[1] for pair in pairs]
        alpha = [abs(measures.alpha_change(*pair)) for pair in pairs]
        errors = [real.error(clean(raw, ica=cls())[0].get_data(), truth) for raw, truth in planted]
        cells = [f"{100 * np.median(x):.1f} ({100 * max(x):.1f})" for x in (left, alpha, errors)]
        table.add(f"`{cls.__name__}()`", *cells)
    yield table


def speed():
    columns = [
        "Run",
        "Infomax, s",
        "`SubbandICA()`, s",
        "Times faster",
        "`SubbandICA(5)` / `ThinICA(5)`",
    ]
    table = Table("64 channels, two minutes", columns)
    for name in ASIDE:
        raw = run(name)
        fits = infomax, SubbandICA().fit, SubbandICA(5).fit, ThinICA(5).fit
        theirs, ours, few, thin = (timed(partial(fit, raw))[0] for fit in fits)
        table.add(name, theirs, ours, theirs / ours, few / thin)
    yield table


def cost():
    columns = [
        "Data",
        "P",
        "Array, s",
        "Raw, s",
        "Epochs of 2 s, s",
        "Raw / `ThinICA`",
        "Memory / data",
    ]
    table = Table("Sub-band ICA by the form and size of its input", columns)
    recordings = {
        "19 × 10 s": simulate_raw(n_channels=19, duration=10),
        "64 × 10 min": simulate_raw(duration=600),
        "306 × 2 min": simulate_raw("meg", duration=120),
    }
    for name, simulation in recordings.items():
        raw = real.filtered(simulation.raw).pick("data")
        X, epochs = raw.get_data(), mne.make_fixed_length_epochs(raw, 2.0, preload=True)
        for count in 5, None:
            ica = SubbandICA(count)
            fits = partial(subband_ica, X, count), partial(ica.fit, raw), partial(ica.fit, epochs)
            seconds = [timed(fit)[0] for fit in fits]
            thin = timed(partial(ThinICA(count).fit, raw))[0]
            memory = 1e6 * peak_megabytes(fits[1]) / X.nbytes
            table.add(name, count or "all", *seconds, seconds[1] / thin, memory)
    yield table


SECTIONS = {f"subband-{f.__name__}": f for f in (quality, blinks, drifts, cleaning, speed, cost)}
