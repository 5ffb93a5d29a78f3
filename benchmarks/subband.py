"""Sub-band ICA: the paper's two experiments, coupled rhythms, real EEG, and its cost."""

import mne
import numpy as np
import pywt
from scipy import linalg, signal
from scipy.io import wavfile

from mne_thinica import SubbandICA, ThinICA, subband_ica, thin_ica
from mne_thinica.metrics import amari_error
from mne_thinica.simulation import simulate_raw

from .harness import Table, data_folder, peak_megabytes, timed
from .mixtures import SFREQ, coupled_rhythms, shared_noise, shared_sine, standardised
from .peers import filters_of, fit_mne
from .recordings import BLINKING, CLINICAL, EYES_CLOSED, filtered, read

DRAWS = 20


def fastica(X):
    from sklearn.decomposition import FastICA

    return FastICA(random_state=0).fit(X.reshape(len(X), -1).T).components_


def innovations(X, order=10):
    """Return the errors of one linear predictor that all channels share."""
    X = standardised(X.reshape(len(X), -1))
    products = np.array([np.vdot(X[:, lag:], X[:, : X.shape[1] - lag]) for lag in range(order + 1)])
    predictor = linalg.solve_toeplitz(products[:-1], products[1:])
    return signal.lfilter(np.r_[1, -predictor], 1, X)[:, order:]


def high_passed(X):
    """Return the upper half band of time series, or the differences along a picture's rows."""
    return pywt.dwt(X, "sym8")[1] if X.ndim == 2 else np.diff(X)


def extended_infomax(X):
    raw = mne.io.RawArray(X, mne.create_info(len(X), SFREQ, "eeg"))
    return filters_of(fit_mne("extended Infomax", raw, len(X)))


def ours(**options):
    return lambda X: subband_ica(X, ndim=X.ndim - 1, **options).filters


def errors(method, draws):
    """Return the Amari error of each draw, with the outputs at unit variance for every method."""
    found = []
    for X, mixing in draws:
        filters = method(X)
        spreads = (filters @ X.reshape(len(X), -1)).std(axis=1, keepdims=True)
        found.append(amari_error(filters / spreads, mixing))
    return np.array(found)


def summary(values):
    return f"{np.median(values):.4f} ({values.max():.4f})"


def draw(simulate, **options):
    return [simulate(np.random.default_rng(seed), **options) for seed in range(DRAWS)]


def compare(title, level, cases):
    """Run our rules and the paper's baselines on each list of draws."""
    methods = {
        "subband_ica": ours(),
        'select="threshold"': ours(select="threshold", level=level),
        'select="threshold", decimated': ours(select="threshold", level=level, decimated=True),
        'select="node"': ours(select="node", level=level),
        "FastICA": fastica,
        "FastICA on innovations": lambda X: fastica(innovations(X)),
        "FastICA after a high-pass": lambda X: fastica(high_passed(X)),
    }
    table = Table(f"{title}: median (worst) Amari error of {DRAWS} draws", ["Method", *cases])
    for name, method in methods.items():
        table.add(name, *(summary(errors(method, draws)) for draws in cases.values()))
    return table


def sine():
    files = sorted((data_folder() / "speech").glob("*.wav"))
    speech = np.concatenate([wavfile.read(file)[1] for file in files]).astype(float)
    cases = {f"{f} rad": draw(shared_sine, frequency=f, speech=speech) for f in (0.41, 2.14)}
    yield compare("A shared sine", 5, cases)
    amplitudes = (0.1, 0.3, 3.0, 10.0)
    columns = ["Frequency (rad)", *(f"Amplitude {amplitude:g}" for amplitude in amplitudes)]
    table = Table("Other sines: median (worst) Amari error of subband_ica", columns)
    for frequency in (0.08, 0.41, np.pi / 2, 2.14, 3.0):
        cases = [
            draw(shared_sine, frequency=frequency, amplitude=a, speech=speech) for a in amplitudes
        ]
        table.add(frequency, *(summary(errors(ours(), draws)) for draws in cases))
    yield table


def pictures():
    yield compare("Pictures with shared noise", 2, {"256 × 256": draw(shared_noise)})


def rhythms():
    columns = ["Background", "subband_ica", "thin_ica", "Extended Infomax", "Infomax / subband_ica"]
    table = Table(f"Coupled rhythms: median (worst) Amari error of {DRAWS} draws", columns)
    for background in ("white", "coloured"):
        draws = draw(coupled_rhythms, background=background)
        methods = ours(), lambda X: thin_ica(X).filters, extended_infomax
        found = [errors(method, draws) for method in methods]
        table.add(background, *map(summary, found), np.median(found[2]) / np.median(found[0]))
    yield table


def safety():
    columns = ["Recording", "Bands dropped", "Equals ThinICA(10)"]
    table = Table("SubbandICA(10) on real EEG", columns)
    for name in (*BLINKING, *EYES_CLOSED, *CLINICAL):
        raw = filtered(read(name))
        ica = SubbandICA(10).fit(raw)
        is_thin = np.array_equal(ica.filters_, ThinICA(10).fit(raw).filters_)
        table.add(name, (~ica.bands_["kept"]).sum(), is_thin)
    yield table
    table = Table(
        "Independent sources: median (worst) Amari error", ["Method", "Sine's", "Rhythm's"]
    )
    cases = [draw(simulate, amplitude=0) for simulate in (shared_sine, coupled_rhythms)]
    for name, method in {"subband_ica": ours(), "thin_ica": lambda X: thin_ica(X).filters}.items():
        table.add(name, *(summary(errors(method, draws)) for draws in cases))
    yield table


def cost():
    eeg = filtered(simulate_raw(duration=600).raw)
    coupled = coupled_rhythms(np.random.default_rng(0), count=64, n_times=eeg.n_times)[0]
    coupled = mne.io.RawArray(1e-6 * coupled, eeg.info)
    picard = timed(lambda: fit_mne("Picard", eeg, 20))[0]
    columns = ["Fit", "Nodes", "Seconds", "Times faster than Picard", "Peak memory / data"]
    table = Table("Sub-band ICA of 64 channels × 150,000 samples", columns)
    table.add("Picard, 20 components", "", picard, 1.0, "")
    fits = {
        "SubbandICA(5)": (SubbandICA(5), eeg),
        "the same, on coupled rhythms": (SubbandICA(5), coupled),
        **{f"level={n}": (SubbandICA(5, level=n), eeg) for n in (3, 8)},
        **{
            f'select="threshold", level={n}': (SubbandICA(5, select="threshold", level=n), eeg)
            for n in (3, 7)
        },
    }
    for name, (ica, raw) in fits.items():
        seconds = timed(lambda ica=ica, raw=raw: ica.fit(raw))[0]
        megabytes = peak_megabytes(lambda ica=ica, raw=raw: ica.fit(raw))
        share = megabytes / (8e-6 * raw.n_times * len(raw.ch_names))
        table.add(name, len(ica.tree_), seconds, picard / seconds, share)
    yield table


SECTIONS = {f"subband-{f.__name__}": f for f in (sine, pictures, rhythms, safety, cost)}
