"""Fits against the peers, and every call against its counterpart in MNE, with quality beside."""

import tempfile
from functools import cache, partial
from pathlib import Path

import mne
import numpy as np
from mne.preprocessing import ICA

from mne_thinica import SubbandICA, ThinICA, clean, read_ica, thin_ica
from mne_thinica.metrics import match_sources
from mne_thinica.simulation import simulate_raw
from truth import recordings as real
from truth.peers import infomax_blink

from . import peers
from .harness import Table, timed


@cache
def simulated(kind, n_channels, duration):
    """Return a high-passed recording at 250 Hz whose only artifact is a blink, and that blink."""
    truth = simulate_raw(kind, n_channels=n_channels, duration=duration, artifacts=["blink"], rng=7)
    return real.filtered(truth.raw), mne.filter.filter_data(truth.sources["blink"], 250, 1, None)


def blink_found(fit, raw, blink):
    """Return the best correlation with the blink, for any of the tools' results."""
    if isinstance(fit, ICA):
        sources = fit.get_sources(raw).get_data()
    else:
        sources = fit.transform(raw.get_data())
    return match_sources(sources, blink)[1][0]


def headline():
    for kind, n_channels in (("eeg", 64), ("meg", 306)):
        raw, blink = simulated(kind, n_channels, 600)
        data, quality = raw.get_data(), partial(blink_found, raw=raw, blink=blink)
        table = Table(
            f"Simulated {kind.upper()}, {n_channels} channels × 150,000 samples",
            ["Fit", "Seconds", "Times ours", "Blink r"],
        )
        results = {
            "`ThinICA(5)`": timed(partial(ThinICA(5).fit, raw), 5),
            "`IterativeDSS`, 5": timed(partial(peers.fit_dss, data, 5), 3),
        }
        ours, ica = results["`ThinICA(5)`"]
        for name in ("FastICA", "Picard", "Infomax"):
            results[f"`ICA(20)`, {name}"] = timed(partial(peers.fit_mne, name, raw, 20))
            if found := peers.loosest(name, raw, 20, quality, quality(ica) - 0.01):
                results[f"`ICA(20)`, {name}, tol={found.tol}"] = found.seconds, found.ica
        for name, (seconds, fit) in results.items():
            table.add(name, seconds, seconds / ours, f"{quality(fit):.3f}")
        seconds, _ = timed(partial(np.cov, data))
        table.add("`np.cov`", seconds, seconds / ours, "-")
        yield table


def real_blinks():
    table = Table(
        "Real EEG, no hint: correlation with extended Infomax's blink",
        [
            "Recording",
            "`ThinICA(5)`",
            "`ThinICA(10)`",
            "`SubbandICA(10)`",
            "`ThinICA(10)`, s",
            "Infomax, s",
        ],
    )
    for name in real.BLINKING:
        raw = real.filtered(real.read(name))
        theirs, blink = timed(partial(infomax_blink, raw))
        found = [
            blink_found(ica.fit(raw), raw, blink)
            for ica in (ThinICA(5), ThinICA(10), SubbandICA(10))
        ]
        table.add(
            name, *(f"{r:.3f}" for r in found), timed(partial(ThinICA(10).fit, raw))[0], theirs
        )
    yield table


SIZES = {
    "8 × 10 s": ("eeg", 8, 10),
    "64 × 10 min": ("eeg", 64, 600),
    "306 × 10 min": ("meg", 306, 600),
}


def calls(raw, folder):
    """Return, by name, our call and MNE's counterpart or None."""
    epochs = mne.make_fixed_length_epochs(raw, 2, preload=True)
    raw.save(folder / "x_raw.fif", overwrite=True)
    on_disk, data, scratch = mne.io.read_raw(folder / "x_raw.fif"), raw.get_data(), raw.copy()
    evoked, count = epochs.average(), min(20, len(data))
    ours, theirs = ThinICA(5).fit(raw), peers.fit_mne("FastICA", raw, 5)
    ours.exclude = theirs.exclude = [0]
    path, front = folder / "x-ica.fif", raw.ch_names[0]

    ours.save(folder / "y-ica.fif")

    def both(method, *arguments, **options):
        return [partial(getattr(ica, method), *arguments, **options) for ica in (ours, theirs)]

    def fits(inst, n_components):
        return partial(ThinICA(n_components).fit, inst), partial(
            peers.fit_mne, "FastICA", inst, n_components
        )

    table = {
        "`thin_ica`, P = 5": (partial(thin_ica, data, 5), None),
        "fit, P = 1": (partial(ThinICA(1).fit, raw), None),
        "fit, P = 5": fits(raw, 5),
        "fit, P = 5, on disk": fits(on_disk, 5),
        "fit, P = 5, Epochs": fits(epochs, 5),
        "fit, P = 20 (or N)": (partial(ThinICA(count).fit, raw), None),
        "fit, P = N": (partial(ThinICA().fit, raw), None),
    }
    for contrast in ("kurtosis", "sobi", "jade"):
        ica = ThinICA(5, contrast=contrast, rank=min(len(data), 64))
        table[f"fit, `{contrast}`, N ≤ 64"] = partial(ica.fit, raw), None
    for select in ("auto", "node", "threshold"):
        table[f"sub-bands, `{select}`"] = partial(SubbandICA(5, select=select).fit, raw), None
    return table | {
        '`targets="eog"`': (partial(ThinICA(targets="eog").fit, raw), None),
        "`clean`": (partial(clean, raw), None),
        "`apply`": both("apply", scratch),
        "`apply`, by bands": (
            partial(clean(raw)[1].apply, scratch),
            partial(theirs.apply, scratch),
        ),
        "`apply`, Epochs": both("apply", epochs.copy()),
        "`apply`, Evoked": both("apply", evoked),
        "`apply`, wavelet": (partial(ours.apply, scratch, removal="wavelet"), None),
        "`get_sources`": both("get_sources", raw),
        "`get_sources`, Epochs": both("get_sources", epochs),
        "`find_bads_eog`": both("find_bads_eog", raw, front),
        "`find_artifacts`": (partial(ours.copy().find_artifacts, raw), None),
        "`save`": both("save", path, overwrite=True),
        "`read_ica`": (
            partial(read_ica, folder / "y-ica.fif"),
            partial(mne.preprocessing.read_ica, path),
        ),
        "`np.cov`": (partial(np.cov, data), None),
    }


def every_call():
    cells = {}
    for size in SIZES.values():
        raw, blink = simulated(*size)
        with tempfile.TemporaryDirectory() as folder:
            for name, (ours, theirs) in calls(raw, Path(folder)).items():
                seconds, result = timed(ours, 1, 15)
                cell = f"{1000 * seconds:.{0 if seconds > 0.01 else 1}f}"
                cell += f" ({timed(theirs, 1, 15)[0] / seconds:.2g}×)" if theirs else ""
                if name.startswith(("fit", "sub-bands", "`thin", "`targets")):
                    cell += f", r = {blink_found(result, raw, blink):.2f}"
                cells.setdefault(name, []).append(cell)
    yield Table(
        "Every call, in ms (times faster than MNE's counterpart; fits against FastICA), "
        "and the correlation with the planted blink",
        ["Call", *SIZES],
        [[name, *row] for name, row in cells.items()],
    )


SECTIONS = {
    "headline": headline,
    "blind-blinks": real_blinks,
    "calls": every_call,
}
