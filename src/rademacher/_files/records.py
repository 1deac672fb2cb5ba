"""Long tables, with a row for each example and candidate, from one file or several."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import PurePath

import numpy as np

from rademacher._errors import InputError
from rademacher._files.options import ResultsOptions
from rademacher._plurals import counted
from rademacher._sample.cells import Column, distinct, listed, objects
from rademacher._sample.sample import Sample
from rademacher._tables.frame import Frame, end_to_end, refuse_oversize, refuse_twin_names
from rademacher._tables.long import pivot
from rademacher._tables.missing import Missing
from rademacher._tables.predictions import Truth, as_losses
from rademacher._tables.totals import names_a_total, without_totals

_LABELS = ("item", "candidate", "repeat")
_FIELDS = (*_LABELS, "value", "group", "truth")


def read_records(
    readers: Sequence[Callable[[], Iterator[Frame]]], options: ResultsOptions, missing: Missing
) -> Sample:
    if "item" not in options or "value" not in options:
        raise InputError("A long table needs --item and --value, and mostly --candidate too.")
    parts: dict[str, list[Column]] = {}
    sources: list[str] = []
    notes: list[str] = []
    count = 0
    for file, read in enumerate(readers):
        for frame in without_totals(read(), options.get("truth")):
            for name, cells in (
                {"candidate": np.full(len(frame), file)} | _fields(frame, options)
            ).items():
                parts.setdefault(name, []).append(cells)
            notes += frame.notes
            refuse_oversize(frame.source, count := count + len(frame), len(_FIELDS))
        sources.append(frame.source)
    fields = {name: end_to_end(pieces) for name, pieces in parts.items()}
    if "candidate" not in options:
        fields["candidate"] = objects(_short_names(sources))[fields["candidate"]]
    fields = _without_total_items(fields, notes)
    return pivot(
        fields["item"],
        fields["candidate"],
        fields["value"],
        source=as_losses(
            sources[0] if len(sources) == 1 else counted(len(sources), "file"), options.get("loss")
        ),
        repeats=fields.get("repeat"),
        missing=missing,
        item_name=str(options["item"]),
        notes=list(dict.fromkeys(notes)),
        groups=fields.get("group"),
        group_name=options.get("group"),
    )


def _fields(frame: Frame, options: ResultsOptions) -> dict[str, Column]:
    refuse_twin_names(frame.source, frame.names)
    at = {n: frame.find(str(options.get(n)), f"--{n}") for n in _FIELDS if n in options}
    if list(at.values()).count(at["value"]) > 1 or at["item"] == at.get("candidate"):
        raise InputError("--item, --candidate and --value must name three different columns.")
    fields = {name: _shared(frame.columns[at[name]]) for name in _LABELS if name in at}
    if "group" in at:
        fields["group"] = frame.group_keys(at["group"])
    if "truth" in at:
        fields["value"] = Truth(frame, at["truth"], str(options["loss"])).losses(at["value"])
    else:
        fields["value"] = frame.numbers(at["value"])
    return fields


def _shared(labels: Column) -> Column:
    """Keep one copy of each label, since millions of records repeat a few."""
    if labels.dtype != object:
        return labels
    codes, cells = distinct(labels)
    return cells[codes]


def _without_total_items(fields: dict[str, Column], notes: list[str]) -> dict[str, Column]:
    """Leave out each candidate's total, which stands among the records as if it were an item."""
    if fields["item"].dtype != object:
        return fields
    totals = [item for item in dict.fromkeys(fields["item"].tolist()) if names_a_total(item)]
    if not 0 < len(totals) <= 2:
        return fields
    kept = np.logical_and.reduce([fields["item"] != total for total in totals])
    notes.append(f"Left out the records of totals ({listed(totals)}).")
    return {name: cells[kept] for name, cells in fields.items()}


def _short_names(sources: list[str]) -> list[str]:
    """Name candidates after their files, or after the folders where the files share a name."""
    stems = [PurePath(source.removesuffix(".gz")).stem for source in sources]
    folders = [PurePath(source).parent.name for source in sources]
    return next(
        (names for names in (stems, folders) if len({*names}) == len(names) and all(names)), sources
    )
