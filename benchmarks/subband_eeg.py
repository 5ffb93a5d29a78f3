"""Sub-band ICA on real EEG: the blink, drifts and mains, what it cleans, and what it costs."""

from functools import cache, partial

import numpy as np

from mne_thinica import SubbandICA, ThinICA, clean, metrics
from mne_thinica.adapters.positions import place_electrodes
from mne_thinica.simulation import simulate_raw
from truth import measures
from truth import recordings as real
from truth.mixtures import with_drifts

from .harness import Table, peak_megabytes, timed
from .peers import fit_mne

# No setting was chosen on these people.
ASIDE = [f"S{person:03}R{run:02}" for person in (4, 8, 17) for run in (3, 4)]
ALSO_ASIDE = ["S009R03", "S012R03", "S019R03", "S022R03"]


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


METHODS = {
    "Extended Infomax": infomax,
    "`SubbandICA()`": lambda raw: SubbandICA().fit(raw),
    "`SubbandICA(10)`": lambda raw: SubbandICA(10).fit(raw),
}


@cache
def fitted(method, name):
    return METHODS[method](run(name))


def repeats():
    table = Table("Components that come back in a second run, r > 0.9", ["Person", *METHODS])
    for first, second in zip(ASIDE[::2], ASIDE[1::2], strict=True):
        pairs = [(fitted(method, first), fitted(method, second)) for method in METHODS]
        found = [metrics.repeatability(*pair, run(first))[1] for pair in pairs]
        table.add(first[:4], *((one > 0.9).sum() for one in found))
    yield table


def spread(values):
    return f"{np.median(values):.2f} ({np.min(values):.2f})"


def blinks():
    table = Table(
        "The correlation with Infomax's blink", ["Run", "P = 64", "P = 10", "Its r with Fpz"]
    )
    for name in ASIDE + ALSO_ASIDE:
        theirs, *ours = (fitted(one, name).get_sources(run(name)).get_data() for one in METHODS)
        index, share = metrics.match_sources(theirs, real.blink_peaks(run(name))[0])
        table.add(name, *(metrics.match_sources(one, theirs[index])[1][0] for one in ours), *share)
    yield table


def drifts():
    def with_mains(raw, rng):
        waves = np.sin(2 * np.pi * (60 * raw.times + rng.random((len(raw.ch_names), 1))))
        return raw.apply_function(lambda data: data + 300e-6 * waves, channel_wise=False)

    columns = ["Added", "Median r (worst run)", "Components that are mostly 59 to 61 Hz: most"]
    table = Table("The ten best components of high-passed data, in a fit with no filter", columns)
    kinds = {
        "Nothing": lambda raw, rng: raw,
        "Drifts of 200 µV under 0.3 Hz": with_drifts,
        "Mains of 300 µV": with_mains,
    }
    for kind, spoil in kinds.items():
        found, counts = [], []
        for name in ASIDE:
            raw = spoil(unfiltered(name), np.random.default_rng(0))
            ica = SubbandICA().fit(raw)
            sources, wanted = (
                one.get_sources(run(name)).get_data()
                for one in (ica, fitted("`SubbandICA(10)`", name))
            )
            found.append(np.median(metrics.match_sources(sources, wanted)[1]))
            own = ica.get_sources(real.filtered(raw)).get_data()
            counts.append((real.band(own, 160, 59, 61).var(axis=1) > own.var(axis=1) / 2).sum())
        table.add(kind, spread(found), max(counts))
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
    table = Table("64 channels, two minutes", ["Run", "Infomax, s", "Ours, s", "Times faster"])
    for name in ASIDE:
        theirs, ours = (timed(partial(fit, run(name)))[0] for fit in (infomax, SubbandICA().fit))
        table.add(name, theirs, ours, theirs / ours)
    yield table


def cost():
    columns = ["Data", "Seconds", "Times that of `ThinICA()`", "Memory / data"]
    table = Table("Sub-band ICA by the size of its input", columns)
    recordings = {
        "19 × 10 s": simulate_raw(n_channels=19, duration=10),
        "64 × 10 min": simulate_raw(duration=600),
        "306 × 2 min": simulate_raw("meg", duration=120),
    }
    for name, simulation in recordings.items():
        raw = real.filtered(simulation.raw).pick("data")
        ours, thin = (timed(partial(cls().fit, raw))[0] for cls in (SubbandICA, ThinICA))
        memory = 1e6 * peak_megabytes(partial(SubbandICA().fit, raw)) / raw.get_data().nbytes
        table.add(name, ours, ours / thin, memory)
    yield table


SECTIONS = {f"subband-{f.__name__}": f for f in (repeats, blinks, drifts, cleaning, speed, cost)}
