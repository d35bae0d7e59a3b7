"""Rows and scans, beyond what the patches' cases cover."""

from functools import partial
from typing import Any

import numpy as np

from .. import on_cpu
from ..data import PERIOD, Array, Pattern
from ..problem import Given, Maker, Problem, hook_case

_FRACTIONS: dict[str, Any] = {"unsigned": True, "scale": 1 / 8}
_NEAR_ONE: dict[str, Any] = {"scale": 1 / 128, "offset": 1}


def _by_row(
    op: str,
    sample: tuple[int, ...],
    inputs: dict[str, dict[str, Any]],
    others: dict[str, Any],
    make: Maker,
) -> Problem:
    """An op that treats each sample by itself, so the CPU can run it on just the checked ones."""
    patterns = {name: make.batch(*sample, striped=True, **how) for name, how in inputs.items()}
    output = int(op.endswith("WithLogits"))

    def oracle(n: Array, *within: Array) -> Array:
        rows, where = np.unique(n, return_inverse=True)
        index = np.ix_(rows, *map(np.arange, sample))
        given: dict[str, Any] = {name: x.at(*index) for name, x in patterns.items()}
        results = on_cpu.evaluate(op, make.dtype, output=output, **given, **others)
        return np.asarray(results[where, *within])

    shape = next(iter(patterns.values())).shape
    return Problem(patterns | others, shape, oracle, inexact=True, output=output)


_RANGE = {"min": -4.0, "max": 5.0}
# Each spans an odd length, so that no whole number lies halfway between two of the 256 levels.
_RANGES = {"min": [-4.0, -3.0, -2.0, -1.0], "max": [5.0, 4.0, 3.0, 2.0]}
_GIVEN = {"input_min": -4.0, "input_max": 5.0}
_ONE: dict[str, Any] = {"inputs": {}}
_TWO = {"gradients": {}, **_ONE}
_BY_ROW: list[tuple[str, str, tuple[int, ...], dict[str, Any], dict[str, Any]]] = [
    ("Softmax", "float16", (9,), {"logits": {}}, {}),
    ("SoftmaxCrossEntropyWithLogits", "float16", (16,), {"features": {}, "labels": _FRACTIONS}, {}),
    ("Cumsum", "float16", (1024,), {"x": {}}, {"axis": 1}),
    ("Cumprod", "float32", (1024,), {"x": _NEAR_ONE}, {"axis": 1}),
    ("CumulativeLogsumexp", "float16", (1024,), {"x": {}}, {"axis": 1}),
    ("Cross", "float16", (3,), {"a": {}, "b": {}}, {}),
    ("LRN", "float32", (4, 4, 8), {"input": {}}, {"depth_radius": 1}),
    ("RGBToHSV", "float32", (3,), {"images": _FRACTIONS}, {}),
    ("HSVToRGB", "float32", (3,), {"images": _FRACTIONS}, {}),
    ("AdjustContrastv2", "float16", (4, 4, 8), {"images": {}}, {"contrast_factor": 0.5}),
    ("FakeQuantWithMinMaxVars", "float32", (1001,), _ONE, _RANGE),
    ("FakeQuantWithMinMaxVarsGradient", "float32", (1001,), _TWO, _RANGE),
    ("FakeQuantWithMinMaxVarsPerChannel", "float32", (4,), _ONE, _RANGES),
    ("FakeQuantWithMinMaxVarsPerChannelGradient", "float32", (4,), _TWO, _RANGES),
    ("QuantizeAndDequantizeV2", "float32", (1001,), {"input": {}}, _GIVEN | {"range_given": True}),
    ("QuantizeAndDequantizeV3", "float32", (1001,), {"input": {}}, _GIVEN | {"num_bits": 4}),
    ("QuantizeAndDequantizeV4", "float32", (1001,), {"input": {}}, _GIVEN | {"range_given": True}),
    ("QuantizeAndDequantizeV4Grad", "float32", (1001,), {"gradients": {}, "input": {}}, _GIVEN),
]
for _op, _dtype, _sample, _inputs, _others in _BY_ROW:
    hook_case(_op, "by-row", (_dtype,))(partial(_by_row, _op, _sample, _inputs, _others))


@hook_case("LRNGrad", dtypes=("float32",))
def response_gradient(make: Maker) -> Problem:
    """One tensor serves as the images, their results and the gradient."""
    x = make.batch(4, 4, 8, striped=True)

    def oracle(*index: Array) -> Array:
        def at(shift: int) -> Array:
            return x.at(*index[:3], index[3] + shift)

        def base(shift: int) -> Array:
            return np.asarray(1 + sum(at(shift + step) ** 2 for step in (-1, 0, 1)))

        around = sum(at(shift) ** 2 / base(shift) for shift in (-1, 0, 1))
        return np.asarray(at(0) * (base(0) ** -0.5 - around))

    arguments = {"input_grads": x, "input_image": x, "output_image": x, "depth_radius": 1}
    return Problem(arguments, x.shape, oracle, inexact=True)


@hook_case("BiasAddV1")
def bias(make: Maker) -> Problem:
    x, b = make.batch(50), make.tensor(50)
    return Problem({"value": x, "bias": b}, x.shape, lambda i, j: x.at(i, j) + b.at(j))


def _transformed(make: Maker, **arguments: Any) -> Problem:
    x = make.batch(16, 16, 8)
    shift = Given(np.array([[1, 0, 2, 0, 1, -1, 0, 0]]), "float32")
    arguments |= {"transforms": shift, "output_shape": [16, 16], "interpolation": "NEAREST"}
    return Problem({"images": x, **arguments}, x.shape, lambda n, h, w, c: x.at(n, h - 1, w + 2, c))


hook_case("ImageProjectiveTransformV2")(_transformed)
hook_case("ImageProjectiveTransformV3")(partial(_transformed, fill_value=0.0))


@hook_case("Cumsum", "long-axis")
def long_scan(make: Maker) -> Problem:
    """Each number is followed by its negative, so that float16 holds every running sum."""
    x = _Alternating((make.count(),), make.dtype, make.seed + 1)
    return Problem({"x": x, "axis": 0}, x.shape, lambda i: x.run_sums(0 * i, i + 1))


class _Alternating(Pattern):
    def period(self) -> Array:
        half = super().period()[: PERIOD // 2]
        return np.append(np.stack([half, -half], axis=1), 0)


class _Peak(Pattern):
    """Its one extreme value is its last but 3, in its last stripe."""

    def period(self) -> Array:
        numbers = super().period().copy()
        numbers[(self.size - 4) % PERIOD] = 99 * int(self.scale.real)
        return numbers

    def stripes(self) -> list[range]:
        return [range(max(self.size - PERIOD, 0), self.size)]


def _long_row(make: Maker, sign: int = 1) -> Pattern:
    return _Peak((make.count(1000) * 1000,), make.dtype, make.seed + 1, scale=sign, striped=True)


def _extreme(sign: int, make: Maker) -> Problem:
    x = _long_row(make, sign)
    return Problem({"input": x, "dimension": 0}, (), lambda: np.array([x.size - 4]), dtype="int64")


hook_case("ArgMax", "long-axis")(partial(_extreme, 1))
hook_case("ArgMin", "long-axis")(partial(_extreme, -1))
