"""lm-evaluation-harness: samples files, paired with their results file."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache, partial
from pathlib import Path

from rademacher._files.logs.documents import parse_json, read_document
from rademacher._files.logs.formats import Format
from rademacher._files.logs.formats.harness.results import Results
from rademacher._files.logs.formats.harness.samples import read_samples
from rademacher._files.logs.run import Reader, Run
from rademacher._files.source import Source

_TIME = r"\d{4}-\d\d-\d\dT\d\d[-:]\d\d[-:]\d\d(?:\.\d+)?"
_TIMED_NAME = re.compile(rf"(?:samples_(?P<task>.+)|.+)_(?P<time>{_TIME})\.jsonl?(\.gz)?", re.I)


def _runs(paths: Sequence[Path], group: str | None) -> Iterator[Run]:
    """Yield a run for each samples file. A results file stands for all the tasks that it lists."""
    batches: dict[tuple[Path, str], list[Path]] = defaultdict(list)
    for path in paths:
        batches[path.absolute().parent, _named(path, "time")].append(path)
    listing = cache(_files_by_time)
    for (folder, time), given in batches.items():
        beside = [given[0].with_name(name) for name in listing(folder).get(time, ())]
        summaries = [path for path in given if _is_results(path)]
        samples = [path for path in given if path not in summaries]
        paired = next(filter(_is_results, beside), None)
        results, logged = _read_results(paired), set()
        for path in samples or [path for path in beside if _named(path, "task")]:
            task, model, own = _identify(path, results)
            logged.add(task)
            yield _run(path, own, task, model, partial(read_samples, path, own, task, group))
        for path in summaries:
            is_paired = paired is not None and path.name == paired.name
            own = results if is_paired else _read_results(path)
            for task in own.configs.keys() - (logged if is_paired else set()):
                yield _run(path, own, task, _folder_name(path), None)


def _named(path: Path, part: str) -> str:
    named = _TIMED_NAME.fullmatch(path.name)
    return (named and named[part]) or ""


def _is_results(path: Path) -> bool:
    if _named(path, "task") or ".jsonl" in path.name.lower():
        return False
    return b'"doc_id"' not in next(Source(path).pieces(100), b"")


def _files_by_time(folder: Path) -> dict[str, list[str]]:
    """One invocation puts the same time in all its file names. Before version 0.4.3 it put none."""
    names = defaultdict(list)
    for path in sorted(folder.glob("*.*")):
        time = _named(path, "time")
        if (time or path.name == "results.json") and not path.name.startswith("."):
            names[time].append(path.name)
    return names


def _read_results(path: Path | None) -> Results:
    return Results() if path is None else parse_json(read_document(path), path, Results)


def _folder_name(path: Path) -> str:
    return path.absolute().parent.name.replace("__", "/")


def _identify(path: Path, results: Results) -> tuple[str, str, Results]:
    """Return a samples file's task, its model as far as its path tells, and its results."""
    folder = _folder_name(path)
    if task := _named(path, "task"):
        return task, folder, results
    stem = re.sub(r"\.jsonl?(\.gz)?$", "", path.name, flags=re.IGNORECASE)
    if tasks := [task for task in results.configs if stem.endswith(f"_{task}")]:
        return max(tasks, key=len), folder, results
    if stem.startswith("samples_"):
        return stem.removeprefix("samples_"), folder, Results()
    return "unnamed", folder if stem == "samples" else stem, Results()


def _run(path: Path, results: Results, task: str, model: str, read: Reader | None) -> Run:
    """`model` is the name to use where the results give none."""
    return Run(
        path=path,
        model=results.model_name or str(results.model_arguments.get("pretrained", model)),
        task=task,
        read=read,
        time=_named(path, "time"),
        settings=results.settings(task),
        task_groups={group: tasks for group, tasks in results.groups.items() if task in tasks},
        weightings=results.weightings,
    )


FORMAT = Format(
    "lm-evaluation-harness output (samples_*.jsonl, written with --log_samples)",
    _runs,
    marks=(
        (rb'"doc_id"\s*:', rb'"(filtered_resps|gen_args_0)"\s*:'),
        (rb'"results"\s*:\s*\{', rb'"\w+_stderr,[^"]+"\s*:'),
    ),
    names=rf"(?i)(samples_.+_{_TIME}\.jsonl?|results_{_TIME}\.json)(\.gz)?",
)
