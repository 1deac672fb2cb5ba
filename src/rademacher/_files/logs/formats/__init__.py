"""One module for each tool. It defines `FORMAT`, and is found by scanning this folder."""

import pkgutil
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from rademacher._files.logs.run import Run


class Format(NamedTuple):
    # What to give, as a message says it.
    description: str
    # Returns the runs in all of this tool's files, given the field that groups their items.
    runs: Callable[[Sequence[Path], str | None], Iterable[Run]]
    # A file is a log if its first bytes hold every pattern of one of these sets.
    marks: tuple[tuple[bytes, ...], ...]
    # So is one with a name that the tool gives, so that a damaged log is refused and not skipped.
    names: str | None = None


@cache
def formats() -> list[Format]:
    modules = pkgutil.iter_modules(__path__)
    return [import_module(f"{__name__}.{module.name}").FORMAT for module in modules]
