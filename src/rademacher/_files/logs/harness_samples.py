"""One samples file of lm-evaluation-harness: a record for each document and filter."""

import json
import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from rademacher._errors import InputError
from rademacher._files.logs.documents import (
    MAX_METRICS,
    MAX_SAMPLES,
    check_count,
    parse_json,
    read_document,
    read_lines,
)
from rademacher._files.logs.run import (
    NO_FILTER,
    UNKNOWN_CONTENT,
    Columns,
    ItemId,
    Metric,
    Samples,
    group_label,
)

_NOT_METRICS = frozenset(
    {"doc_id", "doc", "target", "arguments", "resps", "filtered_resps", "filter", "metrics"}
    | {"doc_hash", "prompt_hash", "target_hash"}
)
_STANDARD_SCORES = re.compile(
    r"acc(_norm|_bytes|_mutual_info)?|accuracy|exact_match|em|f1|math_verify|pass(@|_at_)\d+|"
    r"prompt_level_(strict|loose)_acc|rouge(1|2|L|Lsum)"
)
_GRADED = re.compile(r"f1|rouge(?!.*acc)|bleu(?!.*acc)|chrf|bert|partial|mc2", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class TaskFacts:
    """What the results file says of a task. All of it is empty without that file."""

    filters: Sequence[str]
    aggregations: Mapping[str, Any]
    higher_is_better: Mapping[str, Any]
    # The printed figures, by "METRIC,FILTER".
    reported: Mapping[str, Any]
    evaluated: int | None
    dataset_size: int | None


@dataclass(slots=True)
class _Filtered:
    """The records of one filter."""

    columns: Columns
    contents: dict[ItemId, int] = field(default_factory=dict)


def read_samples(path: Path, facts: TaskFacts, group: str | None) -> dict[str, Samples]:
    by_filter: dict[str, _Filtered] = {}
    groups: dict[ItemId, str | None] = {}
    unlabelled: Counter[ItemId] = Counter()
    for place, record in _records(path):
        item, name, metrics = _parts(record, place)
        if name is None:
            # Old logs do not name the filter, and list each document once for each, in order.
            name = _filter_name(unlabelled[item], facts)
            unlabelled[item] += 1
        if name not in by_filter:
            check_count(len(by_filter) + 1, MAX_METRICS, "filters", path)
            by_filter[name] = _Filtered(Columns(path))
        filtered = by_filter[name]
        if item in filtered.contents:
            raise InputError(
                f"{place} repeats doc_id {item!r} under the filter {name!r}. If files were "
                "joined, give them separately."
            )
        for metric in metrics:
            filtered.columns.add(metric, len(filtered.contents), record.get(metric))
        filtered.contents[item] = _content(record)
        if group:
            groups[item] = group_label(record.get("doc"), group)
    if unlabelled and not facts.filters and len(by_filter) > 1 and NO_FILTER in by_filter:
        by_filter["1"] = by_filter.pop(NO_FILTER)
    check_count(len(by_filter) * (facts.evaluated or 0), MAX_SAMPLES, "samples", path)
    logs = {name: _samples(name, filtered, facts) for name, filtered in by_filter.items()}
    if group:
        for name, samples in logs.items():
            labels = list(map(groups.get, samples.ids))
            logs[name] = replace(samples, group_field=group, groups=labels)
    return logs


def _records(path: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    for number, line in read_lines(path):
        if number == 1 and line.lstrip().startswith(b"["):
            # Before version 0.4.3 the file was one array, in spite of its name.
            records = parse_json(read_document(path), list[dict[str, Any]], path)
            check_count(len(records), MAX_SAMPLES, "samples", path)
            yield from ((f"{path}, record {n:,},", record) for n, record in enumerate(records, 1))
            return
        place = f"{path}, line {number:,},"
        yield place, parse_json(line, dict, place)


def _parts(record: dict[str, Any], place: str) -> tuple[ItemId, str | None, list[str]]:
    item, name, metrics = record.get("doc_id"), record.get("filter"), record.get("metrics")
    if metrics is None:
        metrics = [key for key in record if key not in _NOT_METRICS]
    named = isinstance(metrics, list) and all(isinstance(metric, str) for metric in metrics)
    if not (named and isinstance(item, int | str) and isinstance(name, str | None)):
        raise InputError(
            f"{place} lacks the doc_id, filter or metrics that lm-evaluation-harness writes. "
            "Give the log unedited."
        )
    return item, name, metrics


def _filter_name(position: int, facts: TaskFacts) -> str:
    if facts.filters:
        return facts.filters[min(position, len(facts.filters) - 1)]
    return str(position + 1) if position else NO_FILTER


def _content(record: dict[str, Any]) -> int:
    digest = record.get("doc_hash")
    if not digest and record.get("doc"):
        # The harness's own recipe, so that old logs can be matched with new ones.
        text = json.dumps(record["doc"], indent=2, ensure_ascii=False)
        digest = sha256(text.encode(errors="replace")).hexdigest()
    return xxh3_64_intdigest(ascii(digest).encode()) if digest else UNKNOWN_CONTENT


def _samples(name: str, filtered: _Filtered, facts: TaskFacts) -> Samples:
    contents, trouble = filtered.contents, None
    if facts.evaluated is not None and len(contents) < facts.evaluated:
        trouble = f"it holds {len(contents):,} of the {facts.evaluated:,} documents evaluated"
        absent = [item for item in range(facts.evaluated) if item not in contents]
        contents |= dict.fromkeys(absent[: facts.evaluated - len(contents)], UNKNOWN_CONTENT)
    return Samples(
        ids=list(contents),
        contents=np.fromiter(contents.values(), np.uint64),
        metrics={
            metric: _metric(metric, values, facts.reported.get(f"{metric},{name}"), facts)
            for metric, values in filtered.columns.arrays(len(contents)).items()
        },
        unusable=filtered.columns.unusable,
        trouble=trouble,
        dataset_size=facts.dataset_size,
    )


def _metric(name: str, values: NDArray[np.float64], reported: Any, facts: TaskFacts) -> Metric:
    if name == "perplexity" and not (values > 0).any():
        note = (
            "The harness logs each item's perplexity as a log-likelihood, so higher is better. "
            "Its own figure is exp(-mean)."
        )
        return Metric(values, higher_is_better=True, graded=True, note=note)
    reported = reported if isinstance(reported, float) else None
    # The log's direction is that of the aggregate, which only a mean is sure to pass on to items.
    is_mean = facts.aggregations.get(name) in (None, "mean", "nanmean") or (
        reported is not None and math.isclose(reported, sum(values.tolist()) / len(values))
    )
    stated = facts.higher_is_better.get(name)
    if not (is_mean and isinstance(stated, bool)):
        stated = True if _STANDARD_SCORES.fullmatch(name) else None
    return Metric(values, stated, graded=bool(_GRADED.search(name)), reported=reported)
