"""How often the eyes are found, and what is wrongly taken for them, in other labs' setups."""

from functools import partial
from itertools import pairwise

import mne
import numpy as np
from scipy.special import expit

from mne_thinica import clean
from mne_thinica.adapters.positions import own_positions, place_electrodes
from mne_thinica.artifacts.evidence import log_odds
from truth import hardships, measures, people, planting
from truth import recordings as real
from truth.hardships import end_to_end
from truth.people import DEVELOPMENT, SET_ASIDE
from truth.setups import ORDINARY

from . import peers
from .cleaning import FAILURE, LEAST_GLANCES, count
from .harness import Table, in_parallel
from .labs import draws, fit

N_DRAWS = 250
N_WITH_PEER = 40  # the first of them, since each takes it seconds


def blink_outcome(group, seed, with_peer=False):
    """Clean a draw, and measure its blinks as they would be without the disturbance.

    A channel that was named as faulty counts neither for us nor for the peer.
    """
    draw = draws.ordinary(group, seed)
    inst, quiet = draw.recorded(), draw.recorded(without=draw.added)
    ica, blinks = clean(inst)[1], draw.events["blinks"]
    before, after = end_to_end(quiet), end_to_end(ica.apply(quiet.copy()))
    sound = [name for name in inst.ch_names if name not in ica.quality_.bad_channels]

    def left(after):
        return measures.left_everywhere(before.copy().pick(sound), after.pick(sound), blinks)[1]

    outcome = vars(draw.setup) | {
        "disturbance": next(iter(draw.added), "none"),
        "left": left(after),
        "concerns": [one.code for one in ica.quality_.concerns if one.label == "blink"],
    }
    if (
        with_peer
        and seed < N_WITH_PEER
        and draw.setup.names != "numbers alone"
        and draw.setup.reference in ORDINARY["reference"][:3]
    ):
        placed = mne.io.RawArray(end_to_end(inst).get_data(), inst.info)
        place_electrodes(placed.info)
        places = dict(zip(inst.ch_names, own_positions(placed.info), strict=True))
        placed.set_montage(mne.channels.make_dig_montage(places, coord_frame="head"))
        after = before.copy()
        after[:] = before.get_data() - peers.iclabel_removal(placed) @ before.get_data()
        outcome["peer"] = left(after)
    return outcome


def _rates(outcomes):
    failed = np.array([one["left"] > FAILURE for one in outcomes])
    said = np.array([bool(one["concerns"]) for one in outcomes])
    both = np.array([(one["left"], one["peer"]) for one in outcomes if "peer" in one]).reshape(
        -1, 2
    )
    shares = [failed, failed & ~said, said[~failed], *(both > FAILURE).T]
    return len(outcomes), *(f"{100 * one.mean():.1f}" if len(one) else "-" for one in shares)


def other_labs():
    columns = ["Draws", "Failures", "Silent failures", "Successes with a concern"]
    table = Table(
        "Draws that keep over a quarter of the blink, over all channels, in %",
        ["People and setup", *columns, "Where ICLabel runs: ours", "Picard with ICLabel"],
    )
    table.add(
        DEVELOPMENT, *_rates(in_parallel(partial(blink_outcome, DEVELOPMENT), range(N_DRAWS)))
    )
    outcomes = in_parallel(partial(blink_outcome, SET_ASIDE, with_peer=True), range(N_DRAWS))
    table.add(f"**{SET_ASIDE}**", *_rates(outcomes))
    for key in (*ORDINARY, "disturbance"):
        for value in ORDINARY.get(key) or sorted({one[key] for one in outcomes}):
            table.add(
                f"{key.capitalize()}: {value}",
                *_rates([one for one in outcomes if one[key] == value]),
            )
    yield table


def _open_runs(group):
    return [name for own in people.runs(group, "open") for name in own]


def glance_outcome(name):
    """Return the share of the glances' step that is left, as recorded and with 19 channels."""
    whole = people.load(name).raw
    if len((glances := measures.glances(whole))[0]) < LEAST_GLANCES:
        return None
    few = whole.copy().pick(
        [hardships.channel_of(whole)[one] for one in hardships.TEN_TWENTY.split()]
    )
    return [
        measures.step_left(raw, clean(raw)[0], *glances) for raw in (whole, few.set_eeg_reference())
    ]


def glances():
    table = Table(
        "Runs with ten glances or more: 30% or less of the step at F7 − F8 is left",
        ["People", "As recorded", "19 channels, average reference", "Median (worst) left, %"],
    )
    for group in (DEVELOPMENT, SET_ASIDE):
        shares = np.array([one for one in in_parallel(glance_outcome, _open_runs(group)) if one])
        table.add(
            group,
            *map(count, shares.T <= 0.3),
            f"{100 * np.median(shares):.0f} ({100 * shares.max():.0f})",
        )
    yield table


def spike_outcome(case):
    """Return the share of planted spikes that stays, and whether a concern speaks of a loss."""
    name, electrode, n_channels = case
    base = planting.scalp(name, n_channels)
    pattern, course = planting.spikes(base, electrode, np.random.default_rng(list(name.encode())))
    ica = clean(planted := real.plant(base, pattern, course))[1]
    said = any(one.code in ("other_waves", "uncertain") for one in ica.quality_.concerns)
    return measures.kept_by(ica, planted, base, pattern, course), said


def spike_cases(group, electrode):
    names = [
        name for kind in ("open", "closed") for own in people.runs(group, kind) for name in own
    ]
    sizes = {
        name: (64, 19) if name.startswith("S0") else (19,) for name in names if name[:4] != "bios"
    }
    return [(name, electrode, size) for name, own in sizes.items() for size in own]


def spikes():
    table = Table(
        "Planted spike-and-waves of 100 µV, with the eyes open or closed",
        [
            "People",
            "Under",
            "Median (least) kept, %",
            "Lose over half",
            "With no concern",
            "Others with a concern",
        ],
    )
    for group in (DEVELOPMENT, SET_ASIDE):
        for electrode in ("F7", "FT8", "AFz"):
            kept, said = np.transpose(in_parallel(spike_outcome, spike_cases(group, electrode)))
            lost, said = kept < 0.5, said > 0
            shares = f"{100 * np.median(kept):.0f} ({100 * kept.min():.0f})"
            table.add(
                group, electrode, shares, count(lost), (lost & ~said).sum(), count(said[~lost])
            )
    yield table


def calibration():
    edges = (0, 0.05, 0.25, 0.5, 0.75, 0.95, 1)
    table = Table(
        "Candidates on people set aside, by their probability in %: the % that are true (count)",
        ["Model", *(f"{100 * low:.0f} to {100 * high:.0f}" for low, high in pairwise(edges))],
    )
    examples = fit.gather(SET_ASIDE, range(1000))
    for model in fit.SHAPES:
        rows = fit.rows_for(model, examples)
        bins = np.digitize([expit(log_odds(model, row["features"])) for row in rows], edges[1:-1])
        labels, weights = (np.array([row[key] for row in rows]) for key in ("label", "weight"))
        chosen = [bins == index for index in range(len(edges) - 1)]
        table.add(
            model,
            *(
                f"{100 * np.average(labels[one], weights=weights[one]):.0f} ({one.sum()})"
                if one.any()
                else "-"
                for one in chosen
            ),
        )
    yield table


SECTIONS = {
    "other-labs": other_labs,
    "glances": glances,
    "spikes": spikes,
    "calibration": calibration,
}
