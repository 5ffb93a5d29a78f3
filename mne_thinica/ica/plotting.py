"""The estimators' plots, beyond those that MNE's ICA has."""

from typing import Any

from ..adapters.positions import HOW_TO_SET, has_positions, place_electrodes
from ..viz.solver import plot_contrast, plot_convergence
from .fitted import Fitted


class Plotting(Fitted):
    """Maps that find their positions, and plots of the solver."""

    def plot_components(self, *args: Any, **kwargs: Any) -> Any:
        """Plot the maps; the arguments are those of :func:`mne.viz.plot_ica_components`."""
        self._need_positions(kwargs.get("inst"))
        return super().plot_components(*args, **kwargs)

    def plot_properties(self, inst: Any, *args: Any, **kwargs: Any) -> Any:
        """Plot components in detail, as :func:`mne.viz.plot_ica_properties` does."""
        self._need_positions(inst)
        return super().plot_properties(inst, *args, **kwargs)

    def _need_positions(self, inst: Any) -> None:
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
        """
        self._check_fitted()
        return plot_convergence(self, axes=axes, show=show)

    def plot_contrast(self, *, axes: Any = None, show: bool = True) -> Any:
        """Plot the components' contrast scores, highest first, to choose how many to extract.

        Where the scores level off, further components add little. The arguments are those of
        :meth:`plot_convergence`.
        """
        self._check_fitted()
        return plot_contrast(self, axes=axes, show=show)
