"""The same rows give the same certificate in any order and format, from both interfaces."""

import numpy as np
import pytest
from every_job import JOBS, table

import rademacher as rd

# A few rows are duplicates, which are the hardest to treat alike in every order.
ROWS = table().iloc[np.arange(250) % 240].reset_index(drop=True)
SORTED = ROWS.sort_values(["label", "new", "a"], ascending=False, ignore_index=True)


def substance(certificate):
    """Return all but the names of files, and the notes on how they were read."""
    return certificate.steps, certificate.claims, certificate.fingerprints["data"]


@pytest.mark.parametrize("name", JOBS)
def test_no_order_ids_or_format_changes_a_certificate(name, command, tmp_path):
    job = JOBS[name]
    first = job.from_python(ROWS)
    assert job.from_python(SORTED) == first
    named = SORTED.set_axis([f"row {9 * row}" for row in SORTED.index]).rename_axis("id")
    assert substance(job.from_python(named)) == substance(first)
    # The command's `fit` searches its own models, and the unlabeled rows' reference is slow to fit.
    formats = {"fit": [], "certify_class": [], "unlabeled": ["csv"]}
    for suffix in formats.get(name, ["csv", "parquet", "jsonl"]):
        rows = named if suffix == "csv" else ROWS.sample(frac=1, random_state=len(suffix))
        saved = tmp_path / f"{suffix}.json"
        assert command(*job.arguments(rows, tmp_path, suffix), "--out", saved).status == 0
        assert substance(rd.Certificate.load(saved)) == substance(first)
