"""The certificate of a search again, from its model. The search is not repeated."""

from functools import partial
from typing import Any

import msgspec

from rademacher._certificate.record import Certificate
from rademacher._check.given import Given, Rerun
from rademacher._check.reruns.certify import fingerprint_alone as fingerprint_alone
from rademacher._check.reruns.certify import model_and_rows
from rademacher._models.search_certificate import recompute_fit


def prepare(certificate: Certificate, given: Given, keywords: dict[str, Any]) -> Rerun:
    model, rows = model_and_rows(certificate, given)
    return partial(
        recompute_fit, msgspec.structs.replace(certificate, settings=keywords), model, rows
    )
