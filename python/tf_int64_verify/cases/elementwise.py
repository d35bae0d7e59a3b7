"""Map."""

import numpy as np

from ..problem import Given, Maker, Problem, case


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


@case("Select", "rows", ("bool",))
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
