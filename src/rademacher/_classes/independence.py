"""Refusing rows that are plainly not independent draws. Importing this loads pandas."""

from functools import partial
from typing import Any

import numpy as np

from rademacher._audit.audit import audit
from rademacher._audit.repeats import refuse_copies
from rademacher._certificate.premises import checked, independent_sample
from rademacher._certificate.record import Premise
from rademacher._classes.base import Expression
from rademacher._classes.rows import Rows, per_row
from rademacher._errors import NotCertifiableError
from rademacher._sample.digests import joint_digests, row_digests
from rademacher._sample.randomness import Keys
from rademacher._sample.sample import MemorySample, Sample

_TELLING_ROWS = 30


def independence_premises(
    expression: Expression, rows: Rows, digests: Keys, *, independent: bool
) -> list[Premise]:
    for table in filter(None, (rows.lead, *expression._operands())):
        audit(table, independent=independent)
    premises = [independent_sample(grouped=False)]
    # Losses alone repeat as a matter of course.
    if rows.X is not None:
        copies = len(digests) - len(np.unique(digests))
        if not independent:
            _refuse_copies(copies, len(digests))
            _refuse_row_numbers(rows.X)
        premises.append(
            checked("repeats", f"Of the {len(digests):,} rows, {copies:,} repeat another row.")
        )
    return premises


def _refuse_copies(copies: int, n: int) -> None:
    try:
        refuse_copies(copies, n, "another row")
    except NotCertifiableError as error:
        raise NotCertifiableError(
            f"{error} For groups, use certify: certify_class takes single rows only."
        ) from None


def _refuse_row_numbers(X: Any) -> None:
    # A file's reader has already taken a counter for the ids.
    if not isinstance(X, MemorySample) or (n := len(X.block.values)) < _TELLING_ROWS:
        return
    head = np.sort(X.block.values[:_TELLING_ROWS].astype(np.float64), axis=0)
    for column in np.flatnonzero((head % 1 == 0).all(axis=0) & np.diff(head, axis=0).all(axis=0)):
        values = np.unique(X.block.values[:, column]).astype(np.float64)
        # Independent whole numbers this crowded would collide, but for a chance of e^-10.
        if len(values) == n and np.ptp(values) < n * (n - 1) / 20 and (values % 1 == 0).all():
            raise NotCertifiableError(
                f"Column {X.layout.names[int(column)]!r} of X looks like a row number, which is no "
                "feature of a new example. Leave it out, or make it the frame's index. If it is a "
                "real feature, declare that with independent=True."
            )


def digests_of(expression: Expression, rows: Rows) -> Keys:
    """Return a digest of each row: its features, and all that the expression holds for it."""
    of_table = partial(per_row, compute=lambda block: row_digests(block.values))
    parts = [of_table(rows.aligned(table)) for table in expression._operands()]
    if rows.X is not None:
        parts.append(of_table(rows.X) if isinstance(rows.X, Sample) else row_digests(rows.X))
    return joint_digests(*parts)
