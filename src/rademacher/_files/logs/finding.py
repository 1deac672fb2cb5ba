"""Which files are logs, and of which tool."""

import os
import re
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from pathlib import Path
from typing import NoReturn

from rademacher._errors import InputError
from rademacher._files.source import Source


class Kind(Enum):
    HARNESS_SAMPLES = auto()
    HARNESS_RESULTS = auto()
    INSPECT_ARCHIVE = auto()
    INSPECT_JSON = auto()


_TIME = r"\d{4}-\d\d-\d\dT\d\d[-:]\d\d[-:]\d\d(?:\.\d+)?"
SAMPLES_NAME = re.compile(rf"samples_(?P<task>.+)_(?P<time>{_TIME})\.jsonl?(\.gz)?")
RESULTS_NAME = re.compile(rf"(?P<stem>.+)_(?P<time>{_TIME})\.json(\.gz)?")
_INSPECT_NAME = re.compile(rf"{_TIME}.*_[0-9A-Za-z]{{22}}\.json")
# Inspect's own lists of a folder's logs, which quote their headers.
_MANIFESTS = ("logs.json", "listing.json", "eval-set.json")
_SUFFIXES = (".eval", ".json", ".jsonl", ".json.gz", ".jsonl.gz")
_HEAD_BYTES = 1 << 16


def kind_of(path: Path) -> Kind | None:
    """Go by the names that the tools give, so that a damaged log is refused and not passed over.

    A renamed log is known by its first bytes.
    """
    name = path.name
    # Looking into a pipe would take its bytes from the reader.
    if not (name.lower().endswith(_SUFFIXES) and path.is_file()):
        return None
    if name.lower().endswith(".eval"):
        return Kind.INSPECT_ARCHIVE
    if SAMPLES_NAME.fullmatch(name):
        return Kind.HARNESS_SAMPLES
    if name.startswith("results_") and RESULTS_NAME.fullmatch(name):
        return Kind.HARNESS_RESULTS
    if _INSPECT_NAME.fullmatch(name):
        return Kind.INSPECT_JSON
    return _kind_by_content(path)


def _kind_by_content(path: Path) -> Kind | None:
    # Without its zero bytes, UTF-16 is near enough to ASCII to be recognised.
    head = next(Source(path).pieces(_HEAD_BYTES), b"").replace(b"\0", b"")

    def has(pattern: bytes) -> bool:
        return re.search(pattern, head) is not None

    if has(rb'"doc_id"\s*:') and has(rb'"(filtered_resps|gen_args_0)"\s*:'):
        return Kind.HARNESS_SAMPLES
    if ".jsonl" in path.name.lower() or path.name in _MANIFESTS:
        return None
    if has(rb'"eval"\s*:\s*\{') and has(rb'"created"\s*:') and has(rb'"dataset"\s*:\s*\{'):
        return Kind.INSPECT_JSON
    if has(rb'"results"\s*:\s*\{') and has(rb'"\w+_stderr,[^"]+"\s*:'):
        return Kind.HARNESS_RESULTS
    return None


def find_logs(paths: Sequence[Path]) -> tuple[dict[Path, Kind], list[Path]]:
    """Return the logs among `paths` and in their folders, and the JSON files that are not logs."""
    logs: dict[Path, Kind] = {}
    others: list[Path] = []
    seen: set[str] = set()
    for given in paths:
        kinds = {path: kind_of(path) for path in (_walk(given) if given.is_dir() else [given])}
        if not any(kinds.values()):
            _refuse_absent(given)
        for path, kind in kinds.items():
            real = os.path.realpath(path)
            if real in seen:
                continue
            seen.add(real)
            if kind is None:
                others.append(path)
            else:
                logs[path] = kind
    return logs, others


def _walk(folder: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> NoReturn:
        raise InputError(f"Cannot list {error.filename}: {error.strerror}. Make it readable.")

    entered: set[str] = set()
    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        real = os.path.realpath(parent)
        if real in entered:
            folders.clear()
            continue
        entered.add(real)
        # Hidden entries are editors' copies, and the resource forks that macOS adds to archives.
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for name in sorted(names):
            listed = name.lower().endswith(_SUFFIXES) and name not in _MANIFESTS
            if listed and not name.startswith("."):
                yield Path(parent, name)


def _refuse_absent(path: Path) -> NoReturn:
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the path.")
    problem = "holds no evaluation logs" if path.is_dir() else "is not an evaluation log"
    raise InputError(
        f"{path} {problem}. Give lm-evaluation-harness output (samples_*.jsonl, written with "
        "--log_samples) or Inspect logs (.eval or .json). A table is given alone, as one file."
    )
