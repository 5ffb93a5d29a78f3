"""Fits against the peers, and every call against its counterpart in MNE, with quality beside."""

import tempfile
from functools import cache, partial
from pathlib import Path

import mne
import numpy as np
from mne.preprocessing import ICA

from mne_thinica import SubbandICA, ThinICA, clean, read_ica, thin_ica
from mne_thinica.metrics import match_sources, mutual_information_reduction
from mne_thinica.pipeline.report.page import write_report
from mne_thinica.simulation import simulate_raw

from . import peers
from . import recordings as real
from .harness import Table, peak_megabytes, timed

TOLERANCES = (0.3, 0.1, 0.03, 0.01, 3e-3, 1e-3, 3e-4, 1e-4, 1e-5)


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


def loosest(name, raw, n_components, quality, wanted):
    """Return the fit function at the loosest tolerance that reaches a quality, or None."""
    for tol in TOLERANCES:
        fit = partial(peers.fit_mne, name, raw, n_components, tol)
        if quality(fit()) >= wanted:
            return tol, fit
    return None, None


def headline():
    for kind, n_channels in (("eeg", 64), ("meg", 306)):
        raw, blink = simulated(kind, n_channels, 600)
        data, quality = raw.get_data(), partial(blink_found, raw=raw, blink=blink)
        table = Table(
            f"Simulated {kind.upper()}, {n_channels} channels × 150,000 samples",
            ["Fit", "Seconds", "Times ours", "Extra memory, MB", "Blink r"],
        )
        ours, fit = timed(lambda raw=raw: ThinICA(5).fit(raw), 5)
        fits = {
            "`ThinICA(5)`": lambda raw=raw: ThinICA(5).fit(raw),
            "`SubbandICA(5)`": lambda raw=raw: SubbandICA(5).fit(raw),
            "`IterativeDSS`, 5": partial(peers.fit_dss, data, 5),
        }
        for name in ("FastICA", "Picard", "Infomax"):
            fits[f"`ICA(20)`, {name}"] = partial(peers.fit_mne, name, raw, 20)
        for name in ("FastICA", "Picard", "Infomax"):
            tol, function = loosest(name, raw, 20, quality, quality(fit) - 0.01)
            fits |= {f"`ICA(20)`, {name}, tol={tol}": function} if function else {}
        for name, function in fits.items():
            seconds, fit = (ours, fit) if not table.rows else timed(function, 3)
            memory = "-" if "Infomax" in name else f"{peak_megabytes(function):.0f}"
            table.add(name, seconds, seconds / ours, memory, f"{quality(fit):.3f}")
        seconds, _ = timed(partial(np.cov, data))
        table.add(
            "`np.cov`", seconds, seconds / ours, f"{peak_megabytes(partial(np.cov, data)):.0f}", "-"
        )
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
        theirs, blink = timed(partial(peers.infomax_blink, raw))
        found = [
            blink_found(ica.fit(raw), raw, blink)
            for ica in (ThinICA(5), ThinICA(10), SubbandICA(10))
        ]
        table.add(
            name, *(f"{r:.3f}" for r in found), timed(partial(ThinICA(10).fit, raw))[0], theirs
        )
    yield table


def full_decomposition():
    table = Table(
        "Real EEG, P = N. Gain is mutual information reduction over PCA; "
        "matched is the faster peer at the loosest tolerance that gives 99% of the lower gain",
        ["Recording", "Ours, s", "FastICA, s", "Picard, s", "Times faster", "Matched, times faster",
         "Gain, % of the better peer's", "% of extended Infomax's"],
    )  # fmt: skip
    for name in real.BLINKING + real.CLINICAL[:1]:
        raw = real.filtered(real.read(name).drop_channels(["ECG ECG", "EEG A2-A1"], "ignore"))

        def gain(ica, raw=raw):
            filters = ica.filters_ if isinstance(ica, ThinICA) else peers.filters_of(ica)
            return mutual_information_reduction(filters, raw.get_data(), over_pca=True)

        ours, ica = timed(partial(ThinICA().fit, raw))
        defaults = [timed(partial(peers.fit_mne, peer, raw)) for peer in ("FastICA", "Picard")]
        # A peer that never reaches our gain is held to its own best instead.
        best = max(gain(fit) for _, fit in defaults)
        wanted = 0.99 * min(gain(ica), best)
        matched = [loosest(peer, raw, None, gain, wanted)[1] for peer in ("FastICA", "Picard")]
        seconds = [pair[0] for pair in defaults]
        quickest = min([timed(function)[0] for function in matched if function] + seconds)
        infomax = gain(peers.fit_mne("extended Infomax", raw))
        shares = [f"{100 * gain(ica) / other:.1f}" for other in (best, infomax)]
        table.add(name, ours, *seconds, min(seconds) / ours, quickest / ours, *shares)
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
    cleaned, eyes = clean(raw)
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
        "fit, P = 20 (or N)": fits(raw, count),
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
        "report": (
            partial(write_report, folder / "x.html", raw, cleaned, eyes, overwrite=True),
            None,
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
    "full": full_decomposition,
    "calls": every_call,
}
