"""Elementwise ops whose oracle is NumPy, with broadcasting, bias, fill and range."""

from collections.abc import Callable

import numpy as np

from ...comparison import Arrays, Call
from ...data import Array
from ...problem import Given, Maker, Problem
from ...registry import case, fixed_case, hook_case


@case("Relu")
def relu(make: Maker) -> Problem:
    x = make.batch(1)
    return Problem({"features": x}, x.shape, lambda *i: np.maximum(x.at(*i), 0))


@case("ReluGrad")
def relu_gradient(make: Maker) -> Problem:
    x = make.batch(1001)
    return Problem({"gradients": x, "features": x}, x.shape, lambda *i: np.maximum(x.at(*i), 0))


@case("Cast", dtypes=("int8",))
def cast(make: Maker) -> Problem:
    x = make.batch(77)
    return Problem({"x": x, "DstT": "float16"}, x.shape, x.at, dtype="float16")


@case("AddV2", "outer")
def outer_sum(make: Maker) -> Problem:
    width = make.pick(32769, 257)
    x, y = make.tensor(make.count(width), 1), make.tensor(1, width)
    return Problem({"x": x, "y": y}, (x.shape[0], width), lambda i, j: x.at(i, 0) + y.at(0, j))


@case("Mul", "rows")
def scaled_rows(make: Maker) -> Problem:
    x = make.batch(16, 9, 32)
    y = make.tensor(x.shape[0], 1, 1, 1)
    return Problem({"x": x, "y": y}, x.shape, lambda *i: x.at(*i) * y.at(i[0], 0, 0, 0))


@case("AddN")
def add_several(make: Maker) -> Problem:
    x = make.batch(1001)
    return Problem({"inputs": [x, x, x]}, x.shape, lambda *i: 3 * x.at(*i))


@case("Select", "rows", dtypes=("bool",))
def select_rows(make: Maker) -> Problem:
    x = make.batch(1001)
    arguments = {"condition": make.tensor(x.shape[0], dtype="bool"), "x": x, "y": make.batch(1001)}
    chosen, y = arguments["condition"], arguments["y"]
    return Problem(arguments, x.shape, lambda i, j: np.where(chosen.at(i), x.at(i, j), y.at(i, j)))


@case("BiasAdd")
def bias(make: Maker) -> Problem:
    x, b = make.batch(10, 50), make.tensor(50)
    return Problem({"value": x, "bias": b}, x.shape, lambda *i: x.at(*i) + b.at(i[-1]))


@case("Fill")
def fill(make: Maker) -> Problem:
    shape, value = (make.count(1001), 1001), make.seed + 3.0
    arguments = {"dims": list(shape), "value": Given(np.array(value), make.dtype)}
    return Problem(arguments, shape, lambda i, _: np.full(i.shape, value))


def _unary(op: str, oracle: Callable[[Array], Array], *, dtype: str, argument: str = "x") -> None:
    @case(op, "map", dtypes=(dtype,))
    def build(make: Maker) -> Problem:
        x = make.batch(1001)
        inexact = dtype == "float16"
        return Problem({argument: x}, x.shape, lambda *i: oracle(x.at(*i)), inexact=inexact)


# On stock TensorFlow these are generated kernels with no 64-bit fallback.
_unary("Neg", np.negative, dtype="int8")
_unary("Invert", lambda x: -1 - x, dtype="int8")
_unary("LogicalNot", lambda x: 1 - x, dtype="bool")
_unary("Square", np.square, dtype="float16")
_unary("Sign", np.sign, dtype="float16")
_unary("Exp", np.exp, dtype="float16")
_unary("Sigmoid", lambda x: 1 / (1 + np.exp(-x)), dtype="float16")
_unary("Elu", lambda x: np.where(x < 0, np.expm1(x), x), dtype="float16", argument="features")
_unary("Softplus", lambda x: np.logaddexp(0, x), dtype="float16", argument="features")
_unary("Softsign", lambda x: x / (1 + np.abs(x)), dtype="float16", argument="features")
_unary("OnesLike", np.ones_like, dtype="bool")


def _outer(
    op: str, oracle: Callable[[Array, Array], Array], *, dtype: str, result: str | None = None
) -> None:
    @case(op, "outer", dtypes=(dtype,))
    def build(make: Maker) -> Problem:
        width = make.pick(32769, 257)
        unsigned = dtype == "uint8"
        x = make.tensor(make.count(width), 1, unsigned=unsigned)
        y = make.tensor(1, width, unsigned=unsigned)
        return Problem(
            {"x": x, "y": y},
            (x.shape[0], width),
            lambda i, j: oracle(x.at(i, 0), y.at(0, j)).astype(np.float64),
            dtype=result,
        )


# A large output from small inputs, which no generated kernel looks for.
_outer("Sub", np.subtract, dtype="float16")
_outer("SquaredDifference", lambda x, y: np.square(x - y), dtype="float16")
_outer("Maximum", np.maximum, dtype="uint8")
_outer("Minimum", np.minimum, dtype="uint8")
_outer("BitwiseAnd", lambda x, y: x.astype(int) & y.astype(int), dtype="int8")
_outer("BitwiseOr", lambda x, y: x.astype(int) | y.astype(int), dtype="int8")
_outer("BitwiseXor", lambda x, y: x.astype(int) ^ y.astype(int), dtype="int8")
_outer("LogicalAnd", np.logical_and, dtype="bool")
_outer("LogicalOr", np.logical_or, dtype="bool")
_outer("Equal", np.equal, dtype="int8", result="bool")
_outer("NotEqual", np.not_equal, dtype="int8", result="bool")
_outer("Less", np.less, dtype="int8", result="bool")
_outer("LessEqual", np.less_equal, dtype="int8", result="bool")
_outer("Greater", np.greater, dtype="int8", result="bool")
_outer("GreaterEqual", np.greater_equal, dtype="int8", result="bool")


@case("FloorMod", "scalar")
def remainder(make: Maker) -> Problem:
    x = make.batch(1001)
    return Problem({"x": x, **make.scalars(y=3)}, x.shape, lambda *i: x.at(*i) % 3)


@case("SelectV2", "outer", dtypes=("bool",))
def select_outer(make: Maker) -> Problem:
    width = make.pick(32769, 257)
    chosen, x, y = make.tensor(make.count(width), 1), make.tensor(1, width), make.tensor(1, width)
    return Problem(
        {"condition": chosen, "t": x, "e": y},
        (chosen.shape[0], width),
        lambda i, j: np.where(chosen.at(i, 0), x.at(0, j), y.at(0, j)),
    )


@case("Select", "scalar", dtypes=("bool",))
def select_whole(make: Maker) -> Problem:
    x = make.batch(1001)
    return Problem({"condition": Given(np.array(True), "bool"), "x": x, "y": x}, x.shape, x.at)


@case("ClipByValue", "scalars", dtypes=("int8",))
def clip(make: Maker) -> Problem:
    x = make.batch(1001)
    arguments = {"t": x, **make.scalars(clip_value_min=-3, clip_value_max=5)}
    return Problem(arguments, x.shape, lambda *i: np.clip(x.at(*i), -3, 5))


@case("PopulationCount", "map", dtypes=("int8",))
def population_count(make: Maker) -> Problem:
    x = make.batch(1001)
    bits = np.array([byte.bit_count() for byte in range(256)])
    return Problem({"x": x}, x.shape, lambda *i: bits[x.at(*i).astype(int)], dtype="uint8")


@case("BiasAdd", "NCHW")
def bias_planes(make: Maker) -> Problem:
    x, b = make.batch(50, 3, 7), make.tensor(50)
    arguments = {"value": x, "bias": b, "data_format": "NCHW"}
    return Problem(arguments, x.shape, lambda *i: x.at(*i) + b.at(i[1]))


@case("Bucketize", "map", dtypes=("float32",))
def bucketize(make: Maker) -> Problem:
    # 0 is in the first bucket, which leaves room on the host for the result.
    x, edges = make.batch(1001, striped=True), [0.5, 2.0, 4.5, 7.0]
    arguments = {"input": x, "boundaries": edges}
    return Problem(
        arguments,
        x.shape,
        lambda *i: np.digitize(x.at(*i), edges),
        dtype="int32",
        mostly_zero=True,
        under_xla={"copies": 1},
    )


@case("Range", "long", dtypes=("float32",))
def long_range(make: Maker) -> Problem:
    # Even at 2^32, float32 holds a multiple of 1024 exactly.
    length = 1024 * make.count(1024)
    arguments = make.scalars(start=0, limit=-length, delta=-1)
    return Problem(arguments, (length,), lambda i: -i.astype(np.float32))


@hook_case("BiasAddV1")
def bias_of_first_version(make: Maker) -> Problem:
    x, b = make.batch(50), make.tensor(50)
    return Problem({"value": x, "bias": b}, x.shape, lambda i, j: x.at(i, j) + b.at(j))


@fixed_case("Relu", "nan", dtype="float16")
@fixed_case("Elu", "nan", dtype="float16")
def activation_of_nan(draw: Arrays) -> Call:
    x = draw.normal(1001, deviation=4)
    x[[3, 1000]] = np.nan
    return Call({"features": x}, tolerance=2e-3)


@fixed_case("Relu", "integers", dtype="int64")
def relu_of_integers(draw: Arrays) -> Call:
    return Call({"features": draw.normal(301, deviation=4)})


@fixed_case("Relu", "quantized", dtype="qint8")
def relu_of_quantized(draw: Arrays) -> Call:
    x = draw.integers(1000, low=-12, high=12, dtype="int8")
    return Call(
        {"features": Given(x, draw.dtype)},
        expected=[np.maximum(x, 0)],
        summary=lambda y: y.view("int8"),
    )


@fixed_case("Cast", "to-float32", dtype="float16", target="float32")
@fixed_case("Cast", "to-float16", dtype="float32", target="float16")
@fixed_case("Cast", "to-float16", dtype="bool", target="float16")
def cast_to(draw: Arrays, target: str) -> Call:
    x = np.maximum(draw.normal(1001, deviation=4, dtype="float32"), 0)
    return Call({"x": x.astype(draw.dtype), "DstT": target})


@fixed_case("FloorMod", "either-sign", dtype="int64")
@fixed_case("FloorMod", "either-sign")
@fixed_case("TruncateDiv", "either-sign")
def division_of_either_sign(draw: Arrays) -> Call:
    return Call({"x": draw.normal(101, 1, deviation=4), "y": np.array([[-4, 2, 8]], draw.dtype)})


@fixed_case("FloorMod", "not-finite")
def remainder_of_infinity(draw: Arrays) -> Call:
    x = np.array([[np.inf], [-np.inf], [np.nan], [5]], draw.dtype)
    return Call({"x": x, "y": np.array([[3, np.inf, np.nan]], draw.dtype)})


@fixed_case("Rint", "ties", dtype="float16")
def ties_to_even(draw: Arrays) -> Call:
    x = np.arange(-100, 101, dtype=draw.dtype) / 4
    return Call({"x": x}, expected=[np.rint(x)])


@fixed_case("AddV2", "generated-kernel", dtype="int8")
def generated_kernel(draw: Arrays) -> Call:
    """The patches leave this type its generated kernel, behind a check of the size."""
    return Call({"x": draw.normal(30, 1, deviation=4), "y": draw.normal(1, 11, deviation=4)})


@fixed_case("ClipByValue", "scalar-minimum", low=(), high=(301,))
@fixed_case("ClipByValue", "scalar-maximum", low=(301,), high=())
def clip_by_one_scalar(draw: Arrays, low: tuple[int, ...], high: tuple[int, ...]) -> Call:
    bounds = {
        "clip_value_min": np.full(low, -1, draw.dtype),
        "clip_value_max": np.full(high, 2, draw.dtype),
    }
    return Call({"t": draw.normal(301, deviation=4), **bounds})


@fixed_case("BiasAdd", "NCHW-rank-2", shape=(50, 7))
@fixed_case("BiasAdd", "NCHW-rank-6", shape=(2, 7, 2, 3, 2, 3))
@fixed_case("BiasAdd", "NCHW-no-sample", shape=(0, 7, 3))
def bias_of_rank(draw: Arrays, shape: tuple[int, ...]) -> Call:
    return Call({"value": draw.normal(*shape), "bias": draw.normal(7), "data_format": "NCHW"})


@fixed_case("CheckNumerics", "finite")
@fixed_case("CheckNumericsV2", "finite")
def finite_numbers(draw: Arrays) -> Call:
    return Call({"tensor": draw.normal(301), "message": ""})


@fixed_case("PopulationCount", "either-sign", dtype="int64")
def bits_of_wide_integers(draw: Arrays) -> Call:
    return Call({"x": draw.normal(301, deviation=4)})


@fixed_case("Bucketize", "fractions")
def buckets_of_fractions(draw: Arrays) -> Call:
    return Call({"input": draw.normal(301, deviation=4), "boundaries": [-3.0, 0.0, 0.5, 6.0]})


@fixed_case("Range", "past-32-bits", dtype="int64")
def range_of_wide_integers(_: Arrays) -> Call:
    return Call({"start": np.int64(2**40), "limit": np.int64(2**40 + 900), "delta": np.int64(3)})
