"""Signed sums of a sparse matrix, in time proportional to its stored values."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rademacher._kernels import engine
from rademacher._kernels.sign_batches import SignBatch


def sparse_signed_sums(columns: Any, signs: SignBatch) -> NDArray[np.float64]:
    """Return ``columns @ signs``, for a CSR array of float64 that is columns by rows."""
    if not engine.worth_compiling((columns.nnz + len(signs)) * signs.shape[1] * 1e-9):
        return columns @ signs.astype(np.float64)
    from rademacher._kernels.compiled.gathers import add_sparse_columns

    sums = np.zeros((columns.shape[0], signs.shape[1]))
    add_sparse_columns(columns.indptr, columns.indices, columns.data, signs, sums)
    return sums
