"""The fit of N sources without noise, by the likelihood of their tiles.

Tiles cannot tell apart steady sources with one spectrum, such as white noises of different
distributions, and they blur events that are shorter than a tile. So Thin ICA's negentropy is
added for the sources that need it.
"""

from dataclasses import dataclass, replace

import numpy as np

from ..data.linalg import Array, complement, polar_rows, row_products, unit_rows
from ..data.whitened import Whitened
from ..signal.packets import Packets
from ..tica.contrasts.negentropy import Negentropy
from ..tica.contrasts.objectives import Evaluation, Objective, Total
from ..tica.initialization import sphering
from ..tica.optimizers import Oblique, Orthonormal, Solution, Stopping, quasi_newton
from ..tica.solver import Options, solve
from .tiles import Tiles
from .weights import BandWeights

# In units of N / T nats, which is what fitting one row to pure noise gains.
_SPRING = 6.0
_NEGLIGIBLE = 0.2
_PLATEAU = 0.006  # for each row
_FLOOR = 10.0
_TRIAL_FLOOR = 2.0
_OVERFIT = 8.0  # the curvature of a negentropy that was fitted to noise

_STIFFEST = 0.05  # nats
_MANY = 64  # signals; with fewer, steps are cheap and the fit is finer
MAX_ITER = 500
_TRIAL_STEPS, _TRIAL_WORK = (5, 40), 400  # limits, and steps times signals
# Curvatures of the negentropy: from the first a source is clearly not Gaussian, and from the
# second it is sparse, like blinks.
_NON_GAUSSIAN, _SPARSE = 0.06, 0.3
# The tiles miss a source if its negentropy curves this many times more than they do.
_BETTER = 2.0
# The mirrored ends of a segment make even steady noise vary by this, over its coefficients.
_MIRRORED = 0.5
_FEW = 16  # signals; among so few, a source can be pure enough for its own density to pay
_GROWTH = 1.3  # of the number of missed sources, for which the trial goes on
# If the tiles miss this share of the sources, all are taken to be steady.
_MOST = 0.4
# Twice, so that a blink stays in one piece instead of being parted by its spectrum.
_SPARSE_WEIGHT = 2.0


class TileFit:
    """One fit on whitened data from which the bands without weight have been filtered.

    Attributes
    ----------
    tiles : Tiles
        The coefficients that the fit uses.
    by_samples : array of bool
        After a fit, the sources whose negentropy counted too.
    """

    def __init__(
        self, data: Whitened, weighed: BandWeights, packets: Packets, options: Options
    ) -> None:
        self.data, self.weighed, self.packets, self.options = data, weighed, packets, options
        self.tiles = self._transform(weighed.weights)
        self.by_samples = np.zeros(data.rank, bool)

    def separate(self) -> Solution:
        """Fit all N sources, from sphering."""
        data = self.data
        sphered = np.eye(data.rank) if data.maps is None else sphering(unit_rows(data.maps))
        # Half of the tiles are enough to come near, and to see which sources need more.
        half = self.tiles.thinned()
        model = _Likelihood(half, sphered, Negentropy(data), self.by_samples)
        solution = model.maximise(sphered, replace(self.options, callback=None))
        # Run Thin ICA for as long as that reveals more sources which the tiles have missed.
        trial, n_missed = polar_rows(solution.unmixing), 0
        steps = int(np.clip(_TRIAL_WORK // data.rank, *_TRIAL_STEPS))
        floor = _TRIAL_FLOOR * data.rank / data.coarse().n_instants
        stopping = Stopping(steps, tol=0.002, floor=floor)
        while True:
            trial = quasi_newton(Negentropy(data.coarse()), trial, stopping, Orthonormal()).unmixing
            is_missed, self.by_samples = _judge(data, half, trial)
            if is_missed.mean() > _MOST:
                return self._steady(trial)
            if is_missed.sum() <= _GROWTH * n_missed + 1:
                break
            n_missed = int(is_missed.sum())
        is_new = self.by_samples[:, np.newaxis]
        start, anchor = (np.where(is_new, trial, rows) for rows in (solution.unmixing, sphered))
        return self._maximise(start, anchor)

    def refine(self, count: int) -> Solution:
        """Fit all N sources, the first ``count`` from the user's start."""
        brief = replace(self.options, max_iter=1, tol="auto", callback=None)
        given = solve(self.data.coarse(), count, brief).unmixing
        start = np.vstack([given, complement(given)])
        is_missed, self.by_samples = _judge(self.data, self.tiles, start)
        return self._steady(start) if is_missed.mean() > _MOST else self._maximise(start, start)

    def _steady(self, start: Array) -> Solution:
        """Fit sources that differ only in their distributions and their spectra."""
        start = solve(self.data, len(start), replace(self.options, init=start)).unmixing
        self.by_samples[:] = True
        if not np.array_equal(self.weighed.weights > 0, self.weighed.broad > 0):
            del self.tiles  # first, to spare memory
            self.tiles = self._transform(self.weighed.broad)
        contrast = Negentropy(self.data).adaptive(start, skip_noise=False)
        model = _Likelihood(self.tiles, start, contrast, self.by_samples, is_steady=True)
        return model.maximise(start, self.options)

    def _maximise(self, start: Array, anchor: Array) -> Solution:
        contrast: Objective = Total([(_SPARSE_WEIGHT, Negentropy(self.data))])
        if self.data.rank <= _FEW and self.by_samples.any():
            contrast = Negentropy(self.data).adaptive(start[self.by_samples], skip_noise=False)
        model = _Likelihood(self.tiles, anchor, contrast, self.by_samples)
        return model.maximise(start, self.options)

    def _transform(self, weights: Array) -> Tiles:
        return Tiles.of(self.data, self.packets, self.weighed.by_tiles(weights))


def _judge(data: Whitened, tiles: Tiles, unmixing: Array) -> tuple[Array, Array]:
    """Tell which outputs the tiles hardly tell from another, and which need their negentropy."""
    own = (1 + tiles.evaluate(unmixing).curvature) / (1 + _MIRRORED / tiles.per_segment)
    pairs = own * own.T - 1
    np.fill_diagonal(pairs, np.inf)
    curvatures = Negentropy(data.coarse()).evaluate(unmixing).curvature[:, 0]
    least = max(_NON_GAUSSIAN, _OVERFIT * data.rank / data.coarse().n_instants)
    is_missed = curvatures > np.maximum(_BETTER * pairs.min(axis=1), least)
    # Every picture is sparse, by its edges, and tiles do better with the noise between those.
    return is_missed, is_missed | (curvatures > (_SPARSE if tiles.kept.ndim == 1 else np.inf))


@dataclass(frozen=True)
class _Likelihood(Objective):
    """The tiles' negated entropy of N rows, with a prior and a term on the samples.

    Attributes
    ----------
    tiles : Tiles
        The wavelet packets of the data.
    anchor : array, shape (N, N)
        A weak spring ties each source to its row here. It decides where the data do not, so such
        components come out alike in every run instead of at random.
    contrast, by_samples
        A term on the samples, and for each source whether it counts.
    is_steady : bool
        Whether the variances are the same in all the tiles of a band.
    """

    tiles: Tiles
    anchor: Array
    contrast: Objective
    by_samples: Array
    is_steady: bool = False

    @property
    def _chance(self) -> float:
        return self.anchor.shape[1] / self.tiles.n_values

    def maximise(self, start: Array, options: Options) -> Solution:
        """Ascend from N rows."""
        count = len(start)
        haste = min(count / _MANY, 1)
        stopping = Stopping(
            max_iter=MAX_ITER if options.max_iter == "auto" else options.max_iter,
            tol=0.02 / self.tiles.n_values**0.5 if options.tol == "auto" else options.tol,
            negligible=haste * _NEGLIGIBLE * self._chance if options.tol == "auto" else 0,
            plateau=haste * _PLATEAU * count * self._chance if options.tol == "auto" else 0,
            floor=min(_FLOOR * self._chance, 0.1),
            precision=8 * float(np.finfo(self.tiles.covariances.dtype).eps),
            callback=options.callback or (lambda unmixing: None),
        )
        return quasi_newton(self, start, stopping, Oblique())

    def evaluate(self, unmixing: Array) -> Evaluation:
        """Pass over the tiles once, and over the samples if a source needs them."""
        spring = min(_SPRING * self._chance, _STIFFEST)
        tiled = self.tiles.evaluate(unmixing, is_steady=self.is_steady)
        scores = tiled.scores + spring * (row_products(unmixing, self.anchor) - 1)
        gradient, curvature = tiled.gradient + spring * self.anchor, tiled.curvature
        if len(rows := np.flatnonzero(self.by_samples)):
            own = self.contrast.evaluate(unmixing[rows])
            scores[rows] += own.scores
            gradient[rows] += own.gradient
            curvature[rows] += own.curvature
        return Evaluation(scores, gradient, curvature)
