"""Fitting on one thread, so that the number of cores cannot change a result."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController


@contextmanager
def on_one_thread() -> Iterator[None]:
    """Also silence warnings: they would be about our own models, and nobody could act on them."""
    with _thread_pools().limit(limits=1), warnings.catch_warnings(action="ignore"):
        yield


@cache
def _thread_pools() -> Any:
    # Finding the libraries takes milliseconds. Importing scikit-learn has loaded them all.
    return ThreadpoolController()
