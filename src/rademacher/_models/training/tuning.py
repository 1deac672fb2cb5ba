"""The constants that shape the prior and the grids. Any values fixed beforehand are valid."""

from typing import Annotated

from msgspec import Meta, Struct

# A certificate records these and can come from anyone, so each is held to the proof's range.
Positive = Annotated[float, Meta(ge=1e-3, le=1e3)]
Share = Annotated[float, Meta(ge=0, le=1)]


class Tuning(Struct, frozen=True, forbid_unknown_fields=True):
    # The first part understates how near the boundary, and how spread out, other rows will be.
    softening: Positive = 0.7
    curvature_floor: Positive = 0.05
    ridge_factor: Positive = 2.0
    # The ridge on the intercept, on the scale of log odds. The prior model leaves it free.
    intercept_penalty: Positive = 0.1
    # The model may also differ from the prior's mean along directions that the first part leaves
    # free, so the prior widens a little there too, unless they are so many that this costs more.
    least_informed: Share = 0.3
    most_columns_per_row: Positive = 8.0
    # Multiplications that a covariance may always spend.
    free_work: Annotated[float, Meta(ge=0, le=1e11)] = 2e9
    # The rows that span the part of a kernel's space in which the noise is shaped.
    landmarks: Annotated[int, Meta(ge=1, le=4000)] = 400
    # The share of delta that bounds the prior model's error.
    prior_share: Annotated[float, Meta(ge=0.01, le=0.99)] = 0.5
    # Each form's weight on that error, and how far its second threshold lies above its first.
    forms: Annotated[tuple[tuple[Share, Share], ...], Meta(min_length=1, max_length=100)] = (
        (0.0, 0.0),
        (0.1, 1.0),
        (0.5, 1.0),
        (0.75, 1.0),
    )
    # The points of index 0 on the grids of the prior's scale and of the betting fraction's tilt,
    # and the octaves from each point to the next.
    scale: Positive = 4.0
    tilt: Positive = 1.75
    octaves: Share = 0.75
    # The guess at the scale's index: per doubling of the rows, less per split, less a constant.
    guess: tuple[Positive, Positive, Positive] = (0.6, 0.9, 2.65)
