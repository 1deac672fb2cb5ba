"""Numbers and names as a reader sees them."""

from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal

from rademacher._certificate.record import Direction


def plain(text: object) -> str:
    """Spell out characters that could move a cursor or reorder a line."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))


def bound_text(bound: float, direction: Direction, places: int = 4) -> str:
    """Round a bound toward the weaker claim."""
    rounding = ROUND_CEILING if direction == "at most" else ROUND_FLOOR
    return f"{Decimal(repr(float(bound))).quantize(Decimal(10) ** -places, rounding):f}"


def confidence_text(delta: float) -> str:
    """Return ``1 - delta`` as a percentage, never rounded up."""
    percent = (100 - 100 * Decimal(repr(delta))).quantize(Decimal("1e-10"), ROUND_FLOOR)
    return f"{min(percent, Decimal('99.9999999999')).normalize():f}%"
