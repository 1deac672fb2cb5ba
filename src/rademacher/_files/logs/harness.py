"""The runs of lm-evaluation-harness: samples files, paired with their results file."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cache, partial
from pathlib import Path
from typing import Any

from msgspec import Struct, field

from rademacher._files.logs.documents import parse_json, read_document
from rademacher._files.logs.finding import RESULTS_NAME, SAMPLES_NAME, Kind
from rademacher._files.logs.harness_samples import TaskFacts, read_samples
from rademacher._files.logs.run import Run
from rademacher._files.logs.settings import describe_settings

# Parts of a task's configuration that name it or score it, and do not change the answers.
_NOT_SETTINGS = ("task", "task_alias", "tag", "group", "metadata", "metric_list", "filter_list")


class _Count(Struct):
    original: int | None = None
    effective: int | None = None


class _Invocation(Struct):
    model: Any = None
    model_args: str | dict[str, Any] | None = None
    gen_kwargs: Any = None


class _Results(Struct):
    results: dict[str, dict[str, Any]] = {}
    configs: dict[str, dict[str, Any]] = {}
    group_subtasks: dict[str, list[str]] = {}
    higher_is_better: dict[str, dict[str, Any]] = {}
    counts: dict[str, _Count] = field(name="n-samples", default={})
    config: _Invocation = field(default_factory=_Invocation)
    model_name: str | None = None
    system_instruction: Any = None
    chat_template_sha: Any = None
    fewshot_as_multiturn: Any = None


def harness_runs(logs: Mapping[Path, Kind]) -> Iterator[Run]:
    """Yield a run for each samples file. A results file stands for all the tasks that it lists."""
    batches: dict[tuple[Path, str], list[Path]] = defaultdict(list)
    for path, kind in logs.items():
        if kind in (Kind.HARNESS_SAMPLES, Kind.HARNESS_RESULTS):
            batches[path.absolute().parent, _time_in(path)].append(path)
    listing = cache(_files_by_time)
    for (folder, time), given in batches.items():
        beside = [given[0].with_name(name) for name in listing(folder).get(time, ())]
        samples = [path for path in given if logs[path] is Kind.HARNESS_SAMPLES]
        summaries = [path for path in given if logs[path] is Kind.HARNESS_RESULTS]
        if summaries and not samples:
            samples = [path for path in beside if SAMPLES_NAME.fullmatch(path.name)]
        paired = [path for path in beside if not SAMPLES_NAME.fullmatch(path.name)]
        summary = next(iter(paired), None)
        results = _read_results(summary)
        runs = [_run_of(path, time, results) for path in samples]
        yield from runs
        for path in summaries:
            logged = {run.task for run in runs}
            own = results if summary and path.name == summary.name else _read_results(path)
            for task in own.configs:
                if own is not results or task not in logged:
                    yield _run(path, time, own, task, _folder_name(path), logged=False)


def _time_in(path: Path) -> str:
    named = SAMPLES_NAME.fullmatch(path.name) or RESULTS_NAME.fullmatch(path.name)
    return named["time"] if named else ""


def _files_by_time(folder: Path) -> dict[str, list[str]]:
    """One invocation puts the same time in all its file names. Before version 0.4.3 it put none."""
    names = defaultdict(list)
    for path in sorted(folder.glob("*.json*")):
        time = _time_in(path)
        if (time or path.name == "results.json") and not path.name.startswith("."):
            names[time].append(path.name)
    return names


def _read_results(path: Path | None) -> _Results:
    return _Results() if path is None else parse_json(read_document(path), _Results, path)


def _folder_name(path: Path) -> str:
    return path.absolute().parent.name.replace("__", "/")


def _run_of(path: Path, time: str, results: _Results) -> Run:
    if named := SAMPLES_NAME.fullmatch(path.name):
        return _run(path, time, results, named["task"], _folder_name(path))
    stem = re.sub(r"\.jsonl?(\.gz)?$", "", path.name, flags=re.IGNORECASE)
    if tasks := [task for task in results.configs if stem.endswith(f"_{task}")]:
        return _run(path, time, results, max(tasks, key=len), _folder_name(path))
    if stem.startswith("samples_"):
        return _run(path, time, _Results(), stem.removeprefix("samples_"), _folder_name(path))
    return _run(
        path, time, _Results(), "unnamed", _folder_name(path) if stem == "samples" else stem
    )


def _run(
    path: Path, time: str, results: _Results, task: str, model: str, *, logged: bool = True
) -> Run:
    """`model` is the name to use where the results give none."""
    config = results.configs.get(task, {})
    arguments = _model_arguments(results.config.model_args)
    settings = describe_settings(
        arguments,
        {
            "num_fewshot": config.get("num_fewshot"),
            "system_instruction": results.system_instruction,
            "chat_template": results.chat_template_sha,
            "fewshot_as_multiturn": results.fewshot_as_multiturn or None,
            "backend": results.config.model,
        },
        results.config.gen_kwargs if isinstance(results.config.gen_kwargs, dict) else {},
        {key: value for key, value in config.items() if key not in _NOT_SETTINGS},
    )
    count = results.counts.get(task, _Count())
    facts = TaskFacts(
        filters=[str(entry.get("name")) for entry in _entries(config, "filter_list")],
        aggregations={
            str(entry.get("metric")): entry.get("aggregation")
            for entry in _entries(config, "metric_list")
        },
        higher_is_better=results.higher_is_better.get(task, {}),
        reported=results.results.get(task, {}),
        evaluated=count.effective,
        dataset_size=count.original,
    )
    return Run(
        path=path,
        model=results.model_name or str(arguments.get("pretrained", model)),
        task=task,
        aliases=_groups_of(task, results.group_subtasks),
        time=time,
        settings=settings,
        read=partial(read_samples, path, facts) if logged else None,
    )


def _model_arguments(arguments: str | dict[str, Any] | None) -> dict[str, Any]:
    if isinstance(arguments, str):
        return {key.strip(): value for key, value in re.findall(r"([^,=]+)=?([^,]*)", arguments)}
    return arguments or {}


def _entries(config: Mapping[str, Any], key: str) -> list[dict[str, Any]]:
    entries = config.get(key)
    return [e for e in entries if isinstance(e, dict)] if isinstance(entries, list) else []


def _groups_of(task: str, subtasks: Mapping[str, list[str]]) -> frozenset[str]:
    """Groups nest: a subject of MMLU is in `mmlu_stem`, and through that in `mmlu`."""
    found, latest = {task}, {task}
    while latest:
        latest = {group for group, members in subtasks.items() if latest.intersection(members)}
        latest -= found
        found |= latest
    return frozenset(found - {task})
