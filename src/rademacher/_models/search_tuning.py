"""Ranking the candidates, sizing the holdout and fitting the winner."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NoReturn

import numpy as np

from rademacher._errors import InputError
from rademacher._models.search_split import THINNING, Fold, Shuffle, trained_units
from rademacher._models.search_trials import (
    Candidate,
    Trainer,
    Trial,
    Workers,
    cross_validate,
    reason,
    results_table,
)
from rademacher._plurals import counted
from rademacher._sample.cells import listed
from rademacher._sample.sample import MemorySample


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class Tuned:
    model: Any
    index: int
    # How many units, from the start of the shuffle, anything has seen.
    trained: int
    results: dict[str, Any]
    refit_time: float
    # By the candidate's index.
    failures: dict[int, str]
    notes: list[str]


def tune(
    trainer: Trainer,
    candidates: Sequence[Candidate],
    sample: MemorySample,
    shuffle: Shuffle,
    searched: MemorySample,
    folds: Sequence[Fold],
    workers: Workers,
) -> Tuned:
    """Cross-validate on `searched`, the first units of `shuffle`, and fit the best that fits."""
    judge = trainer.on(shuffle.first(searched.n))
    if workers.verbose > 0:
        each = f"{counted(len(folds), 'fold')} for each of {counted(len(candidates), 'candidate')}"
        print(f"Fitting {each}, on {searched.counted(searched.n)}.")
    trials = cross_validate(judge, candidates, searched, folds, workers)
    results = results_table(candidates, trials, train_scores=trainer.train_scores)
    # A fit on a third of the rows is our own experiment, and its failure is not the user's.
    prober = replace(judge, error_score=np.nan, train_scores=False)
    failures = _failures(trials)
    trained = searched.n
    errors: list[tuple[Candidate, Exception]] = []
    # One that failed a fold comes last, and may still fit: a fold of few rows can lack a class.
    for index in np.argsort(results["rank_test_score"], kind="stable").tolist():
        winner = candidates[index]
        if any(trial.out_of_range for trial in trials[index]):
            errors.append((winner, InputError(failures[index])))
            continue
        if folds and index not in failures:
            thinned = cross_validate(prober, [winner], searched, _thinned(folds), workers)[0]
            # Never fewer than before: rows on which a fit has failed have been seen.
            trained = max(trained, _worthwhile(sample.n, searched, folds, trials[index], thinned))
        started = time.perf_counter()
        try:
            model = trainer.fit(winner.estimator, sample.X, sample.y, shuffle.first(trained))
        except Exception as error:
            if trainer.error_score is None or isinstance(error, MemoryError):
                raise
            failures[index] = reason(error)
            errors.append((winner, error))
            continue
        notes = _account(winner, len(candidates), searched, trained)
        return Tuned(
            model=model,
            index=index,
            trained=trained,
            results=results,
            refit_time=time.perf_counter() - started,
            failures=failures,
            notes=notes + _account_of_failures(candidates, failures),
        )
    _give_up(*errors[0])


def _failures(trials: Sequence[Sequence[Trial]]) -> dict[int, str]:
    # Of a candidate's several failures the last stays, so a broken range is sorted to the end.
    return {
        index: trial.failure
        for index, row in enumerate(trials)
        for trial in sorted(row, key=lambda trial: trial.out_of_range)
        if trial.failure is not None
    }


def _give_up(first: Candidate, error: Exception) -> NoReturn:
    if not isinstance(error, ValueError):
        raise error
    raise InputError(
        f"No candidate could be fitted and scored. The first, {first.name!r}, gave: {error}"
    ) from error


def _thinned(folds: Sequence[Fold]) -> list[Fold]:
    return [(train[: max(len(train) // THINNING, 1)], test) for train, test in folds]


def _worthwhile(
    n: int,
    searched: MemorySample,
    folds: Sequence[Fold],
    full: Sequence[Trial],
    thinned: Sequence[Trial],
) -> int:
    share = float(np.mean([len(train) for train, _ in folds])) / len(searched.y)
    # A model that cannot even be fitted on fewer rows is taken to need all that it can get.
    thinned_mean = 1.0 if _failures([thinned]) else float(_losses(thinned).mean())
    return trained_units(
        n, searched.n, fitted_on=share * searched.n, losses=_losses(full), thinned_mean=thinned_mean
    )


def _losses(trials: Sequence[Trial]) -> Any:
    return np.concatenate([trial.losses for trial in trials if trial.losses is not None])


def _account(winner: Candidate, count: int, searched: MemorySample, trained: int) -> list[str]:
    chosen = (
        f"Of {count:,} candidates, cross-validation on {searched.counted(searched.n)} chose "
        f"{winner.name!r}. The choice costs nothing, as it saw nothing that was held out."
    )
    fitted = (
        f"The model was fitted on {searched.counted(trained)}. The certificate is for this very "
        "model, and not for a refit on all the rows."
    )
    return [chosen, fitted] if count > 1 else [fitted]


def _account_of_failures(candidates: Sequence[Candidate], failures: dict[int, str]) -> list[str]:
    if not failures:
        return []
    return [
        f"{len(failures):,} of {counted(len(candidates), 'candidate')} failed at least once: "
        f"{listed(candidates[at].name for at in failures)}. The first gave: "
        f"{next(iter(failures.values()))}"
    ]
