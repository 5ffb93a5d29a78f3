"""Run the package's own search on a draw, and label what it proposes by the draw's truth.

A label is True, False or None. What the truth cannot settle, such as a step that may be a glance
too small for the whole cap to show, is None and is left out.
"""

from dataclasses import replace

import numpy as np

from mne_thinica.artifacts import blink, ecg, saccade
from mne_thinica.artifacts.preparation import Subspace
from mne_thinica.artifacts.pulse import find_beats
from mne_thinica.core.data.linalg import unit_rows
from mne_thinica.core.signal.events import bell
from mne_thinica.pipeline.preparation import channels_to_fit, prepare_runs
from truth import people

from . import draws

_MOST_EVENTS = 12  # of each label from one candidate
_OURS = ("blinks", "glances", "vertical glances")


class Truth:
    """A draw's events, as the working copy of a cleaning has them."""

    def __init__(self, draw):
        inst, self.draw = draw.recorded(), draw
        names = channels_to_fit([inst], {}, False)
        self.recorded = prepare_runs([inst], names, {}, {}, Subspace())[0]
        self.prepared = self.recorded.for_the_eyes()
        if self.prepared is not self.recorded:
            draw = replace(draw, added={k: one for k, one in draw.added.items() if k != "walking"})
        self.locate = self.prepared.origins[0].segments.locate
        self.has_own_eyes = draw.run.kind == "open" or len(draw.run.blinks) > 0
        others = sum(
            (one for name, one in draw.added.items() if name not in _OURS), 0 * draw.raw.get_data()
        )
        whole = replace(draw.setup, form="Raw")
        self.others = whole.record(draw.raw, others).get_data(names)
        self.total = replace(draw, setup=whole).recorded().get_data(names)

    def near(self, samples, name, before, after):
        """Tell which samples lie within some seconds ``before`` or ``after`` the named events."""
        delays = (
            self.locate(samples)[:, np.newaxis] - self.draw.samples(name)
        ) / self.prepared.sfreq
        return ((delays >= -before) & (delays <= after)).any(axis=1)

    def planted_shares(self, candidate, is_step):
        """Return for each peak the share of it that was planted, and is not the eyes'."""
        prepared, kernel = self.prepared, bell(0.04 * self.prepared.sfreq)
        kernel = np.gradient(kernel) if is_step else kernel
        row = prepared.transients.filter(
            candidate.pattern, np.empty((len(self.total), 0)), prepared.mixing
        )
        others, total = (
            np.convolve(row / prepared.scales @ one, kernel, "same")[
                self.locate(candidate.peaks.samples)
            ]
            for one in (self.others, self.total)
        )
        return others / total

    def is_blinks_map(self, pattern):
        """Tell whether a map is that of the draw's blinks, on the lab's channels."""
        segments = self.prepared.origins[0].segments
        samples = segments.positions(self.draw.samples("blinks")).clip(0, segments.n_samples - 1)
        if not len(samples := np.unique(samples)):
            return False
        white = self.prepared.transients.metric.whitener(pattern)
        average = blink.cut(self.prepared, samples, np.ones(len(samples))).waves.average
        return abs(np.linalg.svd(white @ average)[0][:, 0] @ unit_rows(white @ pattern)) > 0.8

    def blinks(self, candidate):
        share = self.near(candidate.samples, "blinks", 0.25, 0.9).mean()
        planted = np.median(self.planted_shares(candidate, False)[candidate.is_event])
        if planted > 0.6 or self.draw.setup.cap == "occipital":
            return False
        if self.is_blinks_map(candidate.pattern):
            return True if share >= 0.4 and planted < 0.3 else None
        is_glance = self.near(candidate.samples, "vertical glances", 0.4, 0.4).mean() > 0.5
        may_be_eyes = self.has_own_eyes and self.prepared.largest(candidate.pattern)[1]
        return None if may_be_eyes or is_glance or share > 0.5 else False

    def blink_events(self, candidate):
        """Return which peaks are blinks, and which have a known label."""
        peaks, is_planted = candidate.peaks, self.planted_shares(candidate, False) > 0.6
        is_blink, is_near = (
            self.near(peaks.samples, "blinks", *one) for one in ((0.2, 0.4), (0.4, 1.5))
        )
        # In a person's own EEG, a large wave with the blinks' map may be a blink without a label.
        is_other = (peaks.features["likeness"] < 0.7) | (peaks.features["relative_height"] < 0.4)
        is_other |= not self.has_own_eyes
        return is_blink & ~is_planted, is_blink | is_planted | (~is_near & is_other)

    def steps(self, candidate, sideways):
        """Return which peaks are glances of one direction, and which have a known label."""
        samples, name = candidate.peaks.samples, "glances" if sideways else "vertical glances"
        is_glance, is_near = (self.near(samples, name, one, one) for one in (0.05, 0.6))
        is_other = (self.planted_shares(candidate, True) > 0.6) | (
            self.draw.setup.cap == "occipital"
        )
        is_other |= self.near(samples, "blinks", 0.2, 0.3) & (not sideways)
        return is_glance & ~is_other, is_glance | is_other | (~is_near & (not self.has_own_eyes))

    def saccades(self, candidate, sideways):
        """Glances count from the fourth on: fewer give no map worth removing."""
        is_glance, is_known = (one[candidate.is_event] for one in self.steps(candidate, sideways))
        n_true, n_false = is_glance.sum(), (is_known & ~is_glance).sum()
        if n_true >= max(4, n_false + 1, 0.3 * len(is_known)):
            return True
        return False if n_false > 0.6 * len(is_known) or len(is_known) < 4 else None

    def is_heart(self, beats, *names):
        """Tell whether nearly all of some peaks are one heart's beats, or None if only most are."""
        share = max(
            self.near(beats, name, 0.06, 0.06).mean() if len(beats) else 0 for name in names
        )
        return True if share > 0.85 else None if share > 0.45 else False


def collect(group, seed):
    """Return the labelled examples of one draw, each with the name of the model that it is for."""
    draw, rng, rows = draws.for_the_fit(group, seed), np.random.default_rng(seed), []
    try:
        truth = Truth(draw)
    except ValueError:  # a few electrodes under a bipolar reference can leave under two channels
        return rows

    about = vars(draw.setup) | {"seed": seed, "kind": draw.run.kind, "added": list(draw.added)}

    def add(model, features, label, weight=1.0):
        if label is not None:
            person = people.person_of(draw.run.name)
            rows.append(
                {
                    "model": model,
                    "features": features,
                    "label": bool(label),
                    "weight": weight,
                    "person": person,
                    "draw": about,
                }
            )

    def add_events(model, peaks, labels, is_known):
        for label in (False, True):
            chosen = rng.permutation(np.flatnonzero(is_known & (labels == label)))[:_MOST_EVENTS]
            for index in chosen:
                own = {
                    name: np.broadcast_to(one, len(labels))[index]
                    for name, one in peaks.features.items()
                }
                add(model, own, label, 1 / 4)

    prepared, stopped = _blinks(truth, add, add_events)
    _saccades(truth, prepared, stopped, add, add_events)
    if seed % 2:  # the blind search is slow, and gives many examples
        _heart(truth, truth.recorded.without_blinks(prepared.blinks), stopped, add, rng)
    return rows


def _blinks(truth, add, add_events):
    """Add the candidates for blinks, and return the data and the map that the truth leaves."""
    prepared = truth.prepared
    stopped, best = np.empty((len(prepared.mixing), 0)), None
    tried = [one for one in blink.proposals(prepared, 0, stopped) if one.events]
    labels = [truth.blinks(one.candidate) for one in tried]
    for one, label in zip(tried, labels, strict=True):
        # The blinks' candidates are alike, and one is enough; each of the others is a risk.
        add("blink", one.features, label, 1 / labels.count(True) if label else 1.0)
        if label or (label is None and best is None and truth.is_blinks_map(one.candidate.pattern)):
            best = best or one
    if not best:
        return prepared, stopped
    add_events("blink event", best.candidate.peaks, *truth.blink_events(best.candidate))
    return prepared.without_blinks(best.events.spans), best.candidate.pattern[:, np.newaxis]


def _saccades(truth, prepared, stopped, add, add_events):
    if min(prepared.is_used.sum(), prepared.data.rank) < 3:
        return
    tried = [(one, True) for one in saccade.proposals(prepared, 0, stopped, sideways=True)]
    if stopped.size:
        tried.append((saccade.beside_blinks(prepared, stopped[:, 0], stopped[:, :0]), False))
    else:
        tried += [(one, False) for one in saccade.proposals(prepared, 0, stopped, sideways=False)]
    for one, sideways in tried:
        if len((peaks := one.candidate.peaks).samples):
            add_events("saccade event", peaks, *truth.steps(one.candidate, sideways))
        if one.features:
            add("saccade", one.features, truth.saccades(one.candidate, sideways))


def _heart(truth, prepared, stopped, add, rng):
    draw, inst = truth.draw, prepared.recording.inst
    # A lead that is no ECG holds some channel's EEG.
    name = "ECG" if "ECG" in inst.ch_names else str(rng.choice(prepared.recording.info.ch_names))
    beats, features = find_beats(
        inst.get_data([name])[0].astype(float), prepared.lengths, prepared.sfreq
    )
    if name == "ECG" and features:
        add("ECG lead", features, truth.is_heart(beats, "lead") or None)
        add("average beat", ecg.average_beat(prepared, beats, stopped)[2], draw.heart is not None)
    elif features and truth.is_heart(beats, "heart", "own heart") is False:
        add("ECG lead", features, False)
    for unmixing in (*prepared.fast, *prepared.blind):
        course, pattern = prepared.source(unmixing)
        own, pulse = ecg.pulse_features(prepared, course, pattern)
        is_heart = truth.is_heart(own, "heart", "own heart")
        is_planted = any(
            truth.near(own, one, 0.1, 0.2).mean() > 0.5 for one in draw.added if len(own)
        )
        # A healthy person's steady pulse is most likely their heart, though no lead says so.
        is_unknown = draw.run.kind in ("open", "closed") and not (is_heart or is_planted)
        if pulse and not (is_unknown and pulse["steady"] > 0.6):
            add("pulse", pulse, is_heart, 1 / 2)
        if name == "ECG" and features:
            add(
                "heart component",
                ecg.component_features(prepared, course, beats),
                truth.is_heart(own, "heart"),
                1 / 2,
            )
