"""The table of an ICA's components: what each is, how large, at which frequency, and where."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import mne
import numpy as np
from mne.preprocessing import ICA
from mne.utils import verbose, warn

from ...adapters.highpass import HIGHPASS
from ...adapters.positions import place_electrodes
from ...adapters.recordings import Instance, Recording, check_instance, match_channels
from ...adapters.sensors import check_compensation
from ...adapters.text import listed
from ...adapters.unmixing import sensor_unmixing
from ...artifacts.findings import Finding
from ...artifacts.iclabel import courses, probabilities
from ...artifacts.judging import run_detectors
from ...artifacts.preparation import Subspace, prepare, prepare_filtered
from ...artifacts.prepared import Prepared
from ...core.data.checks import check_choice
from ...core.data.linalg import Array, unit_rows
from ...core.data.threads import block_threads
from ...core.data.unmixing import Unmixing, check_indices
from ...core.signal.filters import power_spectrum
from ...dipoles.fitting import Dipoles, NoDipolesError, fit_dipoles, main_type
from ...ica.base import BaseICA
from ...ica.planning import labels_of
from ...ica.stability import refit_plain
from ...ica.stability import stability as stability_of
from ...viz.dipoles import draw_dipoles
from ...viz.solver import finish, new_axes
from .words import Peak, describe_activity, is_brain, peak_rows, spectral_peak

_N_REFITS = 10


class Components(list[dict[str, Any]]):
    """What :func:`mne_thinica.describe_components` returns: a list with a dict for each component.

    It prints as a table, and ``pandas.DataFrame`` takes it. :doc:`/sources` lists the columns.
    """

    def __init__(self, rows: Iterable[dict[str, Any]], dipoles: Dipoles | str) -> None:
        super().__init__(rows)
        self._dipoles = dipoles  # or the reason for having none

    def __repr__(self) -> str:
        lines = ["component  label      score  variance     dipole, mm  residual  description"]
        for row in self:
            place = "".join(f"{1000 * row[axis]:5.0f}" for axis in "xyz")
            lines.append(
                f"{row['component']:9}  {row['label'] or '-':10} {row['score']:5.2f}  "
                f"{row['variance']:8.1%}{place}  {row['residual_variance']:8.1%}  "
                f"{row['description']}"
            )
        return "\n".join(lines)

    @property
    def brain(self) -> list[int]:
        """The components that are kept and dipolar, and neither artifacts nor fast noise."""
        return [row["component"] for row in self if row["brain"]]

    def _picked(self, picks: Any) -> tuple[Dipoles, list[int]]:
        if isinstance(self._dipoles, str):
            raise ValueError(f"These components have no dipoles. {self._dipoles}")
        return self._dipoles, check_indices("picks", picks, len(self._dipoles.positions))

    def to_dipole(self, picks: Any = None) -> mne.Dipole:
        """Return the dipoles for MNE's plots and for ``to_mni``, in head coordinates.

        Parameters
        ----------
        picks : array-like of int | None
            The components; by default all.

        Returns
        -------
        mne.Dipole
            Its ``times`` are the components' indices, and its ``amplitude`` their RMS in Am.
        """
        dipoles, picks = self._picked(
            [row["component"] for row in self] if picks is None else picks
        )
        moments, fits = dipoles.moments[picks], 100 * (1 - dipoles.residual_variances[picks])
        times, sizes = np.array(picks, float), np.linalg.norm(moments, axis=1)
        return mne.Dipole(times, dipoles.positions[picks], sizes, unit_rows(moments), fits, "ICA")

    def plot(self, picks: Any = None, *, axes: Any = None, show: bool = True) -> Any:
        """Draw the dipoles in three views of the head, each with its component's index.

        Parameters
        ----------
        picks : array-like of int | None
            The components; by default those in ``brain``.
        axes : matplotlib.axes.Axes | None
            Where to draw all three views; by default in a new figure.
        show : bool
            Whether to show the figure.

        Returns
        -------
        matplotlib.figure.Figure
            The figure.
        """
        dipoles, picks = self._picked(self.brain if picks is None else picks)
        axes = new_axes(axes, (10, 3.5))
        draw_dipoles(axes, dipoles, picks)
        return finish(axes, show)


@verbose
def describe_components(
    ica: ICA,
    inst: Instance,
    *,
    ch_type: str | None = None,
    bem: Any = None,
    trans: Any = None,
    iclabel: bool = False,
    stability: bool = False,
    verbose: Any = None,
) -> Components:
    """Return each component's label, share of the variance, peak frequency and dipole.

    Parameters
    ----------
    ica : ThinICA | SubbandICA | mne.preprocessing.ICA
        Any fitted ICA. It stays unchanged.
    inst : Raw | Epochs
        The data before the cleaning, with the reference of the fit. They are measured without
        their bad spans, and above 1 Hz.
    ch_type : str | None
        The channel type of the variance and the dipoles. By default it is the first of EEG,
        gradiometers and magnetometers that was fitted.
    bem : mne.bem.ConductorModel | path-like | None
        The head. By default it is MNE's sphere of four shells, fitted to the digitised positions.
        A BEM goes through :func:`mne.fit_dipole`, which is much slower.
    trans : mne.transforms.Transform | path-like | None
        The transform between the head and the MRI, which a BEM needs.
    iclabel : bool
        Whether to add ICLabel's opinion, which needs the extra ``iclabel``.
    stability : bool
        Whether to add each component's mean correlation with its match in ten refits on random
        halves of the data. An ICA's own ``stability_`` is added in any case.
    verbose : bool | str | int | None
        MNE's logging level.

    Returns
    -------
    Components
        A dict for each component. If the sensors allow no dipoles, a warning says why, and those
        columns are NaN.

    Examples
    --------
    >>> table = describe_components(SubbandICA(10).fit(raw), raw)
    >>> dipoles = table.to_dipole(table.brain)
    >>> figure = table.plot(show=False)
    """
    if not isinstance(ica, ICA):
        raise TypeError(f"ica must be an instance of ICA, got {type(ica).__name__}.")
    if ica.current_fit == "unfitted":
        raise RuntimeError("No fit available. Please fit the ICA first.")
    check_instance(inst)
    info, picks = ica.info.copy(), match_channels(inst, ica.ch_names)
    check_compensation(info, inst.info, picks)
    _warn_of_changes(ica.info, inst.info)
    ch_type = main_type(info) if ch_type is None else ch_type
    check_choice("ch_type", ch_type, list(dict.fromkeys(info.get_channel_types())))
    place_electrodes(info, inst.info)
    recording = Recording.open(inst, picks, keep_eyes=True)
    with block_threads():
        if inst.info["highpass"] < HIGHPASS:
            prepared = prepare([inst], ica.ch_names, Subspace())
        else:
            prepared = prepare_filtered(recording, Subspace())
        unmixing = sensor_unmixing(ica)
        sources = prepared.data.outputs(unmixing.filters @ prepared.whitening.inverse)
        columns = _judged(ica, unmixing, prepared)
    rows = peak_rows(unmixing.patterns, prepared.scales)
    # Each map peaks above zero, and has the size of its source in these data.
    maps = unmixing.patterns * np.sign(unmixing.patterns[rows, range(len(rows))])
    maps *= sources.std(axis=1)
    columns["variance"] = _variances(unmixing, prepared, ch_type)
    peaks = [_peak(source, prepared) for source in sources]
    columns |= _spectral(peaks, maps, rows, info)
    dipoles: Dipoles | str
    try:
        dipoles = fit_dipoles(maps, info, inst.info, ch_type, bem, trans)
    except NoDipolesError as error:
        if bem is not None:
            raise
        dipoles = str(error)
        warn(f"The table has no dipoles. {dipoles}")
    columns |= _located(dipoles, len(sources))
    evidence = (columns[name] for name in ("label", "excluded", "residual_variance"))
    columns["brain"] = list(map(is_brain, *evidence, peaks))
    if stability:
        columns["stability"] = _stability(ica, inst, picks).tolist()
    elif hasattr(ica, "stability_"):
        columns["stability"] = ica.stability_.tolist()
    if iclabel:
        opinion = probabilities(info, unmixing.patterns, courses(unmixing, prepared))
        for name, chances in opinion.items():
            columns[f"iclabel_{name.split()[0]}"] = chances.tolist()
    records = (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))
    return Components(records, dipoles)


def _warn_of_changes(fitted: mne.Info, info: mne.Info) -> None:
    """Say so if the filters no longer give the fitted sources."""
    doubt = "The labels, variances and spectra may be wrong: describe the data of the fit."
    if bads := [name for name in info["bads"] if name in fitted.ch_names]:
        warn(f"The ICA reads channels that are now marked as bad: {listed(bads)}. {doubt}")
    if "eeg" in fitted.get_channel_types() and _is_referenced(info) and not _is_referenced(fitted):
        warn(f"These data have another EEG reference than the fit had. {doubt}")


def _is_referenced(info: mne.Info) -> bool:
    is_average = (one["active"] and "Average EEG" in one["desc"] for one in info["projs"])
    return bool(info["custom_ref_applied"]) or any(is_average)


def _judged(ica: ICA, unmixing: Unmixing, prepared: Prepared) -> dict[str, list[Any]]:
    """Return the ICA's own labels and scores, and our detectors' where it has none."""
    every = range(ica.n_components_)
    findings: dict[int, Finding] = {row.component: row for row in getattr(ica, "findings_", ())}
    if unjudged := [index for index in every if index not in findings]:
        found = run_detectors("auto", ica, unmixing.pick(unjudged), prepared)[2]
        findings |= dict(zip(unjudged, found, strict=True))
    labels = labels_of(ica)
    return {
        "component": list(every),
        "label": [labels.get(index, findings[index].label).split("/")[0] for index in every],
        "score": [float(findings[index].score) for index in every],
        "excluded": [index in ica.exclude for index in every],
    }


def _variances(unmixing: Unmixing, prepared: Prepared, ch_type: str) -> list[float]:
    """Return the share by which subtracting each component lowers a channel type's variance."""
    covariance, rows = prepared.moments.covariance, prepared.types == ch_type
    centring = np.eye(len(rows))[rows]
    if ch_type == "eeg" and rows.sum() > 1:  # so that the reference does not count
        centring -= centring.mean(axis=0)
    maps, shared = (centring @ unmixing.patterns).T, unmixing.filters @ covariance
    taken = 2 * np.vecdot(maps, shared @ centring.T)
    taken -= np.vecdot(maps, maps) * np.vecdot(shared, unmixing.filters)
    return (taken / np.trace(centring @ covariance @ centring.T)).tolist()


def _peak(source: Array, prepared: Prepared) -> Peak:
    freqs, power = power_spectrum(source, prepared.lengths, prepared.sfreq)
    is_shown = freqs >= HIGHPASS
    return spectral_peak(freqs[is_shown], power[is_shown], len(source) / prepared.sfreq)


def _spectral(peaks: list[Peak], maps: Array, rows: Array, info: mne.Info) -> dict[str, list[Any]]:
    return {
        "peak_frequency": [peak.frequency for peak in peaks],
        "peak_db": [peak.height for peak in peaks],
        "peak_channel": [info.ch_names[row] for row in rows],
        "description": [
            describe_activity(peak, pattern, info, row)
            for peak, pattern, row in zip(peaks, maps.T, rows, strict=True)
        ],
    }


def _located(dipoles: Dipoles | str, count: int) -> dict[str, list[Any]]:
    names = ["x", "y", "z", "ori_x", "ori_y", "ori_z", "amplitude", "residual_variance"]
    values = np.full((count, len(names)), np.nan)
    if isinstance(dipoles, Dipoles):
        moments, sizes = unit_rows(dipoles.moments), np.linalg.norm(dipoles.moments, axis=1)
        values = np.c_[dipoles.positions, moments, sizes, dipoles.residual_variances]
    return dict(zip(names, values.T.tolist(), strict=True))


def _stability(ica: ICA, inst: Instance, picks: Array) -> Array:
    if isinstance(ica, BaseICA):
        return ica.copy().estimate_stability(inst, _N_REFITS)
    if ica.method not in ("fastica", "infomax", "picard", "jamica"):
        raise ValueError(f"Stability needs refits, and MNE cannot fit the method {ica.method!r}.")
    recording, rng = Recording.open(inst, picks), np.random.default_rng(0)
    return stability_of(ica, partial(refit_plain, ica), recording, _N_REFITS, rng)
