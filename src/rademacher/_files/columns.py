"""Named columns of one file, such as labels, predictions and scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np
import pandas as pd

from rademacher._errors import InputError
from rademacher._files.formats import FrameReader
from rademacher._files.options import TableOptions, checked, choices_of, recorded
from rademacher._plurals import counted
from rademacher._sample.cells import (
    Column,
    as_name,
    comparable,
    distinct,
    means_no_label,
    read_numbers,
)
from rademacher._sample.randomness import Keys
from rademacher._tables.frame import Frame
from rademacher._tables.native import from_columns
from rademacher._tables.roles import Roles, decide_roles


@dataclass(frozen=True, slots=True, eq=False)
class Columns:
    # Under the names that were asked for, and indexed by the rows' ids if they have any.
    frame: pd.DataFrame
    groups: Keys | None
    # What the file shows of a `Layout`.
    found: dict[str, Any]


def read_columns(
    path: Any,
    *,
    labels: Sequence[str] = (),
    levels: Sequence[str] = (),
    numbers: Sequence[str] = (),
    **options: Unpack[TableOptions],
) -> Columns:
    """Read the true and the predicted `labels`, subgroups' `levels`, and `numbers`."""
    options = checked(options, TableOptions)
    frame = FrameReader(path, options, [*labels, *levels]).whole(next(iter(labels), None))
    names = [*dict.fromkeys([*labels, *levels, *numbers])]
    at = dict(zip(names, frame.find_all(names, "the evaluation"), strict=True))
    # The groups' column may be asked for too.
    others = [name for name in names if name != options.get("group")]
    roles = decide_roles(frame, choices_of(options, holds="examples", only=others))
    columns = {name: labels_in(frame, at[name], "level") for name in levels}
    columns |= {name: frame.numbers(at[name]) for name in numbers}
    truth = [labels_in(frame, at[name]) for name in labels[:1]]
    said = [labels_in(frame, at[n], labels=frame.labels(at[n], *truth)) for n in labels[1:]]
    columns |= zip(labels, comparable(*truth, *said), strict=True)
    size = f"{counted(len(frame), 'row')} and {counted(len(names), 'column')}"
    return as_columns(frame, roles, {name: columns[name] for name in names}, size, path, options)


def as_columns(
    frame: Frame, roles: Roles, columns: dict[str, Column], size: str, path: Any, options: Any
) -> Columns:
    roles.refuse_strays(frame)
    ids, groups = frame.keys(roles.id, "id"), frame.keys(roles.group, "group")
    data = from_columns(list(columns.values())).set_axis(list(columns), axis=1).infer_objects()
    if roles.id is not None and ids is not None:
        cells, whole = frame.cells(roles.id), ids.view(np.int64)
        if cells.dtype.kind not in "iumM":
            # A whole number is its own key, and a hash of text is almost never so small.
            small = (np.abs(whole) < 2**40).all()
            cells = whole if small else np.array([*map(as_name, cells.tolist())], object)
        data.index = pd.Index(cells, name=roles.found["id_column"])
    found = roles.found | {"notes": roles.said(size, frame.notes, frame.empty_rows)}
    del found["group_column"]
    return Columns(data, groups, found | recorded([path], options, found["overrides"]))


def labels_in(
    frame: Frame, column: int, what: str = "label", labels: Column | None = None
) -> Column:
    """Return a column of labels, as read here unless they are given, and refuse a missing one."""
    labels = frame.labels(column) if labels is None else labels
    codes, classes = distinct(labels)
    numbers, words = read_numbers(classes, frame.numerals.lenient())
    # Among words, "None" or "NA" is a class like any other.
    unnamed = np.array([one is None or means_no_label(one) for one in classes.tolist()])
    absent = (unnamed if words.any() else ~np.isfinite(numbers))[codes]
    if absent.any():
        raise InputError(
            f"{frame.place(int(absent.argmax()), column)}: the {what} is missing or infinite "
            f"({absent.sum():,} in all). Fill it in, or remove the row if it is no example."
        )
    return labels
