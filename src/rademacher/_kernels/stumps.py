"""The supremum over all decision stumps, by partial sums along each sorted column."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from rademacher._kernels import engine
from rademacher._kernels.sign_batches import sign_batches
from rademacher._kernels.threads import map_threads, thread_count
from rademacher._tables.randomness import Keys

_SECONDS_PER_STEP = 3e-9


def stump_suprema(X: Any, *, keys: Keys, seed: int, draws: int) -> NDArray[np.float64]:
    """Return each draw's exact supremum over ``x -> +-sign(x_j - t)``, for the keyed signs.

    `X` is a finite array or a sparse matrix. The class is symmetric, so a draw and its negative
    have the same supremum, and each row's half spread is 1.
    """
    cuts = Cuts.of(X)
    return np.concatenate([cuts.suprema(batch) for batch in sign_batches(keys, seed, draws)])


@dataclass(frozen=True, slots=True)
class Cuts:
    """Chains of rows. A stump splits off the start of one chain, up to a row that ends a tie."""

    rows: NDArray[np.uint32]
    ends_tie: NDArray[np.bool_]
    # Where each chain starts in `rows`, and where the last one stops.
    starts: NDArray[np.int64]

    @classmethod
    def of(cls, X: Any) -> Self:
        return cls._of_dense(X) if isinstance(X, np.ndarray) else cls._of_sparse(X)

    @classmethod
    def _of_dense(cls, X: NDArray[Any]) -> Self:
        n, width = X.shape
        rows = np.empty((width, n), dtype=np.uint32)
        ends_tie = np.zeros((width, n), dtype=bool)

        def sort(columns: slice) -> None:
            lines = np.ascontiguousarray(X[:, columns].T)
            rows[columns] = order = np.argsort(lines, axis=1)
            ordered = np.take_along_axis(lines, order, axis=1)
            ends_tie[columns, :-1] = ordered[:, 1:] != ordered[:, :-1]

        step = max(4, 2**18 // n)
        map_threads(sort, [slice(first, first + step) for first in range(0, width, step)])
        return cls(rows.ravel(), ends_tie.ravel(), np.arange(width + 1) * n)

    @classmethod
    def _of_sparse(cls, X: Any) -> Self:
        # The zeros are one tie in the middle, so each column is two chains that walk toward it.
        cells = X.tocoo(copy=True)
        cells.sum_duplicates()
        cells.eliminate_zeros()
        chains = 2 * cells.col.astype(np.int64) + (cells.data > 0)
        sizes = -np.abs(cells.data.astype(np.float64))
        order = np.lexsort((sizes, chains))
        chains, sizes = chains[order], sizes[order]
        ends_chain = np.diff(chains, append=-1) != 0
        ends_tie = ends_chain | (np.diff(sizes, append=0) != 0)
        starts = np.concatenate([[0], np.flatnonzero(ends_chain) + 1])
        return cls(cells.row[order].astype(np.uint32), ends_tie, starts)

    @property
    def patterns(self) -> int:
        """Bound the number of ways in which stumps label the rows."""
        return 2 * (1 + int(np.count_nonzero(self.ends_tie)))

    def suprema(self, weights: NDArray[Any]) -> NDArray[np.float64]:
        """Return the largest mean of weight times stump. `weights` is rows by draws."""
        kind = np.int32 if weights.dtype == np.int8 else np.float64
        add = _extend_plainly
        threads = 1
        if engine.worth_compiling(len(self.rows) * weights.shape[1] * _SECONDS_PER_STEP):
            from rademacher._kernels.compiled.gathers import extend_partial_sums

            add, threads = extend_partial_sums, thread_count()

        def share(starts: NDArray[np.int64]) -> NDArray[Any]:
            least, most = ends = np.zeros((2, weights.shape[1]), dtype=kind)
            add(self.rows, self.ends_tie, starts, weights, least, most)
            return ends

        borders = np.searchsorted(self.starts, np.linspace(0, len(self.rows), threads + 1))
        shares = [self.starts[first : last + 1] for first, last in pairwise(borders)]
        ends = np.concatenate(map_threads(share, shares))
        total = weights.sum(axis=0, dtype=kind)
        best = np.maximum(2.0 * ends.max(axis=0) - total, total - 2.0 * ends.min(axis=0))
        return best / len(weights)


def _extend_plainly(
    rows: NDArray[np.uint32],
    ends_tie: NDArray[np.bool_],
    starts: NDArray[np.int64],
    weights: NDArray[Any],
    least: NDArray[Any],
    most: NDArray[Any],
) -> None:
    for first, last in pairwise(starts):
        sums = np.cumsum(weights[rows[first:last]], axis=0, dtype=least.dtype)[ends_tie[first:last]]
        np.minimum(least, sums.min(axis=0, initial=0), out=least)
        np.maximum(most, sums.max(axis=0, initial=0), out=most)
