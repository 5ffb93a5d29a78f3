"""The contrast of a guided extraction."""

import numpy as np

from ...data.linalg import Array, row_products
from .objectives import Evaluation, Objective


class EventLocked(Objective):
    """The power of an output's event-locked average, where the background has been whitened.

    ``average`` has the shape (N, n_times). This is a second-order contrast between the events
    and the rest of the recording, so an iteration costs nothing that grows with its length.
    """

    def __init__(self, average: Array) -> None:
        self.average = average / np.sqrt(average.shape[1])

    def evaluate(self, unmixing: Array) -> Evaluation:
        """Multiply by the average, and by its transpose."""
        waves = unmixing @ self.average
        return Evaluation.isotropic(
            unmixing, row_products(waves, waves), 2 * waves @ self.average.T
        )
