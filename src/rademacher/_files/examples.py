"""Labelled rows from a file, for fitting and certifying models."""

from typing import Any, Unpack

import numpy as np

from rademacher._errors import InputError
from rademacher._files.formats import FrameReader
from rademacher._files.options import ExamplesOptions, checked, choices_of
from rademacher._plurals import counted
from rademacher._sample.cells import (
    Column,
    as_name,
    distinct,
    listed,
    means_no_label,
    objects,
    read_numbers,
    tidy,
)
from rademacher._sample.numerals import TRUTH_WORDS
from rademacher._sample.sample import MemorySample
from rademacher._tables.frame import Frame, joined
from rademacher._tables.labelled import labelled_sample
from rademacher._tables.roles import decide_roles
from rademacher._tables.totals import without_totals
from rademacher._tables.wide import reading_notes

# A column with this share of numbers is numeric, and its other cells are mistakes.
_SHARE_OF_NUMBERS = 0.9


def read_examples(path: Any, **options: Unpack[ExamplesOptions]) -> MemorySample:
    """Read features beside the column `label`. `features` names those that a model expects."""
    import pandas as pd

    options = checked(options, ExamplesOptions)
    label, features = options.get("label"), options.get("features")
    frame = joined(without_totals(FrameReader(path, options)(), label))
    if label is None:
        raise InputError(
            f"Name the column of {frame.source} to predict, with --label. Its columns are "
            f"{listed(frame.names, 20)}."
        )
    choices = choices_of(options, outcome=label, features=features, text_is_data=True)
    roles = decide_roles(frame, choices)
    roles.refuse_strays(frame)
    assert roles.outcome is not None
    index = (
        None
        if roles.id is None
        else pd.Index(_ids(frame, roles.id), name=frame.names[roles.id] or None)
    )
    kept = frame.find_all(choices.keep, "--keep")
    names = features or [str(frame.names[column]) for column in roles.data]
    text = frame.find_all(options.get("text", ()), "the model")
    cells = [
        _texts(frame, column) if column in text else _values(frame, column, may_mix=column in kept)
        for column in roles.data
    ]
    X = pd.DataFrame(dict(zip(names, cells, strict=True)), index=index)
    y = pd.Series(_labels(frame, roles.outcome), X.index, name=str(frame.names[roles.outcome]))
    size = f"{counted(len(X), 'row')} and {counted(len(names), 'feature')}"
    notes = reading_notes(roles, size, frame.notes, frame.empty_rows)
    found = {"source": frame.source, "timed": bool(roles.times), "notes": tuple(notes)}
    return labelled_sample(X, y, groups=roles.groups(frame), reading=options, **found)


def _texts(frame: Frame, column: int) -> Column:
    codes, cells = distinct(frame.columns[column].astype(object))
    return objects([as_name(cell) or np.nan for cell in cells])[codes]


def _values(frame: Frame, column: int, *, may_mix: bool) -> Column:
    """Return a column as truth values, as numbers, or else as text."""
    cells = frame.columns[column]
    if cells.dtype.kind in "biuf":
        return _whole_if_so(cells)
    codes, words = distinct(cells)
    words = objects([tidy(word) for word in words])
    texts = objects([np.nan if word is None else str(word) for word in words])
    if frame.typed:
        return texts[codes]
    if all(str(word).lower() in TRUTH_WORDS for word in words):
        return frame.numbers(column).astype(bool)
    numbers, wrong = (part[codes] for part in read_numbers(words, frame.numerals.lenient()))
    n_numbers = np.count_nonzero(~np.isnan(numbers))
    if n_numbers >= (1 if may_mix else _SHARE_OF_NUMBERS) * (n_numbers + wrong.sum()):
        remedy = " If the column holds categories, say so with --keep NAME."
        return _whole_if_so(frame.numbers(column, remedy))
    return texts[codes]


def _whole_if_so(numbers: Column) -> Column:
    """Give numbers one type for their values, since a spreadsheet keeps every one as a float."""
    if numbers.dtype.kind == "b":
        return numbers
    whole = (np.abs(numbers) < 2**53).all() and not (numbers % 1).any()
    return numbers.astype(np.int64 if whole else np.float64)


def _labels(frame: Frame, column: int) -> Column:
    labels = _values(frame, column, may_mix=True)
    codes, classes = distinct(labels)
    if labels.dtype == object:
        absent = np.array(list(map(means_no_label, classes)))[codes]
    else:
        absent = ~np.isfinite(labels)
    if absent.any():
        raise InputError(
            f"{frame.place(int(absent.argmax()), column)}: the label is missing or infinite "
            f"({absent.sum():,} in all). Fill it in, or remove the row if it is no example."
        )
    return labels


def _ids(frame: Frame, column: int) -> Any:
    """Return ids as whole numbers where they all are, however the file wrote them."""
    cells, keys = frame.columns[column], frame.keys(column, "id")
    frame.refuse_repeats(column, keys)
    if cells.dtype.kind in "iumM":
        return cells
    # A whole number is its own key, and a hash of text is almost never so small.
    numbers = keys.view(np.int64)
    return numbers if (np.abs(numbers) < 2**40).all() else list(map(as_name, cells.tolist()))
