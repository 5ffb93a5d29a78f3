"""The response that repeats with each kind of event, by least squares, overlaps and all."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg

from ..data.linalg import Array

_MOST_VALUES = 2**21


@dataclass(frozen=True)
class Design:
    """Where each sample of each kind's response lies in a recording.

    Attributes
    ----------
    matrix : sparse array, shape (n_times, n_kinds * n_lags)
        Its product with the responses is their sum over all events.
    counts : array, shape (n_kinds * n_lags,)
        The number of events behind each column.
    """

    matrix: sparse.csr_array
    counts: Array

    @classmethod
    def of_events(cls, onsets: Array, kinds: Array, lags: Array, n_times: int) -> "Design":
        """Give each kind of event one response, at ``lags`` samples from its onsets."""
        _, kinds, counts = np.unique(kinds, return_inverse=True, return_counts=True)
        samples = onsets[:, np.newaxis] + lags
        columns = kinds[:, np.newaxis] * len(lags) + np.arange(len(lags))
        inside = (samples >= 0) & (samples < n_times)
        entries = np.ones(inside.sum()), (samples[inside], columns[inside])
        shape = n_times, len(counts) * len(lags)
        return cls(sparse.csr_array(entries, shape), counts.repeat(len(lags)))

    def solve(
        self, sums: Array, weights: Array, *, ridge: float, tolerance: float, max_iter: int
    ) -> Array:
        """Return the responses, of shape (n_columns, n_signals).

        ``sums`` is ``matrix.T @ (weights * signals).T``, which can be added up piece by piece.
        ``ridge`` counts as that many more events of each kind without any response.
        """
        totals = (self.matrix.T @ weights)[:, np.newaxis]
        penalty = ridge * totals / self.counts[:, np.newaxis]
        scales = np.where(totals > 0, totals, 1) ** -0.5

        def normal(flat: Array) -> Array:
            responses = scales * flat.reshape(len(scales), -1)
            fitted = weights[:, np.newaxis] * (self.matrix @ responses)
            return (scales * (self.matrix.T @ fitted + penalty * responses)).ravel()

        responses, size = np.empty_like(sums), max(_MOST_VALUES // len(weights), 1)
        for first in range(0, sums.shape[1], size):
            wanted = scales * sums[:, first : first + size]
            # Signals that are solved together share one tolerance, so they need one size.
            norms = np.linalg.norm(wanted, axis=0) + np.finfo(float).tiny
            operator = LinearOperator((wanted.size,) * 2, normal, dtype=float)
            found = cg(operator, (wanted / norms).ravel(), rtol=tolerance, maxiter=max_iter)[0]
            responses[:, first : first + size] = scales * found.reshape(wanted.shape) * norms
        return responses

    def locked(self, signals: Array) -> Array:
        """Return the part of (n_signals, n_times) that has all of each kind's average."""
        sums, weights = self.matrix.T @ signals.T, np.ones(signals.shape[1])
        return (self.matrix @ self.solve(sums, weights, ridge=0, tolerance=1e-8, max_iter=300)).T
