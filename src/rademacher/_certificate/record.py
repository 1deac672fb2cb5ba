"""What a certificate holds. These structures are also the schema of its JSON file."""

import os
from typing import Any, ClassVar, Literal, TypeAlias

from msgspec import Struct

from rademacher._certificate.display import Displayable

FORMAT_VERSION = 1

Direction: TypeAlias = Literal["at most", "at least"]
Value: TypeAlias = bool | int | float | str | tuple[int | float, ...]

# The fingerprint of a file's rows before they were respelt for a model, where it differs.
AS_GIVEN = "data as given"


class Premise(Struct, frozen=True, forbid_unknown_fields=True):
    """Something that must be true for the claim to hold."""

    statement: str
    status: Literal["checked", "declared"]
    # Whether it is broken often enough to be printed right under the claim.
    prominent: bool = False


class Choice(Struct, frozen=True, forbid_unknown_fields=True):
    """One option among many that was picked by looking at the data, and what that costs.

    The rule named by `scheme` gives each option a weight, with the weights summing to at most 1.
    `nats` is minus the log of this option's weight.
    """

    what: str
    scheme: str
    inputs: dict[str, Value]
    nats: float


class Step(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """One rule, applied. Its function, given these inputs again, returns `result`."""

    rule: str
    label: str
    inputs: dict[str, Value]
    # Further inputs, each the result of the earlier step at this position.
    links: dict[str, int] = {}
    seed: int | None = None
    # The share of the certificate's delta that this step spends.
    delta: float = 0.0
    # The rule runs at `delta` times the weights of these.
    choices: tuple[Choice, ...] = ()
    result: float | tuple[float, ...]


class Part(Struct, frozen=True, forbid_unknown_fields=True):
    """A term of the bound, in the user's units. The parts add up to the bound."""

    label: str
    amount: float


class Claim(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A further bound, such as one class's recall, that holds together with the headline."""

    subject: str
    quantity: str
    direction: Direction
    bound: float
    observed: float
    n: int
    # The position of the step whose result is `bound`.
    step: int


class Leaderboard(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Every candidate in column order, with bounds that hold together with the headline."""

    names: tuple[str | int, ...]
    observed: tuple[float, ...]
    bounds: tuple[float, ...]
    # The position of the step whose result is `bounds`.
    step: int


class Certificate(
    Struct,
    Displayable,
    frozen=True,
    kw_only=True,
    omit_defaults=True,
    forbid_unknown_fields=True,
    tag_field="format",
    tag="rademacher-certificate",
):
    """A bound that holds with probability at least ``1 - delta``, with its premises and derivation.

    The true `quantity` of `subject` is `direction` `bound`. The last step's result is `bound`.
    """

    presenter: ClassVar[str] = "certificate"

    format_version: int
    library_version: str
    # The call that made it: "select", "certify", "fit" or "class".
    job: str
    subject: str
    quantity: str
    direction: Direction
    bound: float
    observed: float
    delta: float
    n: int
    unit: Literal["rows", "groups"]
    value_range: tuple[float, float]
    premises: tuple[Premise, ...]
    parts: tuple[Part, ...]
    steps: tuple[Step, ...]
    best: str | int | None = None
    # Not ruled out as best. This is a statement of its own, at its own delta of the same size.
    contenders: tuple[str | int, ...] | None = None
    leaderboard: Leaderboard | None = None
    # The table's measured Rademacher complexity, in the user's units. It is an estimate.
    complexity: float | None = None
    claims: tuple[Claim, ...] = ()
    # What was read and measured, and what the reader should beware of.
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    # Digests of the inputs, by role ("data", "model").
    fingerprints: dict[str, str] = {}
    # The arguments with which `job` gives this certificate again from the same inputs.
    settings: dict[str, Any] = {}
    # The options with which the data were read from files.
    reading: dict[str, Any] = {}
    # Of all the other fields. It shows an edit, but is no signature: anyone can compute it.
    digest: str = ""

    @property
    def is_vacuous(self) -> bool:
        """Whether the bound says no more than the declared range does."""
        low, high = self.value_range
        return self.bound >= high if self.direction == "at most" else self.bound <= low

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the certificate as JSON, atomically."""
        from rademacher._certificate.storage import save

        save(self, path)

    @staticmethod
    def load(path: str | os.PathLike[str]) -> "Certificate":
        """Read a saved certificate. This does not verify it: `rademacher.check` does."""
        from rademacher._certificate.storage import load

        return load(path)

    def __repr__(self) -> str:
        return (
            f"<Certificate: {self.quantity} of {self.subject!r} is {self.direction} "
            f"{self.bound!r}, delta={self.delta!r}, n={self.n}>"
        )
