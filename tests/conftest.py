from dataclasses import dataclass

import pytest
from hypothesis import settings

from rademacher._cli.app import main

# The same examples on every run, and no clock: a first call may compile a kernel.
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@dataclass
class Outcome:
    status: int
    out: str
    err: str


@pytest.fixture
def command(capsys):
    """Run `rademacher` in this process."""

    def run(*arguments):
        status = main([str(argument) for argument in arguments])
        return Outcome(status, *capsys.readouterr())

    return run
