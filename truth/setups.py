"""How a lab records: its cap, reference, filter, channel names, and the form of its data."""

from dataclasses import dataclass
from functools import cache
from itertools import pairwise

import mne
import numpy as np
from scipy.signal import butter, sosfilt, sosfiltfilt

from mne_thinica.adapters.positions import HEAD_CENTRE, template_positions
from mne_thinica.core.data.linalg import unit_rows

from . import hardships

_ELECTRODES = {
    "10-20": hardships.TEN_TWENTY,
    "headset": "af3 f7 f3 fc5 t7 p7 o1 o2 p8 t8 fc6 f4 f8 af4",
    "eight": "fp1 fp2 c3 c4 p7 p8 o1 o2",
    "motor": "fz fc3 fc1 fcz fc2 fc4 c5 c3 c1 cz c2 c4 c6 cp3 cp1 cpz cp2 cp4 p1 pz p2 poz",
    "occipital": "oz o1 o2 po3 poz po4 po7 po8",
}
#: What the benchmark draws from.
ORDINARY = {
    "cap": ("whole", "10-20", "headset", "eight", "no Fp"),
    "reference": ("as recorded", "average", "Cz", "bipolar", "Laplacian"),
    "filter": ("none", "0.1 to 30 Hz", "causal, order 2", "causal, order 6"),
    "names": ("10-05", "numbers with positions", "numbers alone"),
    "form": ("Raw", "epochs of 1 s", "epochs of 2 s"),
}
#: What the evidence is fitted on. A repeated entry is that much more likely.
BROAD = {
    "cap": (
        *ORDINARY["cap"],
        "whole",
        "10-20",
        "10-20",
        "motor",
        "motor",
        "occipital",
        "under the eyes",
        "a few",
    ),
    "reference": (*ORDINARY["reference"], "as recorded", "as recorded", "average", "Fpz"),
    "filter": (*ORDINARY["filter"], "none", "none", "causal, order 8"),
    "names": (*ORDINARY["names"], "10-05", "10-05"),
    "form": (*ORDINARY["form"], "Raw", "Raw"),
}


@dataclass(frozen=True)
class Setup:
    """One choice of each kind. ``seed`` settles what a choice leaves open."""

    cap: str = "whole"
    reference: str = "as recorded"
    filter: str = "none"
    names: str = "10-05"
    form: str = "Raw"
    seed: int = 0

    @classmethod
    def draw(cls, raw, rng, choices):
        """Draw a setup whose electrodes the run has."""
        have = {name.lower() for name in raw.ch_names}
        caps = [one for one in choices["cap"] if have >= set(_ELECTRODES.get(one, "").split())]
        chosen = {key: str(rng.choice(one)) for key, one in (choices | {"cap": caps}).items()}
        return cls(**chosen, seed=int(rng.integers(2**31)))

    def derivation(self, raw):
        """Return the matrix that makes the lab's channels of the whole cap's, and their info."""
        return _derivation(self, tuple(raw.ch_names), raw.info["sfreq"])

    def filtered(self, data, sfreq):
        if self.filter.startswith("causal"):
            return sosfilt(
                butter(int(self.filter[-1]), 1, "highpass", fs=sfreq, output="sos"), data
            )
        if self.filter == "none":
            return data
        return sosfiltfilt(butter(2, (0.1, 30), "bandpass", fs=sfreq, output="sos"), data)

    def record(self, raw, data=None, leads=None):
        """Return a whole cap's data as this lab has them. Each lead is a type and a course."""
        data, sfreq = raw.get_data() if data is None else data, raw.info["sfreq"]
        if "meg" in raw:
            rows = mne.pick_types(raw.info, meg=self.cap, exclude=())
            data, info = data[rows], mne.pick_info(raw.info, rows)
        else:
            matrix, info = self.derivation(raw)
            data = matrix @ data
        inst = mne.io.RawArray(self.filtered(data, sfreq), info)
        if leads:
            types, courses = zip(*leads.values(), strict=True)
            more = mne.io.RawArray(
                self.filtered(np.array(courses), sfreq), mne.create_info(list(leads), sfreq, types)
            )
            inst.add_channels([more], force_update_info=True)
        if self.form == "Raw":
            return inst
        size = round(sfreq * int(self.form.split()[2]))
        data = inst.get_data()[:, : inst.n_times // size * size]
        return mne.EpochsArray(data.reshape(len(data), -1, size).swapaxes(0, 1), inst.info)


@cache
def _derivation(setup, names, sfreq):
    rng, names = np.random.default_rng(setup.seed), list(names)
    places = template_positions(mne.create_info(names, sfreq, "eeg"))
    matrix, own = np.eye(len(names)), {name.lower(): row for row, name in enumerate(names)}
    if setup.cap == "under the eyes":
        # Below an eye its field has the other sign, and the brain's is about that at the temple.
        under = [
            matrix[own[temple]] - rng.uniform(0.6, 1.6) * (matrix[own[above]] - matrix[own[behind]])
            for temple, above, behind in (("t7", "fp1", "f3"), ("t8", "fp2", "f4"))
        ]
        below = np.array([0.033, rng.uniform(0.07, 0.09), rng.uniform(-0.045, -0.015)])
        matrix, places = np.vstack([matrix, under]), np.vstack([places, below * [-1, 1, 1], below])
        names += ["IO1", "IO2"]
    if setup.reference in ("Cz", "Fpz"):
        stand_ins = [setup.reference.lower()] if setup.reference.lower() in own else ["fp1", "fp2"]
        matrix = matrix - matrix[[own[one] for one in stand_ins]].mean(axis=0)
    rows = _cap(setup.cap, own, len(names), rng)
    rows = [
        row for row in rows if matrix[row].any() or rng.random() < 0.5
    ]  # a reference may be left in
    matrix, places, names = matrix[rows], places[rows], [names[row] for row in rows]
    ch_type = "eeg"
    if setup.reference == "average":
        matrix = matrix - matrix.mean(axis=0)
    elif setup.reference == "bipolar":
        first, second = np.transpose(_pairs(names, places))
        matrix, places = matrix[first] - matrix[second], places[first]
        names = [f"{names[a]}-{names[b]}" for a, b in zip(first, second, strict=True)]
    elif setup.reference == "Laplacian":
        evoked = mne.EvokedArray(matrix, _placed(names, places, sfreq, "eeg"))
        sphere = (*HEAD_CENTRE, 0.095)
        matrix, ch_type = (
            mne.preprocessing.compute_current_source_density(evoked, sphere).data,
            "csd",
        )
    if setup.names != "10-05":
        names = [f"E{number + 1}" for number in range(len(names))]
    if setup.names == "numbers with positions":  # as digitised: tilted, and a few mm off
        tilt = mne.transforms.rotation(*rng.normal(0, 0.06, 3))[:3, :3]
        places = HEAD_CENTRE + (places - HEAD_CENTRE) @ tilt + rng.normal(0, 0.002, places.shape)
    is_placed = setup.names == "numbers with positions" or (
        ch_type == "csd" and setup.names == "10-05"
    )
    return matrix, _placed(names, places if is_placed else np.nan * places, sfreq, ch_type)


def _cap(cap, own, count, rng):
    if cap in _ELECTRODES:
        return [own[one] for one in _ELECTRODES[cap].split()]
    if cap == "a few":
        near = rng.choice([own[one] for one in ("fp1", "fp2", "f7", "f8")], 2, replace=False)
        return sorted({*near, *rng.choice(count, rng.integers(3, 10), replace=False)})
    return [row for one, row in own.items() if one[:2] != "fp"] if cap == "no Fp" else range(count)


def _pairs(names, places):
    """Return the double banana if it has just these electrodes, or else each with one behind it."""
    rows = {name.lower(): row for row, name in enumerate(names)}
    if rows.keys() == set(hardships.TEN_TWENTY.split()):
        return [
            pair
            for chain in hardships.CHAINS
            for pair in pairwise(rows[one] for one in chain.split())
        ]
    sites = unit_rows(places - HEAD_CENTRE)
    costs = np.linalg.norm((sites[:, np.newaxis] - sites) * [2, 1, 1], axis=2)
    costs[sites[:, 1] > sites[:, 1:2] - 0.1] = np.inf
    return [(row, one.argmin()) for row, one in enumerate(costs) if np.isfinite(one).any()]


def _placed(names, places, sfreq, ch_type):
    info = mne.create_info(names, sfreq, ch_type)
    for channel, place in zip(info["chs"], places, strict=True):
        channel["loc"][:3] = place
    return info
