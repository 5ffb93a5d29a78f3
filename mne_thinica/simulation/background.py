"""The sensors, and the brain activity that they see in a spherical head."""

from collections.abc import Callable

import mne
import numpy as np
from scipy import fft

from ..core.data.checks import check_integer
from ..core.data.linalg import Array, unit_rows

CENTRE = np.array([0.0, 0.0, 0.04])
_FIRST_ELECTRODES = "Fp1 Fp2 O1 O2 F7 F8 Cz Pz T7 T8 Fz C3 C4 P7 P8 F3 F4 P3 P4 Fpz Oz"


def electrodes(n_channels: int, sfreq: float) -> mne.Info:
    """Take the usual electrodes first, and then always the one farthest from those taken."""
    check_integer("n_channels", n_channels, 4, 256)
    caps = {74: "easycap-M1", 128: "biosemi128", 256: "biosemi256"}
    montage = mne.channels.make_standard_montage(caps[min(n for n in caps if n >= n_channels)])
    places = montage.get_positions()["ch_pos"]
    names, points = list(places), np.array(list(places.values()))
    taken = [names.index(name) for name in _FIRST_ELECTRODES.split() if name in names] or [0]
    distances = np.linalg.norm(points[:, None] - points, axis=2)
    while len(taken) < n_channels:
        taken.append(int(distances[taken].min(axis=0).round(6).argmax()))
    info = mne.create_info([names[index] for index in sorted(taken[:n_channels])], sfreq, "eeg")
    return info.set_montage(montage)


def helmet(sfreq: float) -> mne.Info:
    """Return the sensors of a Neuromag system, centred on the head."""
    canonical = mne.channels.read_meg_canonical_info("neuromag")
    info = mne.create_info(canonical.ch_names, sfreq, canonical.get_channel_types())
    for channel, model in zip(info["chs"], canonical["chs"], strict=True):
        channel.update({key: model[key] for key in ("loc", "coil_type", "coord_frame")})
    info["dev_head_t"] = mne.transforms.Transform("meg", "head")
    info["dev_head_t"]["trans"][:3, 3] = CENTRE
    return info


def coloured_noise(
    count: int, times: Array, gain: Callable[[Array], Array], rng: np.random.Generator
) -> Array:
    """Return Gaussian noise of unit variance whose amplitude spectrum is ``gain``."""
    size = fft.next_fast_len(len(times), real=True)
    spectrum = fft.rfft(rng.standard_normal((count, size), dtype=np.float32))
    spectrum *= gain(fft.rfftfreq(size, times[1]))
    noise = fft.irfft(spectrum, size)[:, : len(times)]
    return noise / noise.std(axis=1, keepdims=True)


def brain(info: mne.Info, times: Array, rng: np.random.Generator) -> Array:
    """Return the field of twice as many cortical sources as there are sensors."""
    count = max(2 * info["nchan"], 16)
    directions = unit_rows(rng.standard_normal((count, 3)))
    directions[:, 2] = abs(directions[:, 2]) - 0.25
    directions[:6] = [[-3, -9, 2], [3, -9, 2], [0, -7, 7], [-6, 0, 8], [6, 0, 8], [0, 4, 9]]
    places = CENTRE + unit_rows(directions) * rng.uniform(0.045, 0.07, (count, 1))
    moments = unit_rows(unit_rows(directions) + 0.8 * rng.standard_normal((count, 3)))
    space = mne.setup_volume_source_space(pos={"rr": places, "nn": moments})
    sphere = mne.make_sphere_model(
        tuple(CENTRE), 0.09 if info.get_channel_types()[0] == "eeg" else None
    )
    forward = mne.make_forward_solution(info, None, space, sphere)
    gains = np.einsum("csk,sk->cs", forward["sol"]["data"].reshape(-1, count, 3), moments)
    gains[:, :6] *= np.array([2.2, 2.2, 1.6, 1.3, 1.3, 1.0]) * (count / 40) ** 0.5
    slopes = rng.uniform(0.5, 0.9, (count, 1))
    courses = coloured_noise(count, times, lambda f: np.minimum(f, 1) / (2 + f) ** slopes, rng)
    peaks = np.array([[9.5], [10.3], [9.0], [11.0], [21.0], [6.0]]) + rng.uniform(-0.4, 0.4, (6, 1))
    rhythms = coloured_noise(6, times, lambda f: 1 / (1 + (f - peaks) ** 2), rng)
    envelopes = np.exp(0.5 * coloured_noise(6, times, lambda f: 1 / (1 + (f / 0.3) ** 2), rng))
    courses[:6] = 0.75 * rhythms * envelopes + 0.3 * courses[:6]
    return gains @ courses
