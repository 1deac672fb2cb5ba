"""Each job's settings, one module to a job. They load nothing heavy, so `check` can read them."""

import pkgutil
from functools import cache
from importlib import import_module

from rademacher._jobs.settings import Settings


@cache
def known_jobs() -> dict[str, type[Settings]]:
    """Return by name the settings of every job that a module of this package declares."""
    names = (f"{__name__}.{found.name}" for found in pkgutil.iter_modules(__path__))
    values = [value for name in names for value in vars(import_module(name)).values()]
    kinds = [value for value in values if isinstance(value, type) and issubclass(value, Settings)]
    return {kind.job: kind for kind in kinds if hasattr(kind, "job")}
