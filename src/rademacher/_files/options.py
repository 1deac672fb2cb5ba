"""The options of the readers. A saved certificate may hold any, so they are checked."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict, TypeVar

import msgspec
import numpy as np

from rademacher._errors import InputError
from rademacher._tables.roles import Choices


class TableOptions(TypedDict, total=False):
    id: str | None
    ignore: Sequence[str]
    keep: Sequence[str]
    group: str | None
    separator: str | None
    decimal: Literal[".", ","] | None
    encoding: str | None
    header: int | None
    sheet: str | None


class ExamplesOptions(TableOptions, total=False):
    label: str | None
    features: Sequence[str] | None
    # Those of them that are text as written, though they may look like numbers.
    text: Sequence[str]


class ResultsOptions(TableOptions, total=False):
    higher_is_better: bool | None
    value_range: tuple[float, float] | None
    missing: Literal["refuse", "worst", "drop"]
    item: str | None
    candidate: str | None
    value: str | None
    repeat: str | None
    truth: str | None
    loss: Literal["error", "absolute", "squared"] | None
    task: str | None
    metric: str | None
    filter: str | None
    runs: Literal["all", "latest", "mean"] | None
    match: Literal["id", "content"] | None
    by_task: bool


Options = TypeVar("Options", bound=TableOptions)
_LISTS = ("ignore", "keep", "features", "text")
_DEFAULTS: dict[str, Any] = {"missing": "refuse", "by_task": False} | {
    name: [] for name in ("ignore", "keep", "text")
}


def checked(options: Mapping[str, Any], kind: type[Options]) -> Options:
    """Return the options that differ from their defaults, as plain values."""
    if unknown := sorted(options.keys() - kind.__annotations__.keys()):
        known = ", ".join(sorted(kind.__annotations__))
        raise InputError(f"Got the unknown option {unknown[0]!r}; the options are {known}.")
    given = {name: _plain(name, value) for name, value in options.items()}
    given = {
        name: value for name, value in given.items() if value not in (None, _DEFAULTS.get(name))
    }
    try:
        return msgspec.convert(given, kind)
    except msgspec.ValidationError as error:
        raise InputError(f"An option for reading the table is wrong: {error}.") from None


def _plain(name: str, value: Any) -> Any:
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, list | tuple):
        return [part.item() if isinstance(part, np.generic) else part for part in value]
    return [value] if name in _LISTS and isinstance(value, str) else value


def choices_of(options: TableOptions, **of_the_job: Any) -> Choices:
    return Choices(
        id=options.get("id"),
        ignore=options.get("ignore", ()),
        keep=options.get("keep", ()),
        group=options.get("group"),
        **of_the_job,
    )
