"""promptfoo: the JSON, JSON Lines or CSV of `promptfoo eval --output`.

Each provider and prompt is a run. An item is known by its variables, since `--repeat` gives every
repeat of a test a new number.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import Any

from msgspec import Struct, field

from rademacher._errors import InputError
from rademacher._files.logs.documents import (
    MAX_SAMPLES,
    check_count,
    check_size,
    parse_json,
    read_document,
    read_records,
)
from rademacher._files.logs.formats import Format
from rademacher._files.logs.run import Answer, Run, columns_of, content_of, group_label
from rademacher._files.logs.settings import describe_settings
from rademacher._files.source import Source, Text

# The `failureReason` of a test that raised, and was never graded.
_ERROR = 2
_STATUSES = {"PASS": 1, "FAIL": 0, "ERROR": None, "": None}
_RESULT_COLUMNS = ["Status", "Score", "Named Scores"]


class _Named(Struct):
    id: str = ""
    label: str | None = None


class _Test(Struct):
    vars: dict[str, Any] = {}
    metadata: dict[str, Any] = {}


class _Result(Struct, rename="camel"):
    prompt_idx: int
    test_idx: int
    test_case: _Test
    provider: _Named
    prompt: _Named
    success: bool
    prompt_id: str = ""
    score: Any = None
    named_scores: dict[str, Any] = {}
    failure_reason: int = 0


class _Summary(Struct):
    results: list[_Result]
    timestamp: str = ""


class _Output(Struct):
    results: _Summary
    config: dict[str, Any] = field(default_factory=dict)


def _runs(paths: Sequence[Path], group: str | None) -> Iterator[Run]:
    for path in paths:
        suffixes = [suffix.lower() for suffix in path.suffixes[-2:]]
        if ".csv" in suffixes:
            yield from _runs_of(path, _from_csv(path, group), group)
        elif ".jsonl" in suffixes:
            results = (result for result, _ in read_records(path, _Result))
            yield from _runs_of(path, _from_results(results, None, group), group)
        else:
            output = parse_json(read_document(path), path, _Output)
            columns = _from_results(output.results.results, output.config.get("providers"), group)
            yield from _runs_of(path, columns, group, output.results.timestamp)


# A column of promptfoo's own table: its name, its settings, and its answers.
_Candidate = tuple[str, Mapping[str, Any], list[Answer]]


def _from_results(
    results: Iterable[_Result], providers: Any, group: str | None
) -> Iterator[_Candidate]:
    by_prompt = defaultdict(list)
    for result in sorted(results, key=lambda result: (result.prompt_idx, result.test_idx)):
        by_prompt[result.prompt_idx].append(result)
    for own in by_prompt.values():
        answers = []
        for result in own:
            test, values = result.test_case, {"pass": result.success, "score": result.score}
            values = {} if result.failure_reason == _ERROR else result.named_scores | values
            answers.append(
                _answer(test.vars, values, group_label(test.vars | test.metadata, group))
            )
        provider = own[0].provider
        configs = [
            entry["config"]
            for entry in (providers if isinstance(providers, list) else ())
            if isinstance(entry, dict) and isinstance(entry.get("config"), dict)
            if (entry.get("id"), entry.get("label") or None)
            == (provider.id, provider.label or None)
        ]
        settings: dict[str, Any] = {"provider": provider.id, "prompt": own[0].prompt_id}
        settings |= configs[0] if len(configs) == 1 else {"config": configs}
        yield f"[{provider.label or provider.id}] {own[0].prompt.label}", settings, answers


def _from_csv(path: Path, group: str | None) -> Iterator[_Candidate]:
    header, *rows = _csv_rows(path)
    starts = [at for at in range(len(header)) if header[at + 1 : at + 4] == _RESULT_COLUMNS]
    if not starts or not all(row[at + 1] in _STATUSES for row in rows for at in starts):
        raise InputError(
            f"{path} lacks promptfoo's header, or has rows that it did not write. Give its output "
            "unedited."
        )
    variables = range(1 if header[0] == "Description" else 0, starts[0])
    for start in starts:
        named = takewhile(
            lambda at: header[at].startswith("Metric: "), range(start + 4, len(header))
        )
        metrics = {header[at].removeprefix("Metric: "): at for at in named} | {"score": start + 2}
        answers = []
        for row in rows:
            own, status = {header[at]: row[at] for at in variables}, _STATUSES[row[start + 1]]
            values = {name: row[at] or None for name, at in metrics.items()} | {"pass": status}
            answers.append(_answer(own, {} if status is None else values, group_label(own, group)))
        yield header[start], {}, answers


def _csv_rows(path: Path) -> list[list[str]]:
    from rademacher._files.delimited import read_delimited

    check_size(path.stat().st_size, path)
    rows: list[list[str]] = []
    for frame in read_delimited(Text(Source(path), None), {"decimal": "."}, None):
        check_count(frame.start + len(frame), MAX_SAMPLES, "samples", path)
        rows += frame.data.fillna("").to_numpy().tolist()
    return [list(map(str, frame.names)), *rows]


def _answer(variables: Mapping[str, Any], values: Mapping[str, Any], group: str | None) -> Answer:
    # As the CSV shows them, so that every format gives the same items.
    compact = partial(json.dumps, separators=(",", ":"), ensure_ascii=False)
    texts = {name: own if isinstance(own, str) else compact(own) for name, own in variables.items()}
    item = ascii({name: text for name, text in sorted(texts.items()) if text})
    return Answer(item, values, content_of(item), group)


def _runs_of(
    path: Path, candidates: Iterable[_Candidate], group: str | None, time: str = ""
) -> Iterator[Run]:
    seen: Counter[str] = Counter()
    for name, settings, answers in candidates:
        # Providers without a label can share a name, and differ in their configuration.
        seen[name] += 1
        errors = sum(not answer.values for answer in answers)
        trouble = f"{errors:,} errored" if errors else None
        columns = columns_of(path, answers, group_field=group, trouble=trouble)
        for column in columns:
            column.headline = column.metric == "pass"
            column.higher_is_better, column.presumed = True, not column.headline
            if ".csv" in path.name.lower() and not column.headline:
                column.note = "promptfoo's CSV rounds scores to two decimals. Its JSON does not."
        described = describe_settings({"column": seen[name]}, settings)
        yield Run(path, name, "promptfoo", columns.copy, time, described)


FORMAT = Format(
    "promptfoo's output (.json, .jsonl or .csv)",
    _runs,
    marks=(
        (rb'"evalId"\s*:', rb'"results"\s*:\s*\{\s*"version"'),
        (rb'"promptIdx"\s*:', rb'"promptId"\s*:'),
        (rb'"gradingResult"\s*:', rb'"namedScores"\s*:', rb'"tokensUsed"\s*:'),
        (rb'Status"?[,;\t]"?Score"?.{1,2}Named Scores',),
    ),
)
