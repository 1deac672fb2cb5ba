"""One table in Parquet files: a list of them, or a folder as Dask and Spark write it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from rademacher._errors import InputError
from rademacher._files.source import Source, is_parquet, is_path
from rademacher._sample.cells import listed
from rademacher._sample.sample import Name
from rademacher._tables.frame import Frame
from rademacher._tables.kinds import is_unnamed


@dataclass(frozen=True, slots=True)
class Stretch:
    """Consecutive row groups of one file. None stands for all of them."""

    path: Path
    row_groups: Sequence[int] | None = None


@dataclass(frozen=True, slots=True)
class ParquetFiles:
    name: str
    paths: tuple[Path, ...]

    @classmethod
    def of(cls, given: Sequence[Any]) -> Self | None:
        """Return the files that were given, or None unless all of them are Parquet."""
        if not all(is_path(path) and str(path) != "-" for path in given):
            return None
        try:
            found = [_files_in(Path(path)) for path in given]
            paths = tuple(path.resolve() for files in found for path in files)
            if not (all(found) and all(path.is_file() and _is_parquet(path) for path in paths)):
                return None
        except (OSError, ValueError):
            # Opening it as a file of another kind gives the reason.
            return None
        name = str(given[0]) + (f" and {len(given) - 1:,} more" if len(given) > 1 else "")
        if len({*paths}) < len(paths):
            raise InputError(f"A file is given twice among {name}. Give each once.")
        return cls(name, paths)

    def frames(
        self,
        stretches: Sequence[Stretch] | None = None,
        start: int = 0,
        names: Sequence[Name] | None = None,
    ) -> Iterator[Frame]:
        """Yield every row, or some stretches that begin at row `start`, with the same columns."""
        from rademacher._files.parquet import read_parquet

        several = len(self.paths) > 1
        notes: tuple[str, ...] = (f"The rows come from {len(self.paths):,} files.",) * several
        for stretch in stretches or map(Stretch, self.paths):
            for read in read_parquet(Source(stretch.path), stretch.row_groups):
                frame = _without_row_numbers(read) if several else read
                names = frame.names if names is None else names
                if frame.names != names:
                    raise InputError(
                        f"{stretch.path} has the columns {listed(frame.names)}, and the first file "
                        f"has {listed(names)}. Give every file the same columns, in one order."
                    )
                yield replace(frame, source=self.name, start=start, notes=notes)
                start, notes = start + len(frame), ()


def _files_in(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    # Writers leave their own records, such as _SUCCESS, beside the parts. Part 10 follows part 9.
    files = (file for file in path.iterdir() if not file.name.startswith(("_", ".")))
    return sorted(files, key=lambda file: re.sub(r"\d+", lambda n: n[0].zfill(20), file.name))


def _is_parquet(path: Path) -> bool:
    with path.open("rb") as file:
        return is_parquet(file)


def _without_row_numbers(frame: Frame) -> Frame:
    """Drop an unnamed index of whole numbers, which each file starts afresh."""
    at = frame.index
    if at is None or not is_unnamed(frame.names[at]) or frame.columns[at].dtype.kind not in "iu":
        return frame
    names, columns = list(frame.names), list(frame.columns)
    del names[at], columns[at]
    return replace(frame, names=names, columns=columns, index=None)
