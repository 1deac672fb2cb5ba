"""The one audit that every job runs on its sample. The tests: docs/guides/leakage.md."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rademacher._certificate.derivation import Derivation
from rademacher._certificate.premises import checked, independent_sample
from rademacher._certificate.record import Premise
from rademacher._errors import NotCertifiableError
from rademacher._sample.randomness import Keys
from rademacher._sample.sample import MemorySample, Sample

Mask = NDArray[np.bool_]

_INDEPENDENT = (
    "The rows were declared independent, which overrides the guards on times, ids and duplicates."
)


@dataclass(frozen=True, slots=True, eq=False)
class Audit:
    """What a job must know of its rows, and pass on to its certificate."""

    premises: tuple[Premise, ...]
    # A sentence for each guard that the user overrode.
    overrides: tuple[str, ...]
    # The rows that cannot be duplicates, or None if that is all of them.
    originals: Mask | None = None
    # What a certificate records in place of the training rows, if any were given.
    training_digests: str | None = None
    # What a row shares with its duplicates. None where duplicates are not discounted.
    contents: Keys | None = None

    def derivation(self, delta: float, state: Callable[[Derivation, Mask], object]) -> Derivation:
        """Return a derivation in which no claim is stronger than the originals give alone.

        `state(derivation, rows)` states the job's claims from the rows that a mask picks. It is
        called only if there are duplicates, and never with no rows. Then state the real claims.
        """
        if self.originals is None:
            return Derivation(delta)
        scratch = Derivation(delta)
        if self.originals.any():
            state(scratch, self.originals)
        return Derivation(delta, no_stronger_than=scratch)

    def held_out(self, sample: MemorySample, rows: NDArray[np.intp]) -> "Audit":
        """Return the audit of `sample.take(rows)`, for a model that may have seen the others."""
        if self.contents is None or self.originals is None:
            return self
        from rademacher._audit.repeats import first_of_each

        contents = self.contents[rows]
        seen = np.isin(contents, np.delete(self.contents, rows))
        originals = first_of_each(contents, sample.keys[rows]) & ~seen
        return replace(self, originals=None if originals.all() else originals, contents=contents)


def audit(
    sample: Sample,
    *,
    independent: bool,
    model: Any = None,
    training: MemorySample | str | None = None,
) -> Audit:
    """Return the premises on the rows, or refuse rows that are plainly not independent draws.

    `model` is one that is said never to have seen the rows. `training` is what it did see, with
    the same columns, or else the `training_digests` of an earlier audit. Neither sample needs
    labels.
    """
    layout = sample.layout
    if layout.timed and not independent:
        raise NotCertifiableError(
            f"The rows of {layout.source} are indexed by time, and a guarantee needs independent "
            "rows. For a time series use the block bootstrap (compare --method bootstrap, or "
            'compare(method="bootstrap")), which is approximate. If the rows are independent '
            "draws, declare it with --independent, or independent=True."
        )
    premises = [independent_sample(grouped=sample.grouped)]
    overrides = (*layout.overrides, _INDEPENDENT) if independent else layout.overrides
    if not layout.features:
        return Audit(tuple(premises), overrides)
    # These load pandas, which a table of results does without.
    from rademacher._audit import id_features, overlap, repeats

    rows = sample.load()
    n, count = len(rows.block), repeats.repeated(rows)
    if not independent:
        id_features.refuse_telling_ids(rows)
        if not rows.grouped:
            aside = ", ids aside" if id_features.id_columns(rows) else ""
            repeats.refuse_copies(count, n, f"another row{aside}")
    premises.append(checked("repeats", repeats.repeats_in_words(count, n, "another row")))
    seen, digests = overlap.seen_in_training(rows, model, training)
    if isinstance(training, MemorySample):
        words = repeats.repeats_in_words(int(seen.sum()), n, "a training row's features")
        premises.append(checked("overlap", words))
    if independent or not (count or seen.any()):
        return Audit(tuple(premises), overrides, training_digests=digests)
    contents = repeats.contents(rows)
    originals = repeats.first_of_each(contents, rows.keys) & ~seen
    return Audit(
        tuple(premises), overrides, None if originals.all() else originals, digests, contents
    )
