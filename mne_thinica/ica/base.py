"""The base class of the estimators: MNE's interface, on the plain functions of this package."""

import time
from copy import deepcopy
from dataclasses import fields
from functools import partial
from inspect import signature
from pathlib import Path
from typing import Any, ClassVar, Self

import mne
import numpy as np
from mne.io import BaseRaw
from mne.preprocessing import ICA
from mne.utils import logger, verbose, warn

from ..adapters import private
from ..adapters.positions import HOW_TO_SET, has_positions, place_electrodes
from ..adapters.recordings import (
    Instance,
    Recording,
    check_instance,
    is_raw,
    match_channels,
    sample_range,
    usable,
)
from ..adapters.sensors import check_compensation, check_rank, check_types
from ..artifacts.findings import Findings
from ..artifacts.preparation import Subspace, prepare
from ..artifacts.targets import is_auto, name_targets
from ..core.data.checks import MAX_CHANNELS, check_choice, check_components, check_integer
from ..core.data.linalg import Array
from ..core.data.segments import Segments
from ..core.data.threads import block_threads
from ..core.data.unmixing import Unmixing, check_indices
from ..core.data.whitened import Whitened
from ..core.tica.decomposition import ConvergenceWarning
from ..core.tica.optimizers import Solution
from ..core.tica.solver import Options
from ..quality.record import warn_of
from ..removal.verification import verify
from ..viz.solver import plot_contrast, plot_convergence
from . import applying, correlation, embedding, planning, storage
from .choosing import judge_and_choose
from .fitting import Fit, FitSettings, decompose, prepare_for
from .forward import EVOKED_BAND, clean_forward
from .methods import without_method
from .rejection import rejected, warn_about_input
from .stability import refit_ours, stability


class BaseICA(ICA):
    """An MNE ICA whose solver is :meth:`_solve`.

    A subclass names itself in ``METHOD``, keeps each argument of its constructor as an attribute
    of that name, and lists its own fitted attributes in ``FITTED``. Both are then saved, read and
    cleared on a refit. MNE's fields are the only copy of the solution.
    """

    NEEDS_HIGHPASS: ClassVar[bool] = True
    METHOD: ClassVar[str]
    FITTED: ClassVar[tuple[str, ...]] = (
        "scores_",
        "rank_",
        "converged_",
        "history_",
        "findings_",
        "scales_",
        "reference_",
        "drop_inds_",
        "stability_",
        "retyped_",
        "quality_",
        "removal_",
        "withheld_",
    )
    exclude: list[int]
    noise_cov: mne.Covariance | None

    @without_method
    def __init__(
        self,
        n_components: int | float | None = None,
        *,
        targets: Any = None,
        contrast: Any = "auto",
        extraction: str = "simultaneous",
        rank: Any = None,
        noise_cov: Any = None,
        fit_params: dict[str, Any] | None = None,
        max_iter: int | str = "auto",
        rng: Any = None,
        random_state: Any = None,
        allow_ref_meg: bool = False,
        verbose: Any = None,
    ) -> None:
        # MNE's constructor refuses our method's name, and a single component.
        super().__init__(noise_cov=noise_cov, allow_ref_meg=allow_ref_meg, verbose=verbose)
        self.method = self.METHOD
        self.n_components = n_components
        self.targets = targets
        self.contrast = contrast
        self.extraction = extraction
        self.rank = rank
        self.fit_params = {} if fit_params is None else fit_params
        self.max_iter = max_iter
        self.rng = rng
        self.random_state = random_state
        self._has_placeholder = False
        self._check_settings()

    def _solve(
        self, data: Whitened, count: int, options: Options
    ) -> tuple[Solution, dict[str, Any]]:
        """Extract ``count`` sources blindly, and return any further fitted attributes by name.

        The working copy may be overwritten, and the estimator must not be changed.
        """
        raise NotImplementedError

    def _options(self) -> Options:
        """Return the solver's settings."""
        own = {"contrast": self.contrast, "extraction": self.extraction, "max_iter": self.max_iter}
        given = {name: value for name, value in self.fit_params.items() if name != "noise_cov"}
        allowed = [field.name for field in fields(Options)]
        if unknown := sorted(set(given) - set(allowed)):
            raise ValueError(
                f"fit_params holds {unknown}, which this method does not have. It takes "
                f"{[*allowed, 'noise_cov']}."
            )
        return Options(**own | given)

    def _check_settings(self) -> None:
        check_components(self.n_components)
        if self.rng is not None and self.random_state is not None:
            raise TypeError("Specify only one of rng or random_state.")
        check_rank(self.rank)
        name_targets(self.targets)
        self._options()
        if not isinstance(self.noise_cov, mne.Covariance | None):
            raise TypeError(
                f"noise_cov must be an mne.Covariance or None, got {type(self.noise_cov).__name__}"
                '. To whiten against additive noise, pass fit_params={"noise_cov": ...}.'
            )

    def _settings(self) -> FitSettings:
        targets = name_targets(self.targets)
        subspace = Subspace(
            self.n_components,
            self.n_components is None and bool(targets),
            self.rank,
            None if self._has_placeholder else self.noise_cov,
            self.fit_params.get("noise_cov"),
            self._options(),
        )
        return FitSettings(subspace, targets, self._solve, is_auto(self.targets))

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the arguments that make an unfitted estimator with the same settings.

        Parameters
        ----------
        deep : bool
            Passed by scikit-learn. No setting is itself an estimator, so both values agree.

        Returns
        -------
        dict
            The arguments by name.

        Examples
        --------
        >>> again = ThinICA(**ica.get_params()).fit(other_raw)
        """
        names = [name for name in signature(type(self)).parameters if name != "verbose"]
        settings = {name: getattr(self, name) for name in names}
        return settings | ({"noise_cov": None} if self._has_placeholder else {})

    @block_threads()
    @verbose
    def fit(
        self,
        inst: Instance,
        picks: Any = None,
        start: int | float | None = None,
        stop: int | float | None = None,
        decim: int | None = None,
        reject: Any = None,
        flat: dict[str, float] | None = None,
        tstep: float = 2.0,
        reject_by_annotation: bool = True,
        verbose: Any = None,
    ) -> Self:
        """Fit the decomposition, and fill ``labels_`` if there are ``targets``.

        Parameters
        ----------
        inst : Raw | Epochs
            The data, best high-passed at 1 Hz. They stay unchanged, and on disk if they are.
        picks : str | array-like | slice | None
            The channels; by default the good data channels.
        start, stop : int | float | None
            The part of a Raw to use, in samples or, as floats, in seconds.
        decim : int | None
            Use one sample in ``decim`` for the statistics of single instants. Lags and wavelets
            still see the full rate, so nothing is aliased.
        reject, flat : dict | None
            The largest and smallest peak-to-peak amplitude for each channel type, in windows of
            a Raw. For Epochs, ``reject`` may be autoreject's log, or a boolean for each epoch
            that is true for those to leave out.
        tstep : float
            The length of those windows in seconds.
        reject_by_annotation : bool
            Whether to leave out the spans of a Raw that are annotated as bad.
        verbose : bool | str | int | None
            MNE's logging level.

        Returns
        -------
        self
            The fitted estimator.

        Examples
        --------
        >>> ica = ThinICA(5).fit(raw.copy().filter(1, None), reject={"eeg": 1e-3})
        """
        began = time.perf_counter()
        check_instance(inst)
        self._check_settings()
        step = 1 if decim is None else check_integer("decim", decim)
        picks = private.resolve_picks(inst.info, picks, self.allow_ref_meg)
        check_integer("The number of channels", len(picks), most=MAX_CHANNELS)
        recording = Recording.open(
            inst, picks, start, stop, reject_by_annotation, keep_eyes=self.targets is not None
        )
        check_types(recording.info, self.allow_ref_meg)
        warn_about_input(
            recording, self.NEEDS_HIGHPASS, start=start, stop=stop, reject=reject, flat=flat
        )
        dropped = rejected(recording, reject, flat, tstep)
        logger.info(f"Fitting {type(self).__name__} to {len(picks)} channels")
        settings = self._settings()
        fit = decompose(settings, prepare_for(settings, recording.without(dropped), step))
        self._adopt(fit)
        self.reject_ = deepcopy(reject if is_raw(inst) else inst.reject)
        if is_raw(inst) and (reject or flat):
            self.drop_inds_ = dropped
        logger.info(f"Fitting ICA took {time.perf_counter() - began:.2f} s.")
        if fit.inspection and fit.choice:
            self.quality_ = verify(fit.inspection, fit.choice.footprint, fit.choice.withheld)
            warn_of(self.quality_)
        return self

    def _refit_settings(self) -> FitSettings:
        return self._settings()

    def _adopt(self, fit: Fit) -> None:
        """Replace an earlier fit. Nothing changes before this, so a failure leaves that whole."""
        for name in self.FITTED:
            self.__dict__.pop(name, None)
        self.noise_cov = None if self._has_placeholder else self.noise_cov
        self.info, self.ch_names = fit.info, fit.info["ch_names"]
        place_electrodes(self.info)
        embedding.embed(self, fit.unmixing, fit.covariance, fit.scales)
        self.scores_, self.history_, self.rank_ = fit.scores, fit.history, fit.rank
        self.converged_, self.n_iter_ = not fit.warning, len(fit.history) - 1
        self.labels_, self.findings_, self.scales_ = fit.labels, fit.findings, fit.scales
        self.n_samples_, self.current_fit, self.reference_ = fit.n_samples, fit.kind, fit.reference
        self.exclude = []
        for name, value in fit.attributes.items():
            setattr(self, name, value)
        self._hold_placeholder()
        if fit.warning:
            warn(fit.warning, ConvergenceWarning)

    def _hold_placeholder(self) -> None:
        self._has_placeholder = self.noise_cov is None
        if self._has_placeholder:
            self.noise_cov = embedding.placeholder_covariance(list(self.ch_names), self.scales_)

    @property
    def filters_(self) -> Array:
        """The filters, of shape (n_components, n_channels), in the order of ``ch_names``."""
        return embedding.read_filters(self, self.n_components_)

    @property
    def patterns_(self) -> Array:
        """The patterns, of shape (n_channels, n_components), in the channels' own units."""
        return embedding.read_patterns(self, self.n_components_)

    @property
    def mean_(self) -> Array:
        """The mean of each channel in the data of the fit."""
        return np.linalg.solve(self.pre_whitener_, self.pca_mean_)

    def _unmixing(self) -> Unmixing:
        self._check_fitted()
        return Unmixing(self.filters_, self.patterns_, self.mean_)

    def _check_fitted(self) -> None:
        if self.current_fit == "unfitted":
            raise RuntimeError("No fit available. Please fit the ICA first.")

    def get_sources(
        self,
        inst: Instance | mne.Evoked,
        add_channels: Any = None,
        start: Any = None,
        stop: Any = None,
    ) -> Any:
        """Return the sources, as :meth:`mne.preprocessing.ICA.get_sources` does."""
        if not isinstance(inst, BaseRaw | mne.BaseEpochs | mne.Evoked):
            raise ValueError("Data input must be of Raw, Epochs or Evoked type.")
        check_compensation(self.info, inst.info, self._get_picks(inst))
        if is_raw(inst):
            return self._sources_as_raw(inst, add_channels, start, stop)
        return private.sources_like(self, inst, add_channels)

    # MNE's public methods get their channels, sources and matches through the next six.

    def _get_picks(self, inst: Instance | mne.Evoked) -> Array:
        self._check_fitted()
        return match_channels(inst, self.ch_names)

    def _transform(self, data: Array) -> Array:
        return self._unmixing().sources(Segments.from_array(data))

    def _transform_raw(
        self, raw: BaseRaw, start: Any, stop: Any, reject_by_annotation: bool = False
    ) -> Array:
        return self._unmixing().sources(
            usable(raw, self._get_picks(raw), start, stop, reject_by_annotation)
        )

    def _transform_epochs(self, epochs: mne.BaseEpochs, concatenate: bool) -> Array:
        picks = self._get_picks(epochs)
        if not epochs.preload:
            epochs.drop_bad(verbose="error")  # MNE's callers count on it
        applying.check_epochs(epochs)
        sources = self._unmixing().sources(usable(epochs, picks))
        if concatenate:
            return sources
        return sources.reshape(len(sources), -1, len(epochs.times)).transpose(1, 0, 2).copy()

    def _sources_as_raw(self, raw: BaseRaw, add_channels: Any, start: Any, stop: Any) -> BaseRaw:
        first, last = sample_range(raw, start, stop)
        return private.sources_as_raw(
            self, raw, self._transform_raw(raw, first, last), first, add_channels
        )

    def _find_bads_ch(
        self, inst: Instance, chs: list[Any], **options: Any
    ) -> tuple[list[int], Any]:
        return correlation.find_correlated(self, inst, chs, **options)

    def find_bads_ref(
        self,
        inst: Instance,
        ch_name: Any = None,
        threshold: float | str = 3.0,
        start: int | float | None = None,
        stop: int | float | None = None,
        l_freq: float | None = None,
        h_freq: float | None = None,
        reject_by_annotation: bool = True,
        method: str = "together",
        measure: str = "zscore",
        verbose: Any = None,
    ) -> tuple[list[int], Any]:
        """Find components that the MEG reference channels see too.

        The arguments are those of :meth:`mne.preprocessing.ICA.find_bads_ref`. With
        ``method="together"``, each component is compared with the rest of the data's space.
        """
        check_choice("method", method, ("together", "separate"))
        arguments = start, stop, l_freq, h_freq, reject_by_annotation, method, measure, verbose
        found, scores = super().find_bads_ref(inst, ch_name, threshold, *arguments)
        if method == "together" and self.n_components_ < self.rank_:
            maps = embedding.read_patterns(self, self.rank_) / self.scales_[:, np.newaxis]
            found = correlation.on_references(maps, self.info, threshold, len(scores))
            self.labels_["ref_meg"] = found
        return found, scores

    @verbose
    def find_artifacts(
        self, inst: Instance, detectors: Any = "auto", *, verbose: Any = None
    ) -> Findings:
        """Judge every component, and add the artifacts to ``labels_`` and ``exclude``.

        A component is labelled but not excluded if its removal would take more brain signal than
        artifact, or pass the limit on harm. Its reason then says so.

        Parameters
        ----------
        inst : Raw | Epochs
            The data in which to judge the components.
        detectors : "auto" | str | callable | list
            ``"blink"``, ``"saccade"``, ``"eog"``, ``"ecg"``, ``"muscle"``, ``"line"``,
            ``"iclabel"``, or your own ``function(ica, inst)``. That returns component indices, a
            boolean or a score from 0 to 1 for each component, or a dict of those by label.
            ``"auto"`` runs all but ICLabel. In EEG without an ECG lead it labels a heart-like
            component without excluding it, and in sEEG and ECoG it excludes nothing.
        verbose : bool | str | int | None
            MNE's logging level.

        Returns
        -------
        Findings
            A row for each component with its label, score and reason; also kept as ``findings_``.

        Examples
        --------
        >>> findings = ica.find_artifacts(raw, ["eog", "line"])
        """
        check_instance(inst)
        self._get_picks(inst)
        prepared = prepare([inst], self.ch_names, Subspace())
        labels, exclude, self.findings_ = judge_and_choose(self, prepared, lambda: inst, detectors)
        for label, indices in labels.items():
            self.labels_[label] = list(dict.fromkeys([*self.labels_.get(label, []), *indices]))
        self.exclude = list(dict.fromkeys([*self.exclude, *exclude]))
        logger.info(str(self.findings_))
        return self.findings_

    @verbose
    def apply(
        self,
        inst: Instance | mne.Evoked,
        include: Any = None,
        exclude: Any = None,
        n_pca_components: int | float | None = None,
        start: int | float | None = None,
        stop: int | float | None = None,
        *,
        on_baseline: str = "warn",
        removal: str = "auto",
        events: Array | None = None,
        verbose: Any = None,
    ) -> Any:
        """Remove components from the data, in place.

        Where a channel is marked as bad, is not finite or has a glitch, the sources are estimated
        from the other channels. Data with another EEG reference than the fit's keep theirs.

        Parameters
        ----------
        inst : Raw | Epochs | Evoked
            Loaded data. Channels are matched by name, and the others stay as they are.
        include : array-like of int | None
            Remove all components but these.
        exclude : array-like of int | None
            Remove these, as well as those in ``ica.exclude``.
        n_pca_components : int | float | None
            Keep only this many dimensions: the components, and the largest principal components
            of the rest. By default all are kept.
        start, stop : int | float | None
            The part of a Raw to clean, in samples or, as floats, in seconds.
        on_baseline : "warn" | "raise" | "ignore" | "reapply"
            What to do about baseline-corrected data, whose baseline the removal may shift.
        removal : "auto" | "subtract" | "wavelet"
            ``"auto"`` takes the components that were found as targets only from the frequency
            bands that hold them, and subtracts blind ones whole. ``"subtract"`` subtracts all of
            them whole, as MNE and EEGLAB do. Both are linear. ``"wavelet"`` is ``"auto"``, but only
            while the artifact stands out, and keeps the averages only of the events that it knows.
        events : array, shape (n_events, 3) | None
            For ``removal="wavelet"`` on a Raw, the events whose averages must be those that
            ``"auto"`` gives. By default those of its annotations and its stimulus channel.
        verbose : bool | str | int | None
            MNE's logging level.

        Returns
        -------
        Raw | Epochs | Evoked
            ``inst``.

        Examples
        --------
        >>> cleaned = ica.apply(raw.copy(), exclude=[0])
        """
        check_instance(inst, evoked=True)
        self._check_fitted()
        indices = applying.choose(self, include, exclude, n_pca_components)
        applying.check_loaded(inst, on_baseline)
        plan = planning.plan(self, inst, indices, removal, events)
        return applying.apply(plan, inst, start, stop, on_baseline)

    def apply_lazily(self, raw: BaseRaw, exclude: Any = None, *, removal: str = "auto") -> BaseRaw:
        """Return a cleaned Raw that stays on disk, for a recording larger than memory.

        Each piece is cleaned when it is read, so saving it never loads it whole. ``raw`` must
        stay as it is, and its file in place, until then.

        Parameters
        ----------
        raw : Raw
            The recording, which need not be loaded.
        exclude, removal
            As for :meth:`apply`.

        Returns
        -------
        Raw
            The cleaned recording, not loaded.

        Examples
        --------
        >>> ica.apply_lazily(raw, exclude=[0]).save("lazily_cleaned_raw.fif")
        """
        if not is_raw(raw):
            raise TypeError(f"raw must be an instance of Raw, got {type(raw).__name__}.")
        self._check_fitted()
        indices = applying.choose(self, None, exclude, None)
        return applying.apply_lazily(planning.plan(self, raw, indices, removal), raw)

    def apply_to_forward(
        self,
        forward: mne.Forward,
        include: Any = None,
        exclude: Any = None,
        *,
        removal: str = "auto",
        band: Any = None,
        reference: Any = "auto",
    ) -> mne.Forward:
        """Return a copy of a forward solution with the lead field that the cleaned data have.

        A cleaning takes a little of each brain source's map, so source analysis of cleaned data
        should use this lead field, and a noise covariance from data that were cleaned alike.

        Parameters
        ----------
        forward : mne.Forward
            The solution as MNE made it. It needs every fitted channel that the filters use.
        include, exclude
            As for :meth:`apply`.
        removal : "auto" | "subtract"
            How the data were cleaned. ``"wavelet"`` is not linear, and has no lead field.
        band : float | tuple of float | None
            The frequency of the analysis in Hz, or its lowest and highest. It matters for the
            components that go by bands. ``None`` is 1 to 8 Hz, which suits evoked responses.
        reference : "auto" | str | list of str | None
            The EEG reference at the fit. ``"auto"`` reads it from the fitted covariance, and
            estimates the potential of a reference that is not among the channels.
            Name it if ``forward`` has its electrodes. ``None`` takes the lead field as it is.

        Returns
        -------
        mne.Forward
            The adjusted copy, which MNE can convert, save and invert like any other.

        Examples
        --------
        >>> sphere = mne.make_sphere_model("auto", "auto", raw.info)
        >>> grid = mne.setup_volume_source_space(pos=20.0, sphere=sphere)
        >>> forward = mne.make_forward_solution(raw.info, None, grid, sphere)
        >>> for_alpha = ica.apply_to_forward(forward, band=(8, 13))
        """
        self._check_fitted()
        indices = applying.choose(self, include, exclude, None)
        band = EVOKED_BAND if band is None else band
        return clean_forward(self, forward, indices, removal, band, reference)

    def to_square(self, full: bool = False) -> ICA:
        """Return a plain ICA whose first components are these, for tools that need a square one.

        It has at most twice as many components. The added ones only complete the space: ignore
        whatever a tool says about them.

        Parameters
        ----------
        full : bool
            Whether to add components up to the data's rank. MNE's own ``find_bads_eog`` and
            ``find_bads_ecg`` look for outliers, and find none among ten components or fewer.

        Returns
        -------
        mne.preprocessing.ICA
            An ICA with a diagonal ``pre_whitener_``, which gives the same sources, and the
            cleaning of ``removal="subtract"``.

        Examples
        --------
        >>> ica.to_square(full=True).save("for_mne-ica.fif")
        """
        self._check_fitted()
        return embedding.square(self, self._unmixing(), self.scales_, self.rank_ * full)

    @verbose
    def estimate_stability(
        self, inst: Instance, n_resamples: int = 10, *, rng: Any = None, verbose: Any = None
    ) -> Array:
        """Refit on random halves of the data, and return each component's reliability.

        Parameters
        ----------
        inst : Raw | Epochs
            The data of the fit.
        n_resamples : int
            The number of refits. Each takes half of the blocks of a Raw, or of the epochs.
        rng : int | numpy.random.Generator | None
            The seed; by default the estimator's, or a fixed one.
        verbose : bool | str | int | None
            MNE's logging level.

        Returns
        -------
        array, shape (n_components,)
            The mean correlation of each source with its match in the refits, also kept as
            ``stability_``. Above 0.9 a component is reliable; under 0.7 it is mostly chance.

        Examples
        --------
        >>> is_reliable = ica.estimate_stability(raw, n_resamples=2) > 0.9
        """
        check_instance(inst)
        seed = next((s for s in (rng, self.rng, self.random_state) if s is not None), 0)
        recording = Recording.open(inst, self._get_picks(inst))
        count = check_integer("n_resamples", n_resamples)
        refit = partial(refit_ours, self._refit_settings())
        self.stability_ = stability(self, refit, recording, count, np.random.default_rng(seed))
        return self.stability_

    @verbose
    def save(self, fname: str | Path, *, overwrite: bool = False, verbose: Any = None) -> Self:
        """Write a file that :func:`mne_thinica.read_ica` reads whole, and plain MNE can apply.

        Plain MNE knows nothing of the bands. It gives the result of ``removal="subtract"``.

        Parameters
        ----------
        fname : path-like
            A name that ends in ``-ica.fif`` or ``-ica.fif.gz``.
        overwrite : bool
            Whether to replace an existing file, which happens only once the new one is whole.
        verbose : bool | str | int | None
            MNE's logging level.

        Returns
        -------
        self
            The estimator.

        Examples
        --------
        >>> ica = ica.save("saved-ica.fif", overwrite=True)
        """
        self._check_fitted()
        check_indices("exclude", self.exclude, self.n_components_)
        fitted = {name: getattr(self, name) for name in self.FITTED if hasattr(self, name)}
        state = {"method": self.METHOD, "settings": self.get_params(), "fitted": fitted}
        storage.write(self, self.scales_, Path(fname).expanduser(), overwrite, state)
        if planning.removal_done(self, "auto") == "bands":
            logger.info("Plain MNE will subtract these components whole, and not by bands")
        return self

    @classmethod
    def _restore(cls, plain: ICA, state: dict[str, Any]) -> Self:
        ica = cls.__new__(cls)
        ica.__dict__ = vars(plain) | state["settings"] | state["fitted"]
        ica._hold_placeholder()
        return ica

    def plot_components(self, *args: Any, **kwargs: Any) -> Any:
        """Plot the maps; the arguments are those of :func:`mne.viz.plot_ica_components`."""
        self._need_positions(kwargs.get("inst"))
        return super().plot_components(*args, **kwargs)

    def plot_properties(self, inst: Instance, *args: Any, **kwargs: Any) -> Any:
        """Plot components in detail, as :func:`mne.viz.plot_ica_properties` does."""
        self._need_positions(inst)
        return super().plot_properties(inst, *args, **kwargs)

    def _need_positions(self, inst: Instance) -> None:
        self._check_fitted()
        place_electrodes(self.info, getattr(inst, "info", None))
        if not has_positions(self.info):
            raise RuntimeError(HOW_TO_SET)

    def plot_convergence(self, *, axes: Any = None, show: bool = True) -> Any:
        """Plot the total contrast against the iterations of the last stage.

        Parameters
        ----------
        axes : matplotlib.axes.Axes | None
            Where to draw; by default in a new figure.
        show : bool
            Whether to show the figure.

        Returns
        -------
        matplotlib.figure.Figure
            The figure.

        Examples
        --------
        >>> figure = ica.plot_convergence(show=False)
        """
        self._check_fitted()
        return plot_convergence(self, axes=axes, show=show)

    def plot_contrast(self, *, axes: Any = None, show: bool = True) -> Any:
        """Plot the components' contrast scores, highest first, to choose how many to extract.

        Where the scores level off, further components add little.

        Parameters
        ----------
        axes, show
            As for :meth:`plot_convergence`.

        Returns
        -------
        matplotlib.figure.Figure
            The figure.

        Examples
        --------
        >>> figure = ica.plot_contrast(show=False)
        """
        self._check_fitted()
        return plot_contrast(self, axes=axes, show=show)
