"""Which runs are which candidate. A run that is left out still counts as one that was tried."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from rademacher._errors import InputError
from rademacher._files.logs.choices import some
from rademacher._files.logs.run import Run
from rademacher._files.logs.settings import telling_keys


@dataclass(frozen=True, slots=True)
class Entry:
    """A run, and the candidate that it stands for."""

    candidate: str
    run: Run
    # How many runs of this candidate on this task came before.
    turn: int


def enter_runs(
    runs: Sequence[Run], policy: str | None, source: str, *, by_task: bool
) -> tuple[list[Entry], list[Entry], list[str]]:
    """Return the runs to read, the runs to leave out, and a note on any reruns."""
    series: dict[tuple[str, str], list[Run]] = defaultdict(list)
    in_order = sorted(runs, key=lambda run: (run.time, run.path))
    for run, name in zip(in_order, _names(in_order), strict=True):
        series[f"{name}: {run.task}" if by_task else name, run.task].append(run)
    repeated = {name: reruns for (name, _), reruns in sorted(series.items()) if len(reruns) > 1}
    if repeated and policy is None:
        raise InputError(_rerun_question(repeated, source))
    kept, left_out = [], []
    for (name, _), reruns in sorted(series.items()):
        if policy == "latest" and len(reruns) > 1 and reruns[-1].time == reruns[-2].time:
            raise InputError(
                f"{reruns[-2].path} and {reruns[-1].path} bear the same time, so neither is the "
                "latest. Use --runs all or --runs mean, or remove one if it is a copy."
            )
        for turn, run in enumerate(reruns):
            numbered = policy == "all" and name in repeated
            entry = Entry(f"{name} (run {turn + 1})" if numbered else name, run, turn)
            superseded = policy == "latest" and run is not reruns[-1]
            (left_out if superseded else kept).append(entry)
    notes = {
        "all": f"Each run of {some(repeated)} is a candidate, numbered in order of time.",
        "mean": f"The runs of {some(repeated)} were averaged, as repeats of each item.",
        "latest": f"Only the latest run of {some(repeated)} was read.",
    }
    return kept, left_out, [notes[policy]] if policy and repeated else []


def count_attempts(entries: Sequence[Entry]) -> int:
    """Count runs, where one invocation over several pooled tasks is one."""
    return len({(entry.candidate, entry.run.time, entry.turn) for entry in entries})


def _names(runs: Sequence[Run]) -> list[str]:
    """Name each run for its model, and for the settings in which that model's runs differ."""
    families: dict[str, dict[str, list[Run]]] = defaultdict(lambda: defaultdict(list))
    for run in runs:
        families[run.model][run.task].append(run)
    keys = {
        model: telling_keys([run.settings for run in family] for family in by_task.values())
        for model, by_task in families.items()
    }
    names = []
    for run in runs:
        differences = ", ".join(
            f"{key}={run.settings.get(key, 'unset')}" for key in keys[run.model]
        )
        model = run.model.strip() or "unnamed"
        names.append(f"{model} ({differences})" if differences else model)
    return names


def _rerun_question(repeated: dict[str, list[Run]], source: str) -> str:
    first, reruns = next(iter(repeated.items()))
    return (
        f"{source} holds reruns of {some(repeated)}. {first!r} has {len(reruns):,} runs, in "
        f"{some(run.path.name for run in reruns)}. Choose one:\n"
        "  --runs all     each run is a candidate\n"
        "  --runs mean    the runs are repeats of each item\n"
        "  --runs latest  the earlier runs only count as candidates that were tried\n"
        "If you give only some of the files, say how many runs there were in all with --tried."
    )
