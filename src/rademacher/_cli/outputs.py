"""The options that every job takes, and how a job's result leaves the command."""

import shutil
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from rademacher._arguments import check_count, check_delta, is_number
from rademacher._atomic import check_writable, write_atomically
from rademacher._errors import InputError

if TYPE_CHECKING:
    from rademacher._certificate.display import Displayable
    from rademacher._certificate.record import Certificate


@Parameter(name="*", group="Confidence and output")
@dataclass(frozen=True, kw_only=True)
class Common:
    delta: float = 0.05
    """The probability that the result is allowed to be wrong."""
    seed: int = 0
    """Fix it beforehand: trying several and keeping the best voids the guarantee."""
    json: bool = False
    """Print one JSON object and nothing else."""
    report: Path | None = None
    """Also write a self-contained HTML page here."""
    export: Path | None = None
    """Also write the result's table here, as CSV."""

    def check(self, inputs: Iterable[Path], *more_outputs: Path | None) -> None:
        """Refuse bad options before any work, and any output that would overwrite another file."""
        check_delta(self.delta)
        check_count("--seed", self.seed, minimum=0)
        taken = {path.resolve() for path in inputs}
        for path in filter(None, (self.report, self.export, *more_outputs)):
            check_writable(path)
            if path.resolve() in taken:
                raise InputError(f"{path} is already an input or an output. Choose another name.")
            taken.add(path.resolve())


DEFAULTS = Common()


def _check_requirement(_: object, value: float | None) -> None:
    if value is not None and not is_number(value):
        raise ValueError("Pass a finite number.")


Out = Annotated[
    Path | None, Parameter(group="Confidence and output", help="Save the certificate here.")
]
Require = Annotated[
    float | None,
    Parameter(
        group="Confidence and output",
        help="Exit with status 1 unless the bound is at least this good.",
        validator=_check_requirement,
    ),
]


def show(result: "Displayable", options: Common) -> None:
    """Write the files that were asked for, then print the result."""
    import msgspec

    from rademacher._report.text import as_text
    from rademacher._report.view import presenter_of

    if options.report:
        result.report(options.report)
    if options.export:
        from rademacher._report.frames import as_csv

        write_atomically(options.export, as_csv(result))
    if options.json:
        encoded = msgspec.json.encode(presenter_of(result).record(result))
        sys.stdout.buffer.write(encoded + b"\n")
    else:
        text = as_text(result, shutil.get_terminal_size().columns if sys.stdout.isatty() else None)
        encoding = sys.stdout.encoding or "utf-8"
        print(text.encode(encoding, "backslashreplace").decode(encoding))


def gate(bound: float, direction: str, require: float | None) -> int:
    """Return the exit status for ``--require``."""
    if require is None or (bound <= require if direction == "at most" else bound >= require):
        return 0
    print(
        f"Requirement not met: the bound is {direction} {bound:.6g}, and {direction} {require:g} "
        "was required.",
        file=sys.stderr,
    )
    return 1


def refuse_idle_gate(
    require: float | None, direction: str, value_range: tuple[float, float]
) -> None:
    """Refuse a requirement that even a vacuous bound would meet, such as 10 meant as 10%."""
    low, high = value_range
    if require is not None and (require > high if direction == "at most" else require < low):
        raise InputError(
            f"--require {require:g} could never fail, since every bound lies from {low:g} to "
            f"{high:g}. Give it in those units."
        )


def deliver(
    certificate: "Certificate",
    options: Common,
    out: Path | None,
    require: float | None,
    shown: "Displayable | None" = None,
) -> int:
    """Save a certificate, show it or the result that holds it, and return the exit status."""
    if out:
        certificate.save(out)
    refuse_idle_gate(require, certificate.direction, certificate.value_range)
    show(certificate if shown is None else shown, options)
    return gate(certificate.bound, certificate.direction, require)
