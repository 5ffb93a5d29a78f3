"""Dipoles that are planted in real EEG and in simulated MEG, and how well a fit finds them."""

from dataclasses import dataclass
from functools import cache, partial

import mne
import numpy as np
from scipy import signal

from mne_thinica import SubbandICA, ThinICA
from mne_thinica.adapters.positions import template_positions
from mne_thinica.core.data.linalg import unit_rows
from mne_thinica.core.tica.initialization import sphering
from mne_thinica.metrics import match_sources
from mne_thinica.simulation import simulate_raw
from mne_thinica.simulation.background import CENTRE, coloured_noise
from truth import planting
from truth import recordings as real
from truth.mixtures import standardised

from .harness import Table
from .peers import filters_of, fit_mne

COUNT = 8
# No setting was chosen on these people, nor on the seeds of the MEG.
PEOPLE = [f"S{number:03}R03" for number in (4, 8, 9, 12, 17, 19, 22)]
DONORS = ("S001R06", "S003R03", "S006R04", "S014R04", "S024R03", "S042R03")
RHYTHMS = ((4, 7), (8, 12), (15, 25))
GRID_MM = {"eeg": 3.0, "meg": 4.0}


@dataclass(frozen=True)
class Case:
    """High-passed data with planted sources: their places in metres, maps and time courses."""

    raw: mne.io.BaseRaw
    places: np.ndarray
    maps: np.ndarray
    courses: np.ndarray


def laplacian(name, rng, sfreq, n_times):
    """Return one electrode of a run less the mean of its four neighbours."""
    raw = planting.scalp(name)
    sites = template_positions(raw.info)
    centre = rng.choice(np.flatnonzero(sites[:, 2] > np.median(sites[:, 2])))
    near = raw.get_data(np.linalg.norm(sites - sites[centre], axis=1).argsort()[:5])
    course = signal.resample_poly(near[0] - near[1:].mean(axis=0), round(sfreq), 160)
    return np.resize(np.roll(course, rng.integers(len(course))), n_times)


def draw_courses(raw, person, rng):
    """Return three Laplacians of other people, three bursting rhythms and two evoked waves.

    Each has as much 1/f activity of its own.
    """
    times, sfreq = raw.times, raw.info["sfreq"]
    donors = rng.choice([name for name in DONORS if name[:4] != person[:4]], 3, replace=False)
    courses = [laplacian(name, rng, sfreq, len(times)) for name in donors]
    for band in RHYTHMS:
        envelope = coloured_noise(1, times, lambda f: 1 / (1 + (f / 0.5) ** 4), rng)[0]
        courses.append(real.band(rng.normal(size=len(times)), sfreq, *band) * envelope.clip(0))
    for width in rng.uniform(0.6, 1.4, 2):
        onsets = np.cumsum(rng.uniform(1, 2, int(times[-1])))
        courses.append(sum(planting.response((times - onset) / width) for onset in onsets))
    pink = coloured_noise(COUNT, times, lambda f: np.maximum(f, 1) ** -0.5, rng)
    parts = (
        mne.filter.filter_data(np.array(part, float), sfreq, 1, None) for part in (courses, pink)
    )
    return standardised(sum(map(standardised, parts)))


def _plant(raw, person, places, maps, rng):
    """Give each source 0.3 to 3% of the variance, and each sensor an error of 3% in its gain."""
    raw, maps = real.filtered(raw), maps * (1 + 0.03 * rng.standard_normal((len(maps), 1)))
    data, courses, scales = raw.get_data(), draw_courses(raw, person, rng), type_scales(raw)
    variances = 0.003 * 10 ** rng.random(COUNT) * (data / scales).var(axis=1).sum()
    maps = maps * variances**0.5 / np.linalg.norm(maps / scales, axis=0)
    raw[:] = data + maps @ courses
    return Case(raw, places, maps, courses)


def type_scales(raw):
    """Return a column with the standard deviation of each channel's type."""
    types = np.array(raw.get_channel_types())
    spreads = {kind: raw.get_data(kind).std() for kind in set(types.tolist())}
    return np.array([[spreads[kind]] for kind in types])


def eeg_case(name, seed, n_channels=64, seconds=None):
    """Plant dipoles of any orientation, 10 to 40 mm under the skull of a head that is no sphere."""
    rng = np.random.default_rng([seed, *name.encode()])
    raw = planting.scalp(name, n_channels).crop(0, seconds)
    _, _, centre, directions, radii = planting._head()
    chosen = rng.choice(np.flatnonzero(directions[:, 2] > 0), COUNT, replace=False)
    depths, moments = rng.uniform(0.01, 0.04, COUNT), unit_rows(rng.normal(size=(COUNT, 3)))
    places = centre + directions[chosen] * (radii[chosen] - depths)[:, np.newaxis]
    return _plant(raw, name, places, planting.dipole_maps(raw, chosen, depths, moments, rng), rng)


def meg_case(seed):
    """Plant dipoles in the simulator's 306 sensors, among its 612 sources and its artifacts."""
    rng = np.random.default_rng(seed)
    raw = simulate_raw("meg", sfreq=160, rng=rng).raw
    directions = unit_rows(rng.normal(size=(COUNT, 3)))
    directions[:, 2] = abs(directions[:, 2])
    places = CENTRE + directions * rng.uniform(0.04, 0.07, (COUNT, 1))
    fields = _fields(raw.info, places, None, mne.make_sphere_model(CENTRE, None))
    maps = np.einsum("sck,sk->cs", fields, rng.normal(size=(COUNT, 3)))
    return _plant(raw, "", places, maps, rng)


def _fields(info, places, trans, head):
    space = mne.setup_volume_source_space(pos={"rr": places, "nn": np.ones_like(places)})
    gains = mne.make_forward_solution(info, trans, space, head)["sol"]["data"]
    return gains.reshape(len(gains), len(places), 3).swapaxes(0, 1)


@cache
def _grid(names):
    """Return places in the brain, and a basis for the maps of each. MEG has no ``names``."""
    step = GRID_MM["eeg" if names else "meg"] / 1000
    offsets = np.mgrid[(slice(-0.096, 0.096, step),) * 3].reshape(3, -1).T + step / 2
    sizes = np.linalg.norm(offsets, axis=1)
    if names:
        head, trans, centre, directions, radii = planting._head()
        nearest = [(part @ directions.T).argmax(axis=1) for part in np.array_split(offsets, 50)]
        places = centre + offsets[sizes < radii[np.concatenate(nearest)] - 0.007]
        info = mne.create_info(list(names), 100.0, "eeg")
        sites = dict(zip(names, template_positions(info), strict=True))
        info.set_montage(mne.channels.make_dig_montage(sites, coord_frame="head"))
        fields = _fields(info, places, trans, head)
    else:
        info, places = simulate_raw("meg", duration=1).raw.info, CENTRE + offsets[sizes < 0.08]
        fields = _fields(info, places, None, mne.make_sphere_model(CENTRE, None))
    axes = np.linalg.svd(_comparable(fields, bool(names)), full_matrices=False)[0]
    return places, axes[..., : 3 if names else 2].astype(np.float32)


def _comparable(maps, is_eeg):
    """Give EEG the average reference, or keep the gradiometers, on the last axis but one."""
    return (
        maps - maps.mean(axis=-2, keepdims=True) if is_eeg else maps[..., np.arange(306) % 3 < 2, :]
    )


def locate(maps, raw):
    """Return the best dipole's place for each column, in the true head with nominal sensors."""
    places, axes = _grid(tuple(raw.ch_names) if "eeg" in raw else ())
    maps = unit_rows(_comparable(maps, "eeg" in raw).T).astype(np.float32)
    return places[np.square(maps @ axes).sum(axis=2).argmax(axis=0)]


def judge(case, filters, patterns):
    """Return each source's error in mm, and its correlation over that of the best linear filter.

    A source is matched by its time course, and located by that component's map.
    """
    data = case.raw.get_data()
    indices, correlations = match_sources(filters @ data, case.courses)
    data = standardised(data)
    best = np.linalg.lstsq(data @ data.T, data @ case.courses.T)[0].T @ data
    errors = np.linalg.norm(locate(patterns[:, indices], case.raw) - case.places, axis=1)
    return 1000 * errors, correlations / best.std(axis=1)


def is_missed(errors, shares):
    return (errors > 10) | (shares < 0.8)


def _with_inverse(filters):
    return filters, np.linalg.pinv(filters)


def ours(raw, cls=SubbandICA, **options):
    ica = cls(**options).fit(raw)
    return ica.filters_, ica.patterns_


def sphered(raw):
    """Return the control: uncorrelated components that stay as near to the sensors as can be."""
    spreads = raw.get_data().std(axis=1)
    root = np.linalg.cholesky(np.corrcoef(raw.get_data()))
    return _with_inverse(sphering(root) @ np.linalg.inv(root) / spreads)


def ajdc(raw):
    """Fit pyRiemann's AJDC, with the best of three settings on other people."""
    from pyriemann.spatialfilters import AJDC

    scales, size = type_scales(raw), {"n_components": len(raw.ch_names)}
    fit = AJDC(window=64, fs=160, fmin=1, fmax=79, dim_red=size, verbose=False)
    return _with_inverse(fit.fit((raw.get_data() / scales)[None, None]).forward_filters_ / scales.T)


def amica(raw):
    ica = mne.preprocessing.ICA(method="jamica", max_iter=500, random_state=0).fit(raw)
    return _with_inverse(filters_of(ica))


METHODS = {
    "`SubbandICA()`": ours,
    "SOBI": partial(ours, cls=ThinICA, contrast="sobi"),
    "Sphering": sphered,
    "AJDC": ajdc,
    "Extended Infomax": lambda raw: _with_inverse(
        filters_of(fit_mne("extended Infomax", raw, tol=1e-3))
    ),
    "`ThinICA()`": partial(ours, cls=ThinICA),
}


def results(name, method, cases):
    """Return the errors and the shares of :func:`judge`, each of shape (n_cases, COUNT)."""
    return np.swapaxes([judge(case, *method(case.raw)) for case in cases], 0, 1)


def compare(title, cases, methods):
    columns = ["Method", "Median error, mm", "In the worst recording", "Missed, %"]
    table = Table(f"{title}: {COUNT * len(cases)} planted sources", columns)
    for name, method in methods.items():
        errors, shares = results(name, method, cases)
        worst = np.median(errors, axis=1).max()
        table.add(name, np.median(errors), worst, 100 * is_missed(errors, shares).mean())
    return table


def eeg_cases(**options):
    return [eeg_case(name, seed, **options) for seed in (0, 1) for name in PEOPLE]


def known():
    few = {"`SubbandICA(10)`": partial(ours, n_components=10)}
    few["The first ten of `SubbandICA()`"] = lambda raw: (ours(raw)[0][:10], ours(raw)[1])
    yield compare("64 channels, two minutes", eeg_cases(), METHODS | few)
    yield compare("64 channels, 30 s", eeg_cases(seconds=30), METHODS)
    yield compare("19 channels, two minutes", eeg_cases(n_channels=19), METHODS)


def known_meg():
    methods = dict(list(METHODS.items())[:3])  # the others take many minutes for 306 sensors
    yield compare("Simulated MEG", [meg_case(seed) for seed in range(4)], methods)


def known_amica():
    cases = [eeg_case(name, 0) for name in PEOPLE[:3]]
    yield compare("Against AMICA", cases, {"`SubbandICA()`": ours, "AMICA": amica})


SECTIONS = {f.__name__.replace("_", "-"): f for f in (known, known_meg, known_amica)}
