"""Sub-band ICA on Raw and Epochs."""

from copy import copy
from typing import Any

from mne.utils import logger

from ..core.data.linalg import Array
from ..core.data.segments import runs_of
from ..core.data.whitened import Whitened
from ..core.sdica.arrays import solve_in_bands
from ..core.sdica.bands import BandOptions, Selection, leaves
from ..core.tica.optimizers import Solution
from ..core.tica.solver import Options
from ..viz.bands import plot_bands
from .base import BaseICA
from .fitting import Fit


class SubbandICA(BaseICA):
    """Separate sources that depend on each other in some bands, by learning on the others.

    The method builds on that of Kopriva and Seršić (2008). The filters apply to the data with
    all their bands, so the sources keep their shared rhythms and may correlate.

    Parameters
    ----------
    n_components, targets, extraction, rank, noise_cov, fit_params, max_iter
        As in :class:`ThinICA`. Targets are learnt on all bands.
    contrast : "auto" | "sobi" | "jade" | "kurtosis" | Cumulants | callable
        The inner ICA. A function gets the whitened signals of the kept bands, of shape
        (n_signals, n_samples), and returns filters as rows. It is not saved with the fit.
    wavelet, level, select, threshold, decimated, dependence
        How the bands are made and chosen, as in :func:`~mne_thinica.subband_ica`. By default
        only clearly dependent bands are dropped, and without any the fit is :class:`ThinICA`'s.
    rng, random_state, allow_ref_meg, verbose
        As in :class:`ThinICA`.

    Attributes
    ----------
    tree_ : structured array
        A record for each node that was scored: its ``level``, its edges ``fmin`` and ``fmax`` in
        Hz, its ``dependence``, whether all of it was ``kept``, and whether it is a ``leaf``.
    filters_, patterns_, scores_, rank_, converged_, history_, findings_
        As in :class:`ThinICA`. Patterns and scores come from the kept bands.
    """

    METHOD = "subbandica"
    FITTED = (*BaseICA.FITTED, "tree_")

    def __init__(
        self,
        n_components: int | float | None = None,
        *,
        targets: Any = None,
        contrast: Any = "auto",
        extraction: str = "simultaneous",
        wavelet: str = "sym8",
        level: int | str = "auto",
        select: str = "auto",
        threshold: float = 0.05,
        decimated: bool = False,
        dependence: str = "cumulant",
        rank: Any = None,
        noise_cov: Any = None,
        fit_params: dict[str, Any] | None = None,
        max_iter: int | str = "auto",
        rng: Any = None,
        random_state: Any = None,
        allow_ref_meg: bool = False,
        verbose: Any = None,
    ) -> None:
        self.wavelet = wavelet
        self.level = level
        self.select = select
        self.threshold = threshold
        self.decimated = decimated
        self.dependence = dependence
        super().__init__(
            n_components,
            targets=targets,
            contrast=contrast,
            extraction=extraction,
            rank=rank,
            noise_cov=noise_cov,
            fit_params=fit_params,
            max_iter=max_iter,
            rng=rng,
            random_state=random_state,
            allow_ref_meg=allow_ref_meg,
            verbose=verbose,
        )

    @property
    def bands_(self) -> Array:
        """The leaves of ``tree_``, which tile the spectrum, in frequency order."""
        return leaves(self.tree_)

    def plot_bands(self, *, axes: Any = None, show: bool = True) -> Any:
        """Plot the tree against frequency, with each node's dependence and what was kept.

        The arguments are those of :meth:`plot_convergence`.
        """
        self._check_fitted()
        return plot_bands(self, axes=axes, show=show)

    def _band_options(self) -> BandOptions:
        return BandOptions(
            1,
            self.wavelet,
            self.level,
            self.select,
            self.threshold,
            self.decimated,
            self.dependence,
        )

    def _check_settings(self) -> None:
        super()._check_settings()
        self._band_options()

    def _options(self) -> Options:
        if not callable(self.contrast):
            return super()._options()
        judge = copy(self)  # the default contrast scores what a function finds
        judge.contrast = "auto"
        return judge._options()

    def _solve(
        self, data: Whitened, count: int, options: Options
    ) -> tuple[Solution, dict[str, Any]]:
        inner = self.contrast if callable(self.contrast) else None
        is_noisy = self.fit_params.get("noise_cov") is not None
        solution, selection = solve_in_bands(
            data, count, options, self._band_options(), inner, is_noisy=is_noisy
        )
        return solution, {"tree_": selection.table(data.sfreq or 1.0)}

    def _adopt(self, fit: Fit) -> None:
        super()._adopt(fit)
        if not hasattr(self, "tree_"):  # the targets took every component
            self.tree_ = Selection.whole(1).table(self.info["sfreq"])
        bands = self.bands_
        dropped = [
            f"{bands['fmin'][first]:.3g}-{bands['fmax'][last - 1]:.3g} Hz"
            for first, last in runs_of(~bands["kept"])
        ]
        logger.info(f"    Bands left out: {', '.join(dropped) or 'none'}")
