"""Dipoles of components against MNE's, and sources that are located in cleaned data."""

from functools import cache, partial

import mne
import numpy as np

from mne_thinica import ThinICA, clean, describe_components
from mne_thinica.adapters.positions import place_electrodes, template_positions
from mne_thinica.core.data.linalg import unit_rows
from mne_thinica.dipoles.fitting import fit_dipoles
from truth import planting
from truth import recordings as real
from truth.recordings import data_folder

from .harness import Table, timed

N_TRIALS, N_DIPOLES = 100, 10
WINDOW = (0.05, 0.5)  # seconds of the average that are located
REGULARISATION = 0.01  # of the mean variance of the noise
CASES = (  # channels, reference, the response's peak in µV, and the electrodes' error in mm
    (64, "average", 10, 0),
    (64, "average", 30, 0),
    (64, "FCz", 10, 0),
    (64, "ears", 10, 0),
    (64, "average", 10, 3),
    (19, "average", 10, 0),
)
ALIKE = 0.002  # the difference in residual variance within which two fits are as good
GRID_MM = 6.0
NEARBY = np.mgrid[-5:6, -5:6, -5:6].reshape(3, -1).T  # mm from the best point of the grid


def people(pattern, is_aside):
    """Return one recording of each person who is set aside, or of each of the others."""
    return [name for name in real.names(pattern) if name.startswith(real.SET_ASIDE) == is_aside]


def placed(name, n_channels=64):
    raw = planting.scalp(name, n_channels)
    place_electrodes(raw.info)
    return raw


def against_mne(raw, ch_type, n_components=None):
    """Return the distances in mm, our excess of residual variance, and the times."""
    ica = ThinICA(n_components).fit(raw)
    seconds, ours = timed(partial(fit_dipoles, ica.patterns_, ica.info, ch_type=ch_type))
    whole = timed(partial(describe_components, ica, raw, ch_type=ch_type), most=1)[0]
    evoked = mne.EvokedArray(ica.patterns_, ica.info).pick(ch_type)
    if ch_type == "eeg":
        evoked.set_eeg_reference(projection=True)
    sphere, noise = (
        mne.make_sphere_model("auto", "auto", ica.info),
        mne.make_ad_hoc_cov(evoked.info),
    )
    slow, (theirs, _) = timed(partial(mne.fit_dipole, evoked, noise, sphere), most=1)
    distances = 1000 * np.linalg.norm(ours.positions - theirs.pos, axis=1)
    excess = ours.residual_variances - (1 - theirs.gof / 100)
    return distances, excess, seconds, whole, slow


def dipoles():
    columns = [
        "Median, mm",
        "95%",
        "Fits better, worse",
        "Worst excess of residual",
        "Ours, ms",
    ]
    table = Table(
        "Dipoles of ThinICA's maps against mne.fit_dipole, in the same sphere",
        ["Data", "Maps", *columns, "MNE, s", "Times faster: median (worst)", "The whole table, s"],
    )
    meg = mne.io.read_raw(data_folder() / "systems" / "neuromag_24s_raw.fif", preload=True)
    sets = {
        "64 EEG": [(placed(name), "eeg") for name in people("S*R03", True)],
        "19 EEG": [(placed(name), "eeg") for name in people("rest*", True)],
        "204 gradiometers": [(meg.pick("meg").apply_proj(), "grad", 60)],
    }
    for title, cases in sets.items():
        results = [against_mne(real.filtered(raw), *rest) for raw, *rest in cases]
        distances, excess, *times = map(np.hstack, zip(*results, strict=True))
        ours, whole, slow = times
        apart = (
            *np.percentile(distances, [50, 95]),
            f"{(excess < -ALIKE).sum()}, {(excess > ALIKE).sum()}",
        )
        speed = f"{np.median(slow / ours):.0f} ({(slow / ours).min():.0f})"
        times = 1000 * np.median(ours), np.median(slow), speed, np.median(whole)
        table.add(title, len(excess), *apart, excess.max(), *times)
    yield table


def solution(names, places, positions):
    """Return the forward solution of the head that is no sphere, for some electrodes."""
    bem, trans = planting._head()[:2]
    info = mne.create_info(list(names), 100.0, "eeg")
    montage = mne.channels.make_dig_montage(
        dict(zip(names, places, strict=True)), coord_frame="head"
    )
    space = mne.setup_volume_source_space(
        pos=positions, bem=None if type(positions) is dict else bem
    )
    return mne.make_forward_solution(info.set_montage(montage), trans, space, bem)


@cache
def grid_forward(names):
    return solution(names, template_positions(mne.create_info(list(names), 1.0, "eeg")), GRID_MM)


def planted_maps(raw, rng, offset):
    """Return positions 8 to 25 mm under the skull, half of them frontal, and their maps.

    The electrodes are ``offset`` mm from where the analysis takes them to be, and the reference
    is the earlobes' mean.
    """
    _, _, centre, directions, radii = planting._head()
    is_upper, is_frontal = directions[:, 2] > -0.15, directions[:, 1] > 0.55
    halves = (np.flatnonzero(is_upper & one) for one in (is_frontal, ~is_frontal))
    chosen = np.concatenate([rng.choice(half, N_DIPOLES // 2) for half in halves])
    depths = radii[chosen] - rng.uniform(0.008, 0.025, N_DIPOLES)
    moments = unit_rows(directions[chosen] + 0.8 * rng.standard_normal((N_DIPOLES, 3)))
    names = [*raw.ch_names, "A1", "A2"]
    ears = template_positions(mne.create_info(names[-2:], 1.0, "eeg"))
    places = np.vstack([template_positions(raw.info), ears])
    places += offset / 1000 / 3**0.5 * rng.standard_normal(places.shape)
    positions = {"rr": centre + directions[chosen] * depths[:, np.newaxis], "nn": moments}
    forward = solution(names, places, positions)
    maps = np.einsum("csk,sk->sc", forward["sol"]["data"].reshape(len(names), -1, 3), moments)
    maps = maps[:, :-2] - maps[:, -2:].mean(axis=1, keepdims=True)
    return forward["source_rr"], maps / abs(maps).max(axis=1, keepdims=True)


def polynomials(offsets):
    powers = np.array([one for one in np.ndindex(4, 4, 4) if sum(one) < 4])
    return ((offsets[:, np.newaxis] / GRID_MM) ** powers).prod(axis=2)


def locator(raw, onsets):
    """Return a function that finds the best dipole of a forward solution for the average.

    The data are band-passed, given the average reference, and whitened by the covariance
    of their own baselines. The lead field is interpolated around the best point of the grid.
    """
    sfreq, data = raw.info["sfreq"], real.band(raw.get_data(), raw.info["sfreq"], 1, 30)
    data -= data.mean(axis=0)
    noise = np.cov(data[:, (onsets[:, np.newaxis] - np.arange(int(0.4 * sfreq))).ravel()])
    variances, axes = np.linalg.eigh(noise)
    is_kept = variances > 1e-10 * variances[-1]  # the rank that the reference and a cleaning leave
    variances, axes = variances[is_kept], axes[:, is_kept]
    whitener = (axes / np.sqrt(variances + REGULARISATION * variances.mean())).T
    lags = np.arange(*np.multiply(WINDOW, sfreq).astype(int))
    average, wave = (
        data[:, onsets[:, np.newaxis] + lags].mean(axis=1),
        planting.response(lags / sfreq),
    )
    pattern = whitener @ average @ (wave - wave.mean())

    def best(fields):
        shares = fields @ pattern
        moments = np.linalg.solve(fields @ fields.mT, shares[..., np.newaxis])[..., 0]
        return np.vecdot(shares, moments).argmax()

    def locate(forward):
        fields = (forward["sol"]["data"].T @ whitener.T).reshape(forward["nsource"], 3, -1)
        grid = 1000 * forward["source_rr"]
        offsets = grid - (start := grid[best(fields)])
        near = np.linalg.norm(offsets, axis=1).argsort()[:80]
        weights = polynomials(NEARBY) @ np.linalg.pinv(polynomials(offsets[near]))
        return start + NEARBY[best(np.tensordot(weights, fields[near], 1))]

    return locate


def errors_of(name, n_channels, reference, peak, offset):
    """Yield each planted dipole's error in mm: uncleaned, then plain and adjusted by removal."""
    raw, rng = placed(name, n_channels), np.random.default_rng([*name.encode()])
    forward, sfreq = grid_forward(tuple(raw.ch_names)), raw.info["sfreq"]
    for position, pattern in zip(*planted_maps(raw, rng, offset), strict=True):
        seconds = np.linspace(1, raw.times[-1] - 1, N_TRIALS) + rng.uniform(-0.1, 0.1, N_TRIALS)
        onsets = np.round(seconds * sfreq).astype(int)
        course = sum(planting.response(raw.times - onset / sfreq) for onset in onsets)
        planted = real.plant(raw, 1e-6 * peak * pattern, course)
        if reference == "average":
            planted.set_eeg_reference()
        elif reference == "FCz":  # which an amplifier does not record
            planted.set_eeg_reference(["Fcz."]).drop_channels(["Fcz."])
        ica, own = clean(planted)[1], mne.pick_channels_forward(forward, planted.ch_names)
        if not ica.exclude:
            continue
        found = [locator(planted, onsets)(own)]
        for removal in ("auto", "subtract"):
            locate = locator(ica.apply(planted.copy(), removal=removal), onsets)
            found += [locate(own), locate(ica.apply_to_forward(own, removal=removal))]
        yield np.linalg.norm(np.array(found) - 1000 * position, axis=1)


def lead_fields(cases=CASES, is_aside=True):
    columns = ["Not cleaned", "Cleaned", "Adjusted", "Ratio", "Subtracted", "Adjusted", "Ratio"]
    table = Table(
        "Error of planted evoked dipoles in mm: median (95th percentile)",
        ["Channels", "Reference", "Peak, µV", "Electrodes off, mm", "Dipoles", *columns],
    )
    for case in cases:
        names = people("S*R03" if case[0] == 64 else "rest*", is_aside)
        errors = [one for name in names for one in errors_of(name, *case)]
        medians, tails = np.percentile(errors, [50, 95], axis=0)
        cells = [f"{median:.1f} ({tail:.0f})" for median, tail in zip(medians, tails, strict=True)]
        table.add(
            *(*case, len(errors)),
            *(*cells[:3], f"{medians[2] / medians[1]:.2f}"),
            *(*cells[3:], f"{medians[4] / medians[3]:.2f}"),
        )
    yield table


SECTIONS = {"dipoles": dipoles, "lead_fields": lead_fields}
