"""Telling a sparse matrix from other rows."""

from typing import Any

from scipy import sparse


def is_sparse(rows: Any) -> bool:
    """`scipy.sparse.issparse`, whose own annotation narrows to a base type with no methods."""
    return sparse.issparse(rows)
