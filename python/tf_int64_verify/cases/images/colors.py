"""Color spaces and adjustments."""

from typing import Any

import numpy as np

from ...comparison import Arrays, Call
from ...data import Array, Pattern
from ...problem import Maker, Problem
from ...registry import case, fixed_case
from ..shared.by_row import WHOLE_NUMBERS, by_row

_FRACTIONS: dict[str, Any] = {"unsigned": True, "scale": 1 / 8}

by_row("RGBToHSV", row=(3,), inputs={"images": _FRACTIONS}, dtype="float32")
by_row("HSVToRGB", row=(3,), inputs={"images": _FRACTIONS}, dtype="float32")
by_row(
    "AdjustContrastv2",
    row=(4, 4, 8),
    inputs={"images": WHOLE_NUMBERS},
    others={"contrast_factor": 0.5},
)


def _colors(x: Pattern, n: Array, w: Array) -> Array:
    return np.stack([x.at(n, w, c) for c in range(3)])


@case("AdjustHue")
def opposite_hue(make: Maker) -> Problem:
    x = make.batch(100, 3, unsigned=True)
    return Problem(
        {"images": x, "delta": 0.5},
        x.shape,
        lambda n, w, c: _colors(x, n, w).max(0) + _colors(x, n, w).min(0) - x.at(n, w, c),
        inexact=True,
    )


@case("AdjustSaturation")
def half_saturation(make: Maker) -> Problem:
    x = make.batch(100, 3, unsigned=True)
    return Problem(
        {"images": x, "scale": 0.5},
        x.shape,
        lambda n, w, c: (_colors(x, n, w).max(0) + x.at(n, w, c)) / 2,
        inexact=True,
    )


@fixed_case("AdjustHue", "fractions", delta=0.3)
@fixed_case("AdjustSaturation", "fractions", scale=0.3)
@fixed_case("AdjustContrastv2", "fractions", contrast_factor=0.3)
def adjusted(draw: Arrays, **amount: float) -> Call:
    return Call({"images": draw.uniform(2, 20, 21, 3), **amount}, tolerance=1e-4)
