"""What both estimators share: their settings, ``fit`` and ``save``."""

import time
from copy import deepcopy
from dataclasses import fields
from inspect import signature
from pathlib import Path
from typing import Any, ClassVar, Self

import mne
import numpy as np
from mne.utils import logger, verbose, warn

from ..adapters.names import types_by_name
from ..adapters.positions import place_electrodes
from ..adapters.private import resolve_picks
from ..adapters.recordings import Recording, check_instance, is_raw
from ..adapters.sensors import check_rank, check_types, describe_reference
from ..artifacts.targets import name_targets
from ..core.data.checks import MAX_CHANNELS, check_components, check_integer
from ..core.data.linalg import Array
from ..core.data.threads import block_threads
from ..core.data.whitened import Whitened
from ..core.tica.decomposition import ConvergenceWarning
from ..core.tica.optimizers import Solution
from ..core.tica.solver import Options
from . import embedding, storage
from .applying import Applying
from .fitting import Fit, decompose
from .judging import Judging
from .plotting import Plotting
from .stability import stability


class BaseICA(Applying, Judging, Plotting):
    """An MNE ICA whose solver is :meth:`_solve`.

    A subclass keeps each argument of its constructor as an attribute of that name, and lists its
    own fitted attributes in ``FITTED``. Both are then saved, read and cleared on a refit.
    """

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
    )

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
        self.fit_params = dict(fit_params or {})
        self.max_iter = max_iter
        self.rng = rng
        self.random_state = random_state
        self._has_placeholder = False
        self._check_settings()

    def _solve(self, data: Whitened, count: int, options: Options) -> Solution:
        """Extract ``count`` sources blindly. The working copy may be overwritten."""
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

    def get_params(self) -> dict[str, Any]:
        """Return the arguments that make an unfitted estimator with the same settings."""
        names = [name for name in signature(type(self)).parameters if name != "verbose"]
        settings = {name: getattr(self, name) for name in names}
        return settings | ({"noise_cov": None} if self._has_placeholder else {})

    @verbose
    def fit(
        self,
        inst: Any,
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
        """
        began = time.perf_counter()
        check_instance(inst)
        self._check_settings()
        step = 1 if decim is None else check_integer("decim", decim)
        picks = resolve_picks(inst.info, picks, self.allow_ref_meg)
        check_integer("The number of channels", len(picks), most=MAX_CHANNELS)
        recording = Recording.open(inst, picks, start, stop, reject_by_annotation)
        check_types(recording.info, self.allow_ref_meg)
        _warn_about_input(recording, start=start, stop=stop, reject=reject, flat=flat)
        dropped = _rejected(recording, reject, flat, tstep)
        logger.info(f"Fitting {type(self).__name__} to {len(picks)} channels")
        # A copy does the work, so that a failure leaves an earlier fit whole.
        worker = type(self)(**self.get_params())
        with block_threads():
            fit = decompose(worker, recording.without(dropped), step)
            worker._adopt(fit, picks)
        worker.reject_ = deepcopy(reject if is_raw(inst) else inst.reject)
        if is_raw(inst) and (reject or flat):
            worker.drop_inds_ = dropped
        self.__dict__ = worker.__dict__
        if fit.warning:
            warn(fit.warning, ConvergenceWarning)
        logger.info(f"Fitting ICA took {time.perf_counter() - began:.2f} s.")
        return self

    def _adopt(self, fit: Fit, picks: Array) -> None:
        recording, moments = fit.recording, fit.moments
        self.info = recording.info
        self.ch_names = self.info["ch_names"]
        place_electrodes(self.info)
        embedding.embed(
            self, fit.filters, fit.patterns, moments.mean, moments.covariance, fit.scales
        )
        self.scores_, self.history_, self.rank_ = fit.scores, fit.history, fit.rank
        self.converged_, self.n_iter_ = not fit.warning, len(fit.history) - 1
        self.labels_, self.findings_, self.scales_ = fit.labels, fit.findings, fit.scales
        self.n_samples_ = fit.n_samples
        self.current_fit = "raw" if is_raw(recording.inst) else "epochs"
        head = recording.segments.read(*recording.segments.blocks()[0][:2])[:, :256]
        self.reference_ = describe_reference(recording.inst.info, picks, head)
        self._hold_placeholder()

    def _hold_placeholder(self) -> None:
        self._has_placeholder = self.noise_cov is None
        if self._has_placeholder:
            self.noise_cov = embedding.placeholder_covariance(list(self.ch_names), self.scales_)

    @verbose
    def estimate_stability(
        self, inst: Any, n_resamples: int = 10, *, rng: Any = None, verbose: Any = None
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
        """
        check_instance(inst)
        seed = next((s for s in (rng, self.rng, self.random_state) if s is not None), 0)
        recording = Recording.open(inst, self._match_channels(inst))
        count = check_integer("n_resamples", n_resamples)
        self.stability_ = stability(self, recording, count, np.random.default_rng(seed))
        return self.stability_

    @verbose
    def save(self, fname: str | Path, *, overwrite: bool = False, verbose: Any = None) -> Self:
        """Write a file that :func:`mne_thinica.read_ica` reads whole, and plain MNE can apply.

        Parameters
        ----------
        fname : path-like
            A name that ends in ``-ica.fif`` or ``-ica.fif.gz``.
        overwrite : bool
            Whether to replace an existing file, which happens only once the new one is whole.
        verbose : bool | str | int | None
            MNE's logging level.
        """
        self._check_fitted()
        self._check_indices("exclude", self.exclude)
        fitted = {name: getattr(self, name) for name in self.FITTED if hasattr(self, name)}
        state = {"method": self.METHOD, "settings": self.get_params(), "fitted": fitted}
        storage.write(self, Path(fname).expanduser(), overwrite, state)
        return self

    @classmethod
    def _restore(cls, plain: Any, state: dict[str, Any]) -> Self:
        ica = cls.__new__(cls)
        ica.__dict__ = vars(plain) | state["settings"] | state["fitted"]
        ica._hold_placeholder()
        return ica


def _warn_about_input(recording: Recording, **only_for_raw: Any) -> None:
    inst = recording.inst
    if np.isclose(inst.info["highpass"], 0):
        warn(
            "The data has not been high-pass filtered. Drifts spoil ICA: fit on a copy that is "
            "filtered at 1 Hz, or let mne_thinica.clean do so."
        )
    if not is_raw(inst):
        if inst.baseline is not None:
            warn(
                "The epochs you passed to ICA.fit() were baseline-corrected, which adds a random "
                "offset to each. Fit on high-passed epochs made with baseline=None."
            )
        if not isinstance(only_for_raw["reject"], dict):
            del only_for_raw["reject"]
        if ignored := [name for name, value in only_for_raw.items() if value is not None]:
            warn(
                "The following parameters passed to ICA.fit() will be ignored for epochs: "
                + ", ".join(ignored)
            )
    if misnamed := types_by_name(recording.info):
        warn(
            f"These channels are fitted as EEG, but their names say otherwise: {list(misnamed)}. "
            f"To correct that, call inst.set_channel_types({misnamed})."
        )


def _rejected(recording: Recording, reject: Any, flat: Any, tstep: float) -> Any:
    """Return the spans that ``reject`` and ``flat`` rule out."""
    if is_raw(recording.inst):
        if not isinstance(reject, dict | None):
            raise TypeError(f"For a Raw, reject must be a dict or None, got {reject!r}.")
        return recording.rejected(reject, flat, tstep) if reject or flat else []
    if isinstance(reject, dict | None):
        return []
    is_bad, spans = np.asarray(getattr(reject, "bad_epochs", reject)), recording.segments.spans
    if is_bad.dtype != bool or is_bad.shape != (len(spans),):
        raise ValueError(
            f"reject must hold a boolean for each of the {len(spans)} epochs, got {is_bad.size} "
            f"values of type {is_bad.dtype}. Pass the epochs from which the log was made."
        )
    return spans[is_bad]
