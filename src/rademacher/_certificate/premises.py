"""The premises that several jobs share, each worded once."""

from rademacher._certificate.record import Premise


def checked(topic: str, statement: str) -> Premise:
    return Premise(statement, "checked", topic=topic)


def declared(topic: str, statement: str, *, prominent: bool = False) -> Premise:
    return Premise(statement, "declared", prominent, topic)


def independent_sample(*, grouped: bool) -> Premise:
    if grouped:
        return declared(
            "independence",
            "The groups are independent draws from one distribution. The claim is about the mean "
            "of a new group from it.",
        )
    return declared(
        "independence",
        "The rows are independent draws from one distribution, and new examples come from it too.",
    )


def bounded_values(low: float, high: float) -> tuple[Premise, Premise]:
    return (
        checked("values", f"Every value given is a finite number from {low:g} to {high:g}."),
        declared("range", f"No value outside {low:g} to {high:g} can ever occur."),
    )


SETTINGS_FIXED = declared(
    "settings",
    "The method, delta, the seed and the number of rows were fixed before seeing any bound.",
)
