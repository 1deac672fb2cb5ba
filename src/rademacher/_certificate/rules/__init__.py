"""Every rule that a certificate may name: each `Rule` defined in a module of this package."""

import pkgutil
from functools import cache
from importlib import import_module

from rademacher._certificate.rule import Rule


@cache
def known_rules() -> dict[str, Rule]:
    """Return the rules by name."""
    modules = [
        import_module(f"{__name__}.{found.name}") for found in pkgutil.iter_modules(__path__)
    ]
    values = [value for module in modules for value in vars(module).values()]
    return {rule.name: rule for rule in values if isinstance(rule, Rule)}
