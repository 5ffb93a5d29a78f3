"""One seed, one recording: a person, what is added to their EEG, and a lab's setup."""

from dataclasses import dataclass, field, replace

import mne
import numpy as np

from truth import measures, people, sources
from truth import recordings as real
from truth.people import NO_EVENTS
from truth.setups import BROAD, ORDINARY, Setup

LEAST_BLINKS = 5


@dataclass(frozen=True)
class Draw:
    """A recording and its truth.

    ``raw`` is the whole cap with the eyes and the heart, and ``added`` is what else was planted,
    by name. ``events`` holds the samples of the blinks, glances, beats and planted waves.
    """

    run: people.Run
    raw: mne.io.BaseRaw
    setup: Setup
    added: dict = field(default_factory=dict)
    events: dict = field(default_factory=dict)
    leads: dict = field(default_factory=dict)
    heart: np.ndarray | None = None

    def recorded(self, without=()):
        """Return the lab's Raw or Epochs, if need be without some of what was added."""
        added = sum(one for name, one in self.added.items() if name not in without)
        return self.setup.record(self.raw, self.raw.get_data() + added, self.leads)

    def plus(self, name, planted):
        """Return the draw with one more thing added."""
        return replace(
            self, added=self.added | {name: planted[0]}, events=self.events | {name: planted[1]}
        )

    def samples(self, *names):
        return np.concatenate([NO_EVENTS, *(self.events.get(name, NO_EVENTS) for name in names)])


def _excerpt(run, rng, seconds):
    """Return a draw of a part of a run, with its own events."""
    size = min(int(seconds * run.raw.info["sfreq"]), run.raw.n_times)
    start = rng.integers(run.raw.n_times - size + 1)
    raw = mne.io.RawArray(run.raw.get_data(start=start, stop=start + size), run.raw.info)
    events = {
        "blinks": run.blinks - start,
        "glances": run.glances - start,
        "own heart": run.beats - start,
    }
    return Draw(
        run,
        raw,
        Setup(),
        events={key: one[(one >= 0) & (one < size)] for key, one in events.items()},
    )


def ordinary(group, seed):
    """Return a person's own blinks under an ordinary setup, most often with a disturbance."""
    rng = np.random.default_rng([0, seed])
    while (
        len((draw := _excerpt(people.pick(group, "open", rng), rng, 120)).events["blinks"])
        < LEAST_BLINKS
    ):
        pass
    draw = replace(draw, setup=Setup.draw(draw.raw, rng, ORDINARY))
    name = rng.choice(["none", *sources.DISTURBANCES])
    return draw if name == "none" else draw.plus(name, sources.DISTURBANCES[name](draw.raw, rng))


def broad(group, seed):
    """Return anything that the judge should know: with or without eyes, a heart and brain waves."""
    rng = np.random.default_rng([1, seed])
    kind = rng.choice(["open", "closed", "patient", "meg"], p=[0.32, 0.36, 0.22, 0.1])
    draw = _excerpt(people.pick(group, kind, rng), rng, sources.between(rng, 20, 150))
    if kind == "meg":
        setup = Setup(
            str(rng.choice(["mag", "mag", "planar1", "grad"])), form=str(rng.choice(BROAD["form"]))
        )
    else:
        setup = Setup.draw(draw.raw, rng, BROAD)
    draw = _with_eyes(replace(draw, setup=setup), rng, group)
    if rng.random() < (0.3 if kind == "open" else 0.55):
        name = rng.choice(
            list(sources.BRAIN), p=[0.24, 0.12, 0.17, 0.13, 0.13, 0.06, 0.1, 0.03, 0.02]
        )
        draw = draw.plus(name, sources.BRAIN[name](draw.raw, rng))
    if kind != "meg" and rng.random() < 0.45:
        name = rng.choice(list(sources.DISTURBANCES))
        draw = draw.plus(name, sources.DISTURBANCES[name](draw.raw, rng))
    return _with_heart(_with_eog(draw, rng), rng, group)


def for_the_fit(group, seed):
    """Mix both, since most recordings have blinks. The benchmark uses none of these seeds."""
    return broad(group, seed) if seed % 4 else ordinary(group, 10**6 + seed)


def _with_eyes(draw, rng, group):
    """Lend blinks and glances to some of those who have none."""
    if draw.run.kind == "open":
        return draw
    share = 0.6 if draw.run.kind == "meg" else 0.3  # no MEG run has eyes of its own
    if not len(draw.run.blinks) and rng.random() < share:
        draw = draw.plus("blinks", sources.blinks(draw.raw, rng, group))
    for way, part in (("reading" if rng.random() < 0.25 else "sideways", 1), ("vertical", 0.8)):
        if rng.random() < part * share:
            name = "vertical glances" if way == "vertical" else "glances"
            added, samples = sources.glances(draw.raw, rng, group, way)
            draw = draw.plus(name, (added, np.r_[samples, draw.samples(name)]))
    return draw


def _with_eog(draw, rng):
    """Add leads that see the eyes well, and the frontal brain too."""
    if rng.random() > 0.2 or draw.run.kind == "meg":
        return draw
    raw, data = draw.raw, draw.raw.get_data() + sum(draw.added.values())
    gain, leak = rng.uniform(1, 2), rng.uniform(0, 0.6)
    rows = {
        "VEOG": gain * measures.weights(raw, fp1=1, f3=leak - 1, t7=-leak),
        "HEOG": gain * measures.weights(raw, f7=1, f8=-1, c3=leak - 0.6, c4=0.6 - leak),
    }
    noise = sources.between(rng, 2e-6, 1e-5) * rng.standard_normal((2, raw.n_times))
    leads = {name: ("eog", rows[name] @ data + one) for name, one in zip(rows, noise, strict=True)}
    return replace(draw, leads=leads if rng.random() < 0.7 else {"VEOG": leads["VEOG"]})


def _with_heart(draw, rng, group):
    """Add a heartbeat to some, and a lead that may hold a heart, another heart or none."""
    course, beats = sources.heart_course(draw.raw, rng, group)
    if rng.random() < (0.7 if draw.run.kind == "meg" else 0.35):
        added = sources.between(rng, 3e-6, 8e-5) * np.outer(
            sources.heart_map(draw.raw, rng), course
        )
        draw = replace(draw.plus("heart", (added, beats)), heart=course)
    if rng.random() < 0.4:
        noise = real.band(rng.standard_normal(len(course)), draw.raw.info["sfreq"], 0.3, 45)
        lead = 1e-3 * (course + sources.between(rng, 0.01, 0.25) * noise)
        draw = replace(
            draw, leads=draw.leads | {"ECG": ("ecg", lead)}, events=draw.events | {"lead": beats}
        )
    return draw
