"""A full decomposition (P = N) against AMICA, FastICA and Picard."""

from functools import cache, partial
from importlib.util import find_spec

import numpy as np

from mne_thinica import ThinICA, thin_ica
from mne_thinica.metrics import amari_error, mutual_information_reduction
from truth import recordings as real
from truth.mixtures import resonators, standardised
from truth.recordings import MissingData

from . import peers
from .harness import Table, timed

# Each recording, and the one on which its filters are tried. No setting was chosen on the last 3.
RUNS = {
    "S001R03": "S001R04",
    "S003R03": "S003R01",
    "S006R03": "S006R04",
    "S014R03": "S014R04",
    "biosemi32_rest": None,
    "Subject00_1": "Subject00_1",
    "S004R03": "S004R04",
    "S008R03": "S008R04",
    "S017R03": "S017R04",
}


@cache
def scalp_eeg(name):
    """Return the scalp channels, high-passed at 1 Hz."""
    raw = real.read(name).set_annotations(None)
    others = [ch for ch in raw.ch_names if ch.startswith(("EXG", "ECG", "EEG A2", "Status"))]
    return real.filtered(raw.drop_channels(others))


def minute(name, start=0):
    return scalp_eeg(name).copy().crop(start, start + 60, include_tmax=False)


def gain(ica, fitted, judged=None):
    """Return the mutual information that a fit removes, beyond the fitted data's PCA, in nats."""
    filters = ica.filters_ if isinstance(ica, ThinICA) else peers.filters_of(ica)
    axes = np.linalg.eigh(np.cov(fitted.get_data()))[1][:, -len(filters) :]
    data = (fitted if judged is None else judged).get_data()
    return mutual_information_reduction(filters @ axes, axes.T @ data)


def against_amica():
    if not find_spec("jamica"):
        raise MissingData("install jamica, and MNE 1.13 or later")
    table = Table(
        "One minute of real EEG, P = N, against AMICA at 1,000 iterations; gains in nats",
        ["Recording", "Channels", "Ours, s", "AMICA, s", "Times faster", "Gain, % of AMICA's",
         "Held out: ours", "Held out: AMICA"],
    )  # fmt: skip
    for name, other in RUNS.items():
        raw = minute(name)
        ours, ica = timed(partial(ThinICA().fit, raw))
        theirs, amica = timed(partial(peers.fit_amica, raw))
        share, held = f"{100 * gain(ica, raw) / gain(amica, raw):.1f}", ["-", "-"]
        if other:
            unseen = minute(other, 60 if other == name else 0)
            held = [f"{gain(fit, raw, unseen):.2f}" for fit in (ica, amica)]
        table.add(name, len(raw.ch_names), ours, theirs, theirs / ours, share, *held)
    yield table


def against_fastica_and_picard():
    table = Table(
        "Real EEG, P = N. Matched is the faster peer at the loosest tolerance that gives 99% of "
        "the lower gain",
        ["Recording", "Channels", "Ours, s", "FastICA, s", "Picard, s", "Times faster",
         "Matched, times faster", "Gain, % of the better peer's"],
    )  # fmt: skip
    inputs = {name: minute(name) for name in RUNS} | {
        "Subject00_1, 3 min": scalp_eeg("Subject00_1")
    }
    for name, raw in inputs.items():
        quality = partial(gain, fitted=raw)
        ours, ica = timed(partial(ThinICA().fit, raw))
        defaults = [timed(partial(peers.fit_mne, peer, raw)) for peer in ("FastICA", "Picard")]
        seconds, best = [pair[0] for pair in defaults], max(quality(fit) for _, fit in defaults)
        # A peer that never reaches our gain is held to its own best instead.
        wanted, quickest = 0.99 * min(quality(ica), best), min(seconds)
        for peer in ("FastICA", "Picard"):
            if found := peers.loosest(peer, raw, None, quality, wanted, quickest):
                quickest = found.seconds
        ratios = min(seconds) / ours, quickest / ours
        share = f"{100 * quality(ica) / best:.1f}"
        table.add(name, len(raw.ch_names), ours, *seconds, *ratios, share)
    yield table


def known_sources():
    from sklearn.decomposition import FastICA

    shape = 12, 10_000
    laws = {
        "Laplace": lambda rng: rng.laplace(size=shape),
        "Logistic": lambda rng: rng.logistic(size=shape),
        "Uniform": lambda rng: rng.uniform(size=shape),
        "Skewed (gamma, 8)": lambda rng: rng.gamma(8, size=shape),
        "Binary": lambda rng: rng.choice([-1.0, 1.0], shape),
        "Gaussian rhythms": lambda rng: resonators(*shape, rng),
    }
    methods = {
        "`thin_ica`": lambda X: thin_ica(X).filters,
        "`orthogonal=True`": lambda X: thin_ica(X, orthogonal=True).filters,
        "FastICA": lambda X: FastICA(whiten_solver="eigh", random_state=0).fit(X.T).components_,
    }
    table = Table("Amari error, median (worst) of 10 draws", ["Sources", *methods])
    for name, draw in laws.items():
        errors = []
        for rng in map(np.random.default_rng, range(100, 110)):
            mixing = rng.standard_normal((shape[0], shape[0]))
            X = mixing @ standardised(draw(rng))
            errors.append([amari_error(method(X), mixing) for method in methods.values()])
        table.add(name, *(f"{np.median(e):.4f} ({max(e):.4f})" for e in np.transpose(errors)))
    yield table


SECTIONS = {
    "known-sources": known_sources,
    "amica": against_amica,
    "full": against_fastica_and_picard,
}
