"""Running sums and products."""

from functools import partial
from typing import Any

import numpy as np

from ...comparison import Arrays, Call
from ...data import PERIOD, Array, Pattern
from ...problem import Maker, Problem
from ...registry import case, fixed_case, hook_case
from ..shared.by_row import WHOLE_NUMBERS, by_row
from ..shared.periods import rows_of


@case("Cumsum", "rows")
def cumulative_sum(make: Maker) -> Problem:
    x = make.batch(2048)

    def oracle(i: Array, j: Array) -> Array:
        rows, where = np.unique(i, return_inverse=True)
        sums: Array = rows_of(x, rows).cumsum(1)[where, j]
        return sums

    return Problem(
        {"x": x, "axis": 1},
        x.shape,
        oracle,
    )


@case("Cumsum", "columns")
def cumulative_sum_of_columns(make: Maker) -> Problem:
    rows = np.arange(256)
    x = make.tensor(rows.size, make.count(rows.size))
    return Problem(
        {"x": x, "axis": 0, "reverse": True},
        x.shape,
        lambda i, j: (x.at(rows, j[:, None]) * (rows >= i[:, None])).sum(1),
    )


_NEAR_ONE: dict[str, Any] = {"scale": 1 / 128, "offset": 1}

by_row("Cumsum", row=(1024,), inputs={"x": WHOLE_NUMBERS}, others={"axis": 1})
by_row("Cumprod", row=(1024,), inputs={"x": _NEAR_ONE}, others={"axis": 1}, dtype="float32")
by_row("CumulativeLogsumexp", row=(1024,), inputs={"x": WHOLE_NUMBERS}, others={"axis": 1})


@hook_case("Cumsum", "long-axis")
def long_scan(make: Maker) -> Problem:
    """Each number is followed by its negative, so that float16 holds every running sum."""
    x = _Alternating((make.count(),), make.dtype, make.seed + 1)
    return Problem({"x": x, "axis": 0}, x.shape, lambda i: x.run_sums(0 * i, i + 1))


class _Alternating(Pattern):
    def period(self) -> Array:
        half = super().period()[: PERIOD // 2]
        return np.append(np.stack([half, -half], axis=1), 0)


def _middle_axis(draw: Arrays, shape: tuple[int, ...], **order: bool) -> Call:
    return Call({"x": draw.integers(*shape, low=-4, high=4), "axis": 1, **order})


for _name, _shape in {"outer": (23, 5, 3), "inner": (2, 3, 131), "middle": (2, 2100, 2)}.items():
    _case = partial(fixed_case, "Cumsum", dtype="float16", shape=_shape)
    _case(f"long-{_name}")(_middle_axis)
    _case(f"long-{_name}-backwards", exclusive=True, reverse=True)(_middle_axis)
