"""Sub-band ICA on known mixtures: the paper's two experiments, and coupled rhythms."""

from itertools import product

import mne
import numpy as np
import pywt
from scipy import linalg, signal
from scipy.io import wavfile

from mne_thinica import subband_ica, thin_ica
from mne_thinica.core.signal.packets import Node, Packets
from mne_thinica.metrics import amari_error
from truth.mixtures import SFREQ, coupled_rhythms, shared_noise, shared_sine, standardised
from truth.recordings import data_folder

from .harness import Table
from .peers import filters_of, fit_mne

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


def read_speech():
    files = sorted((data_folder() / "speech").glob("*.wav"))
    return np.concatenate([wavfile.read(file)[1] for file in files]).astype(float)


def sine():
    speech = read_speech()
    cases = {
        f"{f} rad, amplitude {a}": draw(shared_sine, frequency=f, amplitude=a, speech=speech)
        for a in (1, 3)
        for f in (0.41, 2.14)
    }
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


def by_wavelets_alone(X):
    """Return X rebuilt as the paper does, from the leaves that its threshold keeps."""
    kept = subband_ica(X, select="threshold", level=5).bands["kept"]
    nodes = [Node(5, (place,)) for place in np.flatnonzero(kept).tolist()]
    return Packets(pywt.Wavelet("sym8")).rebuild(X, nodes), nodes


def causes():
    """Part what the paper's threshold loses by its choice of bands, and by its wavelet's leaks."""
    columns = ["Sine", "Loses the tone, %", "Sine left by wavelets, %", "FastICA, wavelets alone"]
    columns += ["FastICA, with ideal filters", 'select="threshold"']
    table = Table(f"The paper's threshold: median (worst) Amari error of {DRAWS} draws", columns)
    speech, packets = read_speech(), Packets(pywt.Wavelet("sym8"))
    for frequency, amplitude in product((0.41, 2.14), (1, 3)):
        draws = draw(shared_sine, frequency=frequency, amplitude=amplitude, speech=speech)
        wave, lost, left = np.sin(frequency * np.arange(draws[0][0].shape[1])), [], []
        for seed, (X, _) in enumerate(draws):
            nodes = by_wavelets_alone(X)[1]
            alone, mixing = shared_sine(np.random.default_rng(seed), amplitude=0, speech=speech)
            lost.append(packets.rebuild(np.linalg.solve(mixing, alone)[0], nodes).var() < 0.5)
            left.append(packets.rebuild(wave, nodes).std() / wave.std())
        methods = (
            lambda X: fastica(by_wavelets_alone(X)[0]),
            ours(select="threshold", level=5, contrast=fastica),
            ours(select="threshold", level=5),
        )
        found = [summary(errors(method, draws)) for method in methods]
        name = f"{frequency} rad, amplitude {amplitude}"
        table.add(name, 100 * np.mean(lost), 100 * np.median(left), *found)
    draws = draw(shared_sine, amplitude=0, speech=speech)
    plain = [summary(errors(one, draws)) for one in (fastica, lambda X: thin_ica(X).filters)]
    table.add("None, and no filter", "", "", plain[0], *plain)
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


SECTIONS = {f"subband-{f.__name__}": f for f in (sine, causes, pictures, rhythms)}
