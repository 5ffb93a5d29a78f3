"""How well artifacts go and brain signals stay, on real EEG with known signals planted in it."""

import mne
import numpy as np
from scipy.signal import welch

from mne_thinica import ThinICA, clean
from mne_thinica.metrics import match_sources
from mne_thinica.simulation import simulate_raw
from truth import measures
from truth import recordings as real
from truth.planting import brain_waves

from . import peers
from .harness import Table


def two_conditions(base, rng):
    """Plant one response in two conditions that differ only in what the eyes do.

    Both get the same background, played twice, so any difference between them is false.
    """
    sfreq, half = base.info["sfreq"], base.n_times / base.info["sfreq"]
    base = mne.concatenate_raws([base.copy(), base.copy()])
    times, onsets = base.times, np.arange(1, half - 2, 1.4)
    onsets, conditions = np.r_[onsets, onsets + half], np.repeat([0, 1], len(onsets))
    response, eyes = np.zeros((2, len(times)))
    for onset, condition in zip(onsets, conditions, strict=True):
        response += 8e-6 * np.exp(-0.5 * ((times - onset - 0.3) / 0.06) ** 2)
        eyes += 15e-6 * condition * np.exp(-(((times - onset - 0.45) / 0.2) ** 4))
        if rng.random() < (0.1, 0.4)[condition]:
            eyes += 150e-6 * np.exp(-0.5 * ((times - onset - rng.uniform(0.2, 0.7)) / 0.06) ** 2)
    truth = real.plant(base, real.bump(base, "Cz", 0.06), response)
    events = np.c_[(onsets * sfreq).round(), 0 * conditions, conditions + 1].astype(int)
    return real.plant(truth, real.blink_map(base, "S002R01"), eyes), events, eyes


def false_difference():
    table = Table(
        "False difference between two conditions at Fz, peak in µV",
        ["Background", "Trials", "High-passed", "Uncleaned", "Picard, told", "Default", "Wavelet"],
    )
    bases = {name: real.blink_free(name) for name in (*real.EYES_CLOSED, *real.CLINICAL)}
    bases["simulated"] = simulate_raw(n_channels=32, duration=150, artifacts=[]).raw
    for background, base in bases.items():
        raw, events, eyes = two_conditions(base, np.random.default_rng(2))
        fz = real.bump(raw, "Fz", 0.02).argmax()
        told = peers.clean_knowing("Picard", raw, eyes)
        for is_filtered in (False, True):
            before, peer = (
                mne.Epochs(real.filtered(one) if is_filtered else one, events, None, -0.2, 1)
                for one in (raw, told)
            )
            ours = [clean(before, removal=how)[0] for how in ("auto", "wavelet")]
            differences = [
                r["2"].average().data - r["1"].average().data for r in (before, peer, *ours)
            ]
            peaks = [1e6 * abs(difference[fz]).max() for difference in differences]
            table.add(background, len(events), "yes" if is_filtered else "no", *peaks)
    yield table


def brain_signals():
    names = ["S001R03", "S002R01", "S003R03", "S003R02", "Subject01_1"]
    table = Table(
        "Amplitude of planted brain activity that `clean` keeps, in %",
        ["Activity", *names],
    )
    bases = [real.read(name).drop_channels("ECG ECG", on_missing="ignore") for name in names]
    for kind in brain_waves(np.zeros(1)):
        kept = []
        for base in bases:
            electrode, reach, course = brain_waves(base.times)[kind]
            pattern = np.nan_to_num(real.bump(base, electrode, reach))
            kept.append(100 * measures.kept(base, pattern, course))
        table.add(kind, *kept)
    yield table


def heartbeat():
    table = Table(
        "A real heartbeat at 0.5% of the variance: correlation with the truth",
        ["Background", "Best possible filter", "Ours", "Share, %"],
    )
    rng = np.random.default_rng(3)
    lead = real.read("Subject01_1").pick("ECG ECG").resample(160).filter(1, None, picks="all")
    for background in ("S001R02", "S002R01", "S003R03"):
        base = real.filtered(real.read(background))
        course = lead.get_data()[0, : base.n_times]
        pattern = np.cos(np.pi * real.bump(base, rng.choice(["P9", "T10", "Iz"]), 0.12))
        size = (
            0.005 * base.get_data().var(axis=1).sum() / (pattern @ pattern * course.var())
        ) ** 0.5
        raw = real.plant(base, size * pattern, course)
        data = raw.get_data()
        best = match_sources(np.linalg.lstsq(data.T, course)[0] @ data, course)[1][0]
        other_shape = np.gradient(course) - 0.3 * np.roll(course, 3)
        ecg = mne.io.RawArray([other_shape], mne.create_info(["ECG"], 160, "ecg"))
        ica = ThinICA(targets="ecg").fit(raw.add_channels([ecg], force_update_info=True))
        ours = match_sources(ica.get_sources(raw).get_data()[ica.labels_["ecg"]], course)[1][0]
        table.add(background, best, ours, 100 * ours / best)
    yield table
    table = Table("Simulated MEG with no ECG lead", ["Seed", "Components", "Correlation"])
    for seed in (1, 2):
        truth = simulate_raw("meg", rng=seed)
        _, ica = clean(truth.raw)
        sources = ica.get_sources(real.filtered(truth.raw)).get_data()[ica.labels_["ecg"]]
        course = mne.filter.filter_data(truth.sources["ecg"], 250, 1, None)
        table.add(seed, len(sources), match_sources(sources, course)[1][0])
    yield table


def line_noise():
    table = Table(
        "Line noise with another phase in each channel",
        ["Background", "Hz", "Amplitude, µV", "Components", "Fall, dB"],
    )
    rng = np.random.default_rng(4)
    for background, line, size in (
        ("S001R03", 50, 5),
        ("S002R01", 50, 30),
        ("Subject00_1", 60, 10),
    ):
        base = real.filtered(real.read(background).drop_channels("ECG ECG", on_missing="ignore"))
        phases = rng.uniform(0, 2 * np.pi, (len(base.ch_names), 1))
        noise = 1e-6 * size * np.sin(2 * np.pi * line * base.times + phases)
        raw = base.copy()
        raw[:] = base.get_data() + noise
        cleaned, ica = clean(raw, "line")
        left = cleaned.get_data() - ica.apply(base.copy()).get_data()
        freqs, power = welch(np.array([noise, left]), raw.info["sfreq"])
        before, after = power[..., abs(freqs - line).argmin()].sum(axis=1)
        table.add(background, line, size, len(ica.exclude), 10 * np.log10(before / after))
    yield table


SECTIONS = {
    "false-difference": false_difference,
    "brain-signals": brain_signals,
    "heartbeat": heartbeat,
    "line-noise": line_noise,
}
