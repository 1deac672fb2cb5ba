"""Each job's settings, one module to a job. They load nothing heavy, so `check` can read them."""

import pkgutil
from functools import cache
from importlib import import_module

from rademacher._jobs.settings import Settings


@cache
def known_jobs() -> dict[str, type[Settings]]:
    """Return by name the settings of every job that a module of this package declares."""
    for found in pkgutil.iter_modules(__path__):
        import_module(f"{__name__}.{found.name}")
    return {kind.job: kind for kind in Settings.__subclasses__()}
