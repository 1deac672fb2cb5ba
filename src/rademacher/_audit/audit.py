"""The one audit that every job runs on its sample, from Python and from the command."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rademacher._certificate.premises import checked, independent_sample
from rademacher._certificate.record import Premise
from rademacher._errors import NotCertifiableError
from rademacher._sample.sample import MemorySample, Sample

_INDEPENDENT = (
    "The rows were declared independent, which overrides the guards on times and repeats."
)


@dataclass(frozen=True, slots=True, eq=False)
class Audit:
    premises: tuple[Premise, ...]
    # A sentence for each guard that the user overrode.
    overrides: tuple[str, ...]
    # The rows that cannot be copies, or None if that is all of them. No claim may be stronger than
    # these give alone.
    originals: NDArray[np.bool_] | None = None


def audit(
    sample: Sample, *, independent: bool, model: Any = None, training: MemorySample | None = None
) -> Audit:
    """Return the premises on the rows, or refuse rows that are plainly not independent draws.

    `model` is one that is said never to have seen the rows, and `training` is what it did see.
    """
    layout = sample.layout
    if layout.timed and not independent:
        raise NotCertifiableError(
            f"The rows of {layout.source} are indexed by time, and a guarantee needs independent "
            "rows. For a time series use the block bootstrap (compare --method bootstrap, or "
            'compare(method="bootstrap")), which is approximate. If the rows are independent '
            "draws, declare it with --independent, or independent=True."
        )
    premises, kept = [independent_sample(grouped=sample.grouped)], None
    if layout.features:
        from rademacher._audit import id_features, repeats

        rows = sample.load()
        count = repeats.repeated(rows)
        if not independent:
            id_features.refuse_telling_ids(rows)
            if not rows.grouped:
                aside = ", ids aside" if id_features.id_columns(rows) else ""
                repeats.refuse_copies(count, len(rows.y), f"another row{aside}")
            kept = repeats.originals(rows) if count else None
        premises.append(
            checked("repeats", repeats.repeats_in_words(count, len(rows.y), "another row"))
        )
    overrides = (*layout.overrides, _INDEPENDENT) if independent else layout.overrides
    return Audit(tuple(premises), overrides, kept)
