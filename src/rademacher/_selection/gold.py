"""Gold labels for a few of the rows that a judge scored, matched to those rows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from rademacher._errors import InputError
from rademacher._sample.digests import joint_digests, row_digests
from rademacher._sample.fingerprint import Fingerprint
from rademacher._sample.sample import Sample
from rademacher._sample.values import in_range
from rademacher._tables.align import positions_among
from rademacher._tables.convert import as_table
from rademacher._tables.missing import REMEDY

_ONLY_LABELLED = "Gold labels are never filled in. Give only the rows that were drawn and labelled."


@dataclass(frozen=True, slots=True, eq=False)
class Gold:
    # With the columns of the judge's table, in their order.
    values: NDArray[Any]
    # Where each row lies in that table.
    rows: NDArray[np.intp]
    # Of each row's labels together with the judge's scores for it.
    fingerprint: Fingerprint

    @classmethod
    def of(cls, gold: Any, data: Any, table: Sample, value_range: tuple[float, float]) -> Self:
        """`data` is the judge's `table` as the user gave it."""
        labelled, source = as_table(gold, "gold").load(), table.layout.source
        if labelled.layout.filled:
            raise InputError(f'The gold labels were read with missing="worst". {_ONLY_LABELLED}')
        if (gaps := np.argwhere(labelled.X != labelled.X)).size:
            raise InputError(f"{labelled.layout.place(*gaps[0])} is missing. {_ONLY_LABELLED}")
        own = {name: column for column, name in enumerate(labelled.layout.names)}
        if missing := [name for name in table.layout.names if name not in own]:
            raise InputError(
                f"{labelled.layout.source} has no column {missing[0]!r}. Give gold labels for "
                f"every candidate of {source}, on the same rows."
            )
        values = in_range(labelled.block, labelled.layout, value_range).values
        values = values[:, [own[name] for name in table.layout.names]]
        # A column of ids names the rows, where the index may only count them.
        if labelled.layout.id_column is not None and table.layout.id_column is not None:
            rows = positions_among(labelled, "gold", table)
        else:
            rows = positions_among(gold, "gold", data, table)
        both = joint_digests(row_digests(table.load().X[rows]), row_digests(values))
        return cls(values, rows, Fingerprint.of(both))


def read_gold(read: Callable[..., Sample]) -> Sample:
    """Read a file of gold labels as the judge's is read, whatever is done with the judge's gaps."""
    try:
        return read(missing="refuse")
    except InputError as error:
        raise InputError(str(error).replace(REMEDY, _ONLY_LABELLED)) from None
