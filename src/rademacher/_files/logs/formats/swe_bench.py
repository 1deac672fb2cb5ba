"""SWE-bench: the report MODEL.RUN.json that its harness writes at the end of an evaluation."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import Struct

from rademacher._errors import InputError
from rademacher._files.logs.documents import MAX_SAMPLES, check_count, parse_json, read_document
from rademacher._files.logs.formats import Format
from rademacher._files.logs.run import Answer, Run, columns_of, content_of, group_label


class _Report(Struct):
    total_instances: int | None = None
    resolved_ids: list[str] = []
    unresolved_ids: list[str] = []
    empty_patch_ids: list[str] = []
    error_ids: list[str] = []
    incomplete_ids: list[str] = []


def _runs(paths: Sequence[Path], group: str | None) -> Iterator[Run]:
    for path in paths:
        report = parse_json(read_document(path), path, _Report)
        # A patch that is empty, does not apply or times out is not resolved. No patch is a gap.
        failed = [*report.unresolved_ids, *report.empty_patch_ids, *report.error_ids]
        resolved = dict.fromkeys(report.resolved_ids, 1) | dict.fromkeys(failed, 0)
        items = sorted({*resolved, *report.incomplete_ids})
        check_count(len(items), MAX_SAMPLES, "samples", path)
        if len(items) != report.total_instances:
            raise InputError(
                f"{path} does not list every instance, so those that failed cannot be counted. "
                "Give the report of SWE-bench's harness, or a table with a row for each instance."
            )
        answers = [
            Answer(item, {"resolved": resolved.get(item)}, content_of(item), _repo(item, group))
            for item in items
        ]
        trouble = "they had no prediction" if report.incomplete_ids else None
        columns = columns_of(
            path, answers, group_field=group, trouble=trouble, higher_is_better=True
        )
        # Both the model's name and the run's may hold dots, so they are not parted.
        name = re.sub(r"(?i)\.json(\.gz)?$", "", path.name).replace("__", "/")
        yield Run(path, name, "swe-bench", columns.copy)


def _repo(item: str, group: str | None) -> str | None:
    return group_label({"repo": item.rpartition("-")[0]}, group)


FORMAT = Format(
    "SWE-bench's reports (MODEL.RUN.json)",
    _runs,
    marks=(
        (rb'"total_instances"\s*:', rb'"resolved_instances"\s*:', rb'"\w+_ids"\s*:\s*\['),
        # The leaderboard's results.json, which names only what was resolved, and is refused.
        (rb'"no_generation"\s*:\s*\[',),
    ),
)
