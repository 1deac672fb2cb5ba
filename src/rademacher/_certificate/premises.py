"""The premises that several jobs share, each worded once."""

from rademacher._certificate.record import Premise


def checked(statement: str) -> Premise:
    return Premise(statement, "checked")


def declared(statement: str, *, prominent: bool = False) -> Premise:
    return Premise(statement, "declared", prominent)


def independent_sample(*, grouped: bool) -> Premise:
    if grouped:
        return declared(
            "The groups are independent draws from one distribution. The claim is about the mean "
            "of a new group from it."
        )
    return declared(
        "The rows are independent draws from one distribution, and new examples come from it too."
    )


def bounded_values(low: float, high: float) -> tuple[Premise, Premise]:
    return (
        checked(f"Every value given is a finite number from {low:g} to {high:g}."),
        declared(f"No value outside {low:g} to {high:g} can ever occur."),
    )


SETTINGS_FIXED = declared(
    "The method, delta, the seed and the number of rows were fixed before seeing any bound."
)
