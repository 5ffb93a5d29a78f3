"""The working copy as pieces that a filter may span, in one dimension or two.

Pieces are arrays of shape (N, n_pieces, n_times), or (N, n_pieces, height, width). A picture is
held with one segment for each of its rows.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import groupby, product

import numpy as np

from ..data.linalg import Array, adjoint, polar_rows
from ..data.segments import Segments, survey
from ..data.threads import map_blocks
from ..data.whitened import Whitened, parts
from ..data.whitening import Whitening, find_whitening
from ..signal.cosines import Leaves

_EXCERPT_VALUES = 2**19
_LEAST_EXCERPT = 2**13
_FILTER_SAMPLES = 2**14
_WELL_CONDITIONED = 1e4
_FILTER_ROWS = 8  # SciPy transforms several at once


def extent(data: Whitened, ndim: int) -> tuple[int, ...]:
    """Return the shape of the picture, or the length that half of the samples' segments reach."""
    if ndim == 2:
        return len(data.lengths), int(data.lengths[0])
    lengths = np.sort(data.lengths)
    return (int(lengths[np.searchsorted(np.cumsum(lengths), lengths.sum() / 2)]),)


def batches(data: Whitened, ndim: int, size: int, shortest: int = 1) -> list[Array]:
    """Return views of the data in order, each of about ``size`` samples at most twice over.

    Short segments of one length share a view, and those under ``shortest`` are left out.
    """
    if ndim == 2:
        picture = data.z.reshape(data.rank, 1, *extent(data, ndim))
        cuts = [_cuts(length, int(size**0.5)) for length in picture.shape[2:]]
        return [picture[:, :, rows, columns] for rows, columns in product(*cuts)]
    views, start = [], 0
    for length, run in groupby(data.lengths.tolist()):
        count, together = len(list(run)), max(size // length, 1)
        segments = data.z[:, start : start + count * length].reshape(data.rank, count, length)
        start += count * length
        for first in range(0, count if length >= shortest else 0, together):
            views += [segments[:, first : first + together, cut] for cut in _cuts(length, size)]
    return views


def _cuts(length: int, size: int) -> list[slice]:
    """Cut a range into parts of ``size``, of which the last takes the remainder too."""
    starts = list(range(0, max(length - size, 0) + 1, size))
    return [slice(a, b) for a, b in zip(starts, [*starts[1:], length], strict=True)]


def excerpt(data: Whitened, ndim: int, rows: Array, least: int) -> Array:
    """Return equal pieces of ``rows`` z, a bounded amount in all, to judge the bands on.

    A piece is not cut to under ``least`` samples. Pieces are picked evenly by the rank of their
    energy, so the order of the segments does not matter.
    """
    z, rows = data.z, rows.astype(data.z.dtype)
    n_samples = max(_EXCERPT_VALUES // len(rows), _LEAST_EXCERPT)
    whole = extent(data, ndim)
    share = 1 if z.shape[1] <= n_samples else 4
    longest = max(int((n_samples / share) ** (1 / ndim)), 2 * least)
    shape = [length // -(-length // longest) for length in whole]
    if ndim == 2:
        corners = [range(0, n - side + 1, side) for n, side in zip(whole, shape, strict=True)]
        picture = z.reshape(len(z), *whole)
        views = [picture[:, y : y + shape[0], x : x + shape[1]] for y, x in product(*corners)]
    else:
        views = [
            z[:, first : first + shape[0]]
            for start, stop in data.spans.tolist()
            for first in range(start, stop - shape[0] + 1, shape[0])
        ]
    order = np.argsort([np.vecdot(view, view).real.sum(dtype=float) for view in views])
    count = min(max(n_samples // views[0][0].size, 1), len(views))
    picked = order[((np.arange(count) + 0.5) * len(views) / count).astype(int)]
    return np.stack([np.tensordot(rows, views[index], 1) for index in picked], axis=1)


def filter_in_place(
    data: Whitened, ndim: int, function: Callable[[Array], Array], shortest: int = 1
) -> Whitened:
    """Pass the pieces through ``function`` and leave out segments that are too short.

    ``function`` may shorten a time series. ``data`` is spoilt, and the result is not white.
    """
    views = batches(data, ndim, _FILTER_SAMPLES if ndim == 1 else data.z.shape[1] ** 2, shortest)

    def overwrite(first: int) -> Array:
        rows, position, lengths = slice(first, first + _FILTER_ROWS), 0, []
        for view in views:
            pieces = function(view[rows])
            size = pieces[0].size
            data.z[rows, position : position + size] = pieces.reshape(-1, size)
            position += size
            lengths += [pieces.shape[-1]] * (size // pieces.shape[-1])
        return np.array(lengths)

    lengths = map_blocks(overwrite, range(0, data.rank, _FILTER_ROWS))[0]
    # Close the gaps between the rows, since NumPy would copy a strided array to index it.
    z = data.z.reshape(-1)[: data.rank * lengths.sum()].reshape(data.rank, -1)
    for packed, row in zip(z, data.z, strict=True):
        packed[:] = row[: len(packed)]
    return replace(data, z=z, lengths=lengths, is_white=False)


def filter_leaves(data: Whitened, leaves: Leaves, gains: Array) -> Whitened:
    """Do as :func:`filter_in_place`, with ideal filters and a gain for each leaf."""
    # A segment with fewer cosines than there are leaves would let dropped bands through.
    shortest = min(2 * 2**leaves.level, *extent(data, leaves.ndim))
    return filter_in_place(data, leaves.ndim, partial(leaves.filter_inside, gains=gains), shortest)


def whiten_in_place(data: Whitened, noise: Array | None = None) -> tuple[Whitening, Whitened]:
    """Whiten again with the least rotation, and return the map too. ``data`` is spoilt."""
    mean, covariance = _moments(data)
    rank = None if noise is None else data.rank
    whitening = find_whitening(mean, covariance, rank, noise)
    if whitening.rank == data.rank:
        # The principal axes of nearly white data are set by chance, and the search starts there.
        turn = polar_rows(whitening.matrix)
        whitening = Whitening(
            whitening.mean, adjoint(turn) @ whitening.matrix, whitening.inverse @ turn
        )
    matrix = whitening.matrix.astype(data.z.dtype)
    centre = whitening.mean.astype(data.z.dtype)[:, np.newaxis]

    def overwrite(part: slice) -> None:
        data.z[: len(matrix), part] = matrix @ (data.z[:, part] - centre)

    map_blocks(overwrite, parts(data.z.shape[1], data.rank))
    maps = None if data.maps is None else data.maps @ whitening.inverse
    return whitening, replace(data, z=data.z[: len(matrix)], is_white=noise is None, maps=maps)


def _moments(data: Whitened) -> tuple[Array, Array]:
    """Return the mean and the covariance, in double precision only where single will not do."""
    every = replace(data, step=1)
    mean, products = every.average(lambda z: [np.einsum("nt->n", z), z @ adjoint(z)], data.rank)
    covariance = products - np.outer(mean, mean.conj())
    if np.linalg.cond(covariance, 1) < _WELL_CONDITIONED:
        return mean, covariance
    moments = survey(Segments.from_array(data.z))
    return moments.mean, moments.covariance
