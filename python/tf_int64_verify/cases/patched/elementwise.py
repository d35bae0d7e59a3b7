"""Elementwise ops, bias and the optimizers."""

from collections.abc import Callable

import numpy as np

from ...data import Array
from ...problem import Given, Maker, Problem, Variable, case


def _unary(op: str, dtype: str, oracle: Callable[[Array], Array], argument: str = "x") -> None:
    @case(op, "map", (dtype,))
    def build(make: Maker) -> Problem:
        x = make.batch(1001)
        inexact = dtype == "float16"
        return Problem({argument: x}, x.shape, lambda *i: oracle(x.at(*i)), inexact=inexact)


# On stock TensorFlow these are generated kernels with no 64-bit fallback.
_unary("Neg", "int8", np.negative)
_unary("Invert", "int8", lambda x: -1 - x)
_unary("LogicalNot", "bool", lambda x: 1 - x)
_unary("Square", "float16", np.square)
_unary("Sign", "float16", np.sign)
_unary("Exp", "float16", np.exp)
_unary("Sigmoid", "float16", lambda x: 1 / (1 + np.exp(-x)))
_unary("Elu", "float16", lambda x: np.where(x < 0, np.expm1(x), x), "features")
_unary("Softplus", "float16", lambda x: np.logaddexp(0, x), "features")
_unary("Softsign", "float16", lambda x: x / (1 + np.abs(x)), "features")
_unary("OnesLike", "bool", np.ones_like)


def _outer(op: str, dtype: str, oracle: Callable[[Array, Array], Array], result: str = "") -> None:
    @case(op, "outer", (dtype,))
    def build(make: Maker) -> Problem:
        width = make.pick(32769, 257)
        unsigned = dtype == "uint8"
        x = make.tensor(make.count(width), 1, unsigned=unsigned)
        y = make.tensor(1, width, unsigned=unsigned)
        return Problem(
            {"x": x, "y": y},
            (x.shape[0], width),
            lambda i, j: oracle(x.at(i, 0), y.at(0, j)).astype(np.float64),
            dtype=result or None,
        )


# A large output from small inputs, which no generated kernel looks for.
_outer("Sub", "float16", np.subtract)
_outer("SquaredDifference", "float16", lambda x, y: np.square(x - y))
_outer("Maximum", "uint8", np.maximum)
_outer("Minimum", "uint8", np.minimum)
_outer("BitwiseAnd", "int8", lambda x, y: x.astype(int) & y.astype(int))
_outer("BitwiseOr", "int8", lambda x, y: x.astype(int) | y.astype(int))
_outer("BitwiseXor", "int8", lambda x, y: x.astype(int) ^ y.astype(int))
_outer("LogicalAnd", "bool", np.logical_and)
_outer("LogicalOr", "bool", np.logical_or)
_outer("Equal", "int8", np.equal, "bool")
_outer("NotEqual", "int8", np.not_equal, "bool")
_outer("Less", "int8", np.less, "bool")
_outer("LessEqual", "int8", np.less_equal, "bool")
_outer("Greater", "int8", np.greater, "bool")
_outer("GreaterEqual", "int8", np.greater_equal, "bool")


@case("FloorMod", "scalar")
def remainder(make: Maker) -> Problem:
    x = make.batch(1001)
    return Problem({"x": x, **make.scalars(y=3)}, x.shape, lambda *i: x.at(*i) % 3)


@case("SelectV2", "outer", ("bool",))
def select_outer(make: Maker) -> Problem:
    width = make.pick(32769, 257)
    chosen, x, y = make.tensor(make.count(width), 1), make.tensor(1, width), make.tensor(1, width)
    return Problem(
        {"condition": chosen, "t": x, "e": y},
        (chosen.shape[0], width),
        lambda i, j: np.where(chosen.at(i, 0), x.at(0, j), y.at(0, j)),
    )


@case("Select", "scalar", ("bool",))
def select_whole(make: Maker) -> Problem:
    x = make.batch(1001)
    return Problem({"condition": Given(np.array(True), "bool"), "x": x, "y": x}, x.shape, x.at)


@case("ClipByValue", "scalars", ("int8",))
def clip(make: Maker) -> Problem:
    x = make.batch(1001)
    arguments = {"t": x, **make.scalars(clip_value_min=-3, clip_value_max=5)}
    return Problem(arguments, x.shape, lambda *i: np.clip(x.at(*i), -3, 5))


@case("PopulationCount", "map", ("int8",))
def population_count(make: Maker) -> Problem:
    x = make.batch(1001)
    bits = np.array([byte.bit_count() for byte in range(256)])
    return Problem({"x": x}, x.shape, lambda *i: bits[x.at(*i).astype(int)], dtype="uint8")


@case("BiasAdd", "NCHW")
def bias_planes(make: Maker) -> Problem:
    x, b = make.batch(50, 3, 7), make.tensor(50)
    arguments = {"value": x, "bias": b, "data_format": "NCHW"}
    return Problem(arguments, x.shape, lambda *i: x.at(*i) + b.at(i[1]))


@case("BiasAddGrad", "NCHW")
def bias_gradient_planes(make: Maker) -> Problem:
    # With planes that fell in step with the period, the sums would pass float16's range.
    channels, plane = 8, make.pick(77_251, 101)
    x = make.batch(channels, plane)

    def oracle(channel: Array) -> Array:
        planes = np.arange(x.shape[0])[:, None] * channels + channel
        sums: Array = x.run_sums(planes * plane, plane).sum(axis=0)
        return sums

    return Problem({"out_backprop": x, "data_format": "NCHW"}, (channels,), oracle, inexact=True)


@case("ResourceSparseApplyKerasMomentum", "int32-indices")
def sparse_momentum(make: Maker) -> Problem:
    width = 257
    table = make.batch(width)
    rows = make.rows(40, table.shape[0])
    gradient = make.tensor(len(rows), width)

    def oracle(row: Array, column: Array) -> Array:
        position = np.searchsorted(rows, row)
        step = table.at(row, column) - 2 * gradient.at(position, column)
        return table.at(row, column) + np.where(rows[position] == row, step, 0)

    arguments = {
        "var": Variable(table),
        "accum": Variable(table),
        "grad": gradient,
        "indices": Given(rows, "int32"),
        **make.scalars(lr=2, momentum=1),
    }
    probes = [int(row) * width for row in rows]
    return Problem(arguments, table.shape, oracle, probes=probes, copies=1)


@case("ResourceApplyAdam", "dense")
def adam(make: Maker) -> Problem:
    x, v = make.batch(1001), make.batch(1001, unsigned=True)
    arguments = {
        "var": Variable(x),
        "m": Variable(x),
        "v": Variable(v),
        "grad": x,
        **make.scalars(beta1_power=0, beta2_power=0, lr=1, beta1=0.5, beta2=0.5, epsilon=1),
    }

    def oracle(*index: Array) -> Array:
        value = x.at(*index)
        updated: Array = value - value / (1 + np.sqrt((v.at(*index) + value**2) / 2))
        return updated

    return Problem(arguments, x.shape, oracle, inexact=True, copies=1)


@case("Bucketize", "map", ("float32",))
def bucketize(make: Maker) -> Problem:
    x, edges = make.batch(1001), [-9.0, -3.0, 0.5, 6.0]
    arguments = {"input": x, "boundaries": edges}
    return Problem(
        arguments,
        x.shape,
        lambda *i: np.digitize(x.at(*i), edges),
        dtype="int32",
        under_xla={"copies": 1},
    )


@case("Range", "long", ("float32",))
def long_range(make: Maker) -> Problem:
    # Even at 2^32, float32 holds a multiple of 1024 exactly.
    length = 1024 * make.count(1024)
    arguments = make.scalars(start=0, limit=-length, delta=-1)
    return Problem(arguments, (length,), lambda i: -i.astype(np.float32))
