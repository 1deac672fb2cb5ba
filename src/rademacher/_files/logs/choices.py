"""Choosing the task, the filter and the metric. Where there are several, the user chooses."""

import shlex
from collections.abc import Collection, Iterable, Mapping, Sequence
from fnmatch import fnmatchcase

from rademacher._errors import InputError
from rademacher._files.logs.run import Run, Samples

_MOST_CHOICES = 60


def choose_tasks(runs: Sequence[Run], task: str | None, source: str) -> list[Run]:
    """Return the runs of the tasks named by `task`: names, groups or patterns, between commas."""
    logged = [run for run in runs if run.read]
    if not logged:
        raise InputError(
            f"{source} has averages, but no result for each item. Run lm-evaluation-harness again "
            "with --log_samples, and keep the samples files beside the results file."
        )
    tasks = {run.task for run in logged}
    groups = {alias for run in logged for alias in run.aliases if alias not in run.task.split("/")}
    offer = (
        f"Choose one:{_menu('task', groups - tasks, tasks)}\n"
        "Several names between commas, or a pattern such as 'mmlu_*', pool those tasks' items."
    )
    if task is None and len(tasks) > 1:
        raise InputError(f"{source} holds {len(tasks):,} tasks. {offer}")
    if task is None:
        return [run for run in runs if run.task in tasks]
    chosen = set()
    for pattern in [task] if task in tasks else [part.strip() for part in task.split(",")]:
        named = {run.task for run in runs if _answers_to(run, pattern, exact=pattern in tasks)}
        if not named & tasks:
            raise InputError(f"{source} has no samples of the task {pattern!r}. {offer}")
        chosen |= named
    return [run for run in runs if run.task in chosen]


def _answers_to(run: Run, pattern: str, *, exact: bool) -> bool:
    if exact:
        return run.task == pattern
    return any(fnmatchcase(name.lower(), pattern.lower()) for name in (run.task, *run.aliases))


def choose_column(
    logs: Sequence[Mapping[str, Samples]], filter: str | None, metric: str | None, source: str
) -> tuple[str, str]:
    """Return the filter and the metric, given each log's samples under each of its filters."""
    filters = {name for log in logs for name in log}
    filter = _pick("filter", filter, filters, source)
    offered = [samples for log in logs for name, samples in log.items() if filter in (name, None)]
    unusable = {name: why for samples in offered for name, why in samples.unusable.items()}
    metrics = {name for samples in offered for name in samples.metrics} - set(unusable)
    if metric in unusable or not metrics:
        raise InputError(_no_metric(metric, metrics, unusable, offered, source))
    metric = _pick("metric", metric, metrics, source)
    if filter is None or metric is None:
        questions = [("filter", filter, filters), ("metric", metric, metrics)]
        raise InputError(
            "\n".join(
                f"{source} holds {len(names):,} {what}s. Choose one:{_menu(what, names)}"
                for what, answer, names in questions
                if answer is None
            )
        )
    return filter, metric


def _pick(what: str, wanted: str | None, names: Collection[str], source: str) -> str | None:
    """Return the name that was asked for, or the only one there is."""
    if wanted is None:
        return next(iter(names)) if len(names) == 1 else None
    if wanted in names:
        return wanted
    # A key of an Inspect score goes by its own name too, without its scorer's.
    alike = [
        name for name in names if wanted.lower() in (name.lower(), name.split("/")[-1].lower())
    ]
    if len(alike) != 1:
        raise InputError(f"{source} has no {what} {wanted!r}. Choose one:{_menu(what, names)}")
    return alike[0]


def _no_metric(
    metric: str | None,
    metrics: Collection[str],
    unusable: Mapping[str, str],
    offered: Sequence[Samples],
    source: str,
) -> str:
    if not unusable:
        planned = sum(len(samples.ids) for samples in offered)
        trouble = next((f" ({samples.trouble})" for samples in offered if samples.trouble), "")
        return (
            f"{source} has no scores: 0 of {planned:,} samples were scored{trouble}. Repeat the "
            "run with its samples logged and scored. An Inspect log can go to `inspect score`."
        )
    name = metric if metric is not None and metric in unusable else min(unusable)
    remedy = (
        f"Choose another:{_menu('metric', metrics)}"
        if metrics
        else "Nor is any other metric here. Work out one number for each item, and give a table."
    )
    return (
        f"In {source}, the metric {name!r} is not one number per item ({unusable[name]}), so it "
        f"has no mean to bound. {remedy}"
    )


def _menu(option: str, *kinds: Iterable[str]) -> str:
    """Return the options to type, one on each line."""
    names = [name for kind in kinds for name in sorted(kind)]
    lines = [f"--{option} {shlex.quote(n) if n.isprintable() else repr(n)}" for n in names]
    if len(lines) > _MOST_CHOICES:
        lines[_MOST_CHOICES:] = [f"and {len(lines) - _MOST_CHOICES:,} more"]
    return "".join(f"\n  {line}" for line in lines)
