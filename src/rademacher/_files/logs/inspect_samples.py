"""The scores of an Inspect run, with a gap for each sample that was planned and not scored."""

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from rademacher._errors import InputError
from rademacher._files.logs.documents import MAX_SAMPLES, check_count
from rademacher._files.logs.inspect_schema import Aggregate, Log, Sample
from rademacher._files.logs.run import (
    UNKNOWN_CONTENT,
    Columns,
    ItemId,
    Metric,
    Samples,
    group_label,
)

# Correct, partly correct, incorrect, and no answer.
_GRADES = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0}
# Inspect's own scorers. It adds a number to the name of one that is used twice.
_SCORES = re.compile(
    r"(match|includes|pattern|answer|choice|exact|f1|math|model_graded_(qa|fact))\d*"
)
_LOSSES = re.compile(r"(target_)?perplexity\d*")
# Summaries cut each text at this length, so nothing after it can count toward a fingerprint.
_SUMMARY_TEXT = 5120
# What summaries put in the place of parts that are not text.
_PLACEHOLDERS = frozenset(
    f"({kind})" for kind in ("Image", "Audio", "Video", "Document", "Data", "Reasoning", "Tool_use")
)


class _Answer(NamedTuple):
    item: ItemId
    content: int
    values: dict[str, Any]
    fault: str | None
    group: str | None = None


def cluster_field(log: Log) -> str | None:
    """Return the metadata field by which the task clusters its standard error, if it does."""
    figures = [figure for aggregate in _aggregates(log) for figure in aggregate.metrics.values()]
    options: list[Any] = [figure.params | figure.options for figure in figures]
    # A run that did not finish has no figures, but it lists the metrics that it would have had.
    listed = [scorer.metrics for scorer in log.eval.scorers or ()] + [log.eval.metrics]
    definitions = [entry for entries in listed if isinstance(entries, list) for entry in entries]
    options += [entry.get("options") for entry in definitions if isinstance(entry, dict)]
    fields = (option.get("cluster") for option in options if isinstance(option, dict))
    return next((field for field in fields if isinstance(field, str)), None)


def read_samples(path: Path, log: Log, samples: Iterable[Sample], group: str | None) -> Samples:
    answers = _answers(path, log, samples, group)
    columns = Columns(path)
    # The metrics with a value other than a grade. Only grades say for themselves which way is up.
    ungraded: set[str] = set()
    for row, answer in enumerate(answers):
        for metric, value in answer.values.items():
            grade = _GRADES.get(value) if isinstance(value, str) else None
            if grade is None and value is not None and value == value:
                ungraded.add(metric)
            columns.add(metric, row, value if grade is None else grade)
    faults = Counter(answer.fault for answer in answers if answer.fault)
    troubles = [f"{count:,} {fault}" for fault, count in faults.items()]
    if log.status != "success":
        troubles.insert(0, f"its status is {log.status!r}")
    return Samples(
        ids=[answer.item for answer in answers],
        contents=np.array([answer.content for answer in answers], np.uint64),
        metrics={
            name: _metric(name, values, log, grades_only=name not in ungraded)
            for name, values in columns.arrays(len(answers)).items()
        },
        unusable=columns.unusable,
        group_field=group,
        groups=[answer.group for answer in answers] if group else (),
        trouble=", ".join(troubles) or None,
        dataset_size=log.eval.dataset.samples,
    )


def _answers(path: Path, log: Log, samples: Iterable[Sample], group: str | None) -> list[_Answer]:
    planned, epochs = log.eval.dataset.sample_ids, range(1, (log.eval.config.epochs or 1) + 1)
    check_count(len(planned or "1") * (epochs.stop - 1), MAX_SAMPLES, "samples", path)
    sole_scorer = next((aggregate.name for aggregate in _aggregates(log)), "score")
    # A sample that was retried is logged again, and the last entry counts.
    answers = {}
    for count, sample in enumerate(samples, 1):
        check_count(count, MAX_SAMPLES, "samples", path)
        values, fault = _outcome(sample, sole_scorer)
        answers[str(sample.id), sample.epoch] = _Answer(
            sample.id, _content(sample), values, fault, group_label(sample.metadata, group)
        )
    for item in planned or ():
        for epoch in epochs:
            if (str(item), epoch) not in answers:
                answers[str(item), epoch] = _Answer(item, UNKNOWN_CONTENT, {}, "not logged")
    total = log.results.total_samples if log.results else 0
    if answers and planned is None and (log.status != "success" or total > len(answers)):
        raise InputError(
            f"{path} is from a run that did not finish (its status is {log.status!r}), and does "
            "not say which samples are lacking. Finish it with `inspect eval-retry`."
        )
    return list(answers.values())


def _outcome(sample: Sample, sole_scorer: str) -> tuple[dict[str, Any], str | None]:
    """Return a sample's value under each metric, and why it has none, if the log says."""
    if sample.invalidation is not None:
        return {}, "invalidated"
    values: dict[str, Any] = {}
    scores = {sole_scorer: sample.score} if sample.score else sample.scores or {}
    for scorer, score in scores.items():
        if isinstance(score.value, dict):
            values |= {f"{scorer}/{key}": value for key, value in score.value.items()}
        else:
            values[scorer] = score.value
    return values, "errored" if sample.error and not values else None


def _content(sample: Sample) -> int:
    """Fingerprint the question and its target, from what summaries and whole samples share."""
    texts = []
    for content in [sample.input] if isinstance(sample.input, str) else sample.input:
        parts = content if isinstance(content, str) else content.content
        texts += [parts] if isinstance(parts, str) else [part.text or "" for part in parts]
    texts += [sample.target] if isinstance(sample.target, str) else sample.target
    kept = [text[:_SUMMARY_TEXT] for text in texts if text and text not in _PLACEHOLDERS]
    return xxh3_64_intdigest("\0".join(kept).encode(errors="replace")) if kept else UNKNOWN_CONTENT


def _aggregates(log: Log) -> list[Aggregate]:
    if log.results is None:
        return []
    return [log.results.scorer] if log.results.scorer else log.results.scores


def _metric(name: str, values: NDArray[np.float64], log: Log, *, grades_only: bool) -> Metric:
    aggregates = [a for a in _aggregates(log) if name in (a.name, f"{a.scorer}/{a.name}")]
    means = (
        a.metrics[key].value for a in aggregates for key in ("accuracy", "mean") if key in a.metrics
    )
    options = [aggregate.params for aggregate in aggregates]
    options += [scorer.options or {} for scorer in log.eval.scorers or () if scorer.name == name]
    known = True if _SCORES.fullmatch(name) else False if _LOSSES.fullmatch(name) else None
    presumed = known is None and grades_only
    return Metric(
        values,
        higher_is_better=True if presumed else known,
        presumed=presumed,
        graded="f1" in name or any(option.get("partial_credit") for option in options),
        reported=next((mean for mean in means if isinstance(mean, float)), None),
    )
