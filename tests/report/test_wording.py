from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rademacher._report.wording import bound_text, confidence_text, listed, places_for, plain, short


@given(st.floats(-3, 3), st.integers(-190, 190))
def test_a_bound_is_rounded_toward_the_weaker_claim_by_little_at_any_scale(share, exponent):
    width = 10.0**exponent
    bound, places = share * width, places_for(width)
    upper, lower = (bound_text(bound, side, places) for side in ("at most", "at least"))
    assert float(lower) <= bound <= float(upper)
    assert float(upper) - float(lower) <= 1.01e-3 * width
    assert len(upper) < 25


@pytest.mark.parametrize(
    ("bound", "direction", "width", "slack", "text"),
    [
        (0.12341, "at most", 1, 0.05, "0.1235"),
        (0.88719, "at least", 1, 0.1, "0.8871"),
        (88.719, "at least", 100, 10, "88.71"),
        (2.9957e-6, "at most", 1, 2.9957e-6, "0.0000030"),
        (1 - 2.9957e-6, "at least", 1, 2.9957e-6, "0.9999970"),
        (123456.2, "at most", 1e6, 1e4, "123457"),
        (-0.00001, "at most", 1, 0.1, "0.0000"),
        (1.23456e-21, "at least", 1e-20, 1e-21, "1.234e-21"),
    ],
)
def test_a_bound_shows_the_digits_that_matter(bound, direction, width, slack, text):
    assert bound_text(bound, direction, places_for(width, slack)) == text


@given(st.floats(0, 1, exclude_min=True, exclude_max=True))
def test_confidence_is_never_rounded_up_nor_to_certainty(delta):
    percent = Decimal(confidence_text(delta).removesuffix("%"))
    assert 0 <= percent < 100
    assert 100 - percent >= 100 * Decimal(repr(delta))


def test_usual_confidences_are_written_in_the_usual_way():
    assert [confidence_text(delta) for delta in (0.1, 0.05, 0.001)] == ["90%", "95%", "99.9%"]


def test_control_characters_are_spelt_out_and_letters_are_kept():
    assert plain("模型\x1b[2J\r\u202eé") == r"模型\x1b[2J\r\u202eé"


def test_long_names_keep_both_ends_and_long_lists_are_counted():
    assert short("start" + "x" * 500 + "end", 13) == "start...xxend"
    assert [listed(names, 2) for names in ("a", "ab", "abcd")] == [
        "a",
        "a and b",
        "a, b and 2 more",
    ]
