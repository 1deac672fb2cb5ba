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
from rademacher._files.logs.run import Reader, Run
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


def harness_runs(logs: Mapping[Path, Kind], group: str | None) -> Iterator[Run]:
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
        paired = next((path for path in beside if not SAMPLES_NAME.fullmatch(path.name)), None)
        results = _read_results(paired)
        logged = set()
        for path in samples:
            task, model, own = _identify(path, results)
            logged.add(task)
            read = partial(read_samples, path, _facts(own, task), group)
            yield _run(path, own, task, model, read)
        for path in summaries:
            is_paired = paired is not None and path.name == paired.name
            own = results if is_paired else _read_results(path)
            for task in own.configs:
                if not (is_paired and task in logged):
                    yield _run(path, own, task, _folder_name(path), None)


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


def _identify(path: Path, results: _Results) -> tuple[str, str, _Results]:
    """Return a samples file's task, its model as far as its path tells, and its results."""
    folder = _folder_name(path)
    if named := SAMPLES_NAME.fullmatch(path.name):
        return named["task"], folder, results
    stem = re.sub(r"\.jsonl?(\.gz)?$", "", path.name, flags=re.IGNORECASE)
    if tasks := [task for task in results.configs if stem.endswith(f"_{task}")]:
        return max(tasks, key=len), folder, results
    if stem.startswith("samples_"):
        return stem.removeprefix("samples_"), folder, _Results()
    return "unnamed", folder if stem == "samples" else stem, _Results()


def _run(path: Path, results: _Results, task: str, model: str, read: Reader | None) -> Run:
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
    return Run(
        path=path,
        model=results.model_name or str(arguments.get("pretrained", model)),
        task=task,
        aliases=_groups_of(task, results.group_subtasks),
        time=_time_in(path),
        settings=settings,
        read=read,
    )


def _facts(results: _Results, task: str) -> TaskFacts:
    config, count = results.configs.get(task, {}), results.counts.get(task, _Count())
    return TaskFacts(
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
