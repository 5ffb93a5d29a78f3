"""Small matrix operations on rows, real or complex."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]


def adjoint(matrix: Array) -> Array:
    """Return the conjugate transpose over the last two axes; a view for real data."""
    return matrix.conj().swapaxes(-1, -2)


def row_products(first: Array, second: Array) -> Array:
    """Return the real inner product of each pair of rows."""
    return np.vecdot(first, second).real


def unit_rows(rows: Array) -> Array:
    """Scale each row to unit length, leaving rows of zeros as they are."""
    norms = np.linalg.norm(rows, axis=-1, keepdims=True)
    return rows / np.where(norms > 0, norms, 1)


def polar_rows(rows: Array) -> Array:
    """Return the nearest orthonormal rows, by the thin SVD."""
    left, _, right = np.linalg.svd(rows, full_matrices=False)
    return left @ right


def qr_rows(rows: Array) -> Array:
    """Orthonormalise rows in their order, by the thin QR, and keep their signs."""
    basis, triangle = np.linalg.qr(rows.T)
    return (basis * np.where(triangle.diagonal().real < 0, -1, 1)).T


def complement(rows: Array) -> Array:
    """Return orthonormal rows that span what is orthogonal to independent ``rows``."""
    return np.linalg.qr(rows.T, mode="complete")[0].T[len(rows) :]


def eigen_rows(matrix: Array) -> tuple[Array, Array]:
    """Return a Hermitian matrix's eigenvalues, descending, and its left eigenvectors as rows."""
    values, vectors = np.linalg.eigh(matrix)
    return values[::-1], adjoint(vectors)[::-1]
