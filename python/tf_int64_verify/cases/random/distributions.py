"""A stateless generator gives the CPU's stream, and a stateful one does not repeat itself."""

import math
from functools import partial
from typing import Any

import numpy as np

from ... import on_cpu
from ...comparison import Arrays, Call
from ...data import Array
from ...problem import Given, Maker, Problem, Variable
from ...registry import case, fixed_case, hook_case

_PHILOX = 1  # The `alg` argument.
_WIDTH = 160
_LIMITS = {"minval": -50, "maxval": 50}
#: A distribution's mean and deviation.
_UNIFORM, _NORMAL, _TRUNCATED, _GAMMA = (0.5, 12**-0.5), (0, 1), (0, 0.8796), (1, 1)
_INTEGERS, _WORDS = (-0.5, math.sqrt((100**2 - 1) / 12)), (0, 2**32 / 12**0.5)


def _parameters(op: str, dtype: str) -> dict[str, Any]:
    if "Gamma" in op:
        return {"alpha": Given(np.array(1), dtype)}
    if "UniformInt" in op:
        return {name: Given(np.array(value), dtype) for name, value in _LIMITS.items()}
    return {"dtype": dtype}


def _stateless(op: str, keyed: str, steps: float, make: Maker) -> Problem:
    """`keyed` is the op's version with a counter, which each element moves on by `steps`."""
    shape, seed = (make.count(_WIDTH), _WIDTH), [make.seed, 7]
    given = _parameters(op, make.dtype)
    # A counter that carries into its upper half within the tensor.
    key, counter = make.seed + 1, 2**65 - 1000

    def oracle(i: Array, j: Array) -> Array:
        stream = (key, counter) if op == keyed else on_cpu.key_and_counter(seed)
        flat = i * _WIDTH + j
        parts = []
        for run in np.split(flat, np.flatnonzero(np.diff(flat) > 1) + 1):
            first, count = int(run[0]) // 4 * 4, int(run[-1]) + 1
            start = stream[1] + int(first * steps)
            parts.append(on_cpu.draw(keyed, stream[0], start, count - first, given)[run - first])
        return np.concatenate(parts)

    words = np.array([key, counter % 2**64, counter >> 64], np.uint64)
    by_key = {"key": Given(words[:1], "uint64"), "counter": Given(words[1:], "uint64")}
    stream = by_key | {"alg": _PHILOX} if op == keyed else {"seed": seed}
    problem = Problem({"shape": list(shape), **stream, **given}, shape, oracle)
    if "Uniform" not in op:  # XLA makes other numbers of the same bits, at any size.
        moments = _GAMMA if "Gamma" in op else _TRUNCATED if "Truncated" in op else _NORMAL
        problem.under_xla = {"oracle": lambda *_: np.array(moments), "random": True}
        problem.inexact = True
    return problem


def _streams(distribution: str, *, dtype: str, steps: float) -> None:
    """Registers the op that takes a seed, and the one that takes a key and a counter."""
    keyed = f"Stateless{distribution}V2"
    for op in f"Stateless{distribution}", keyed:
        hook_case(op, "stream", dtypes=(dtype,))(partial(_stateless, op, keyed, steps))


_streams("RandomUniform", dtype="float16", steps=1 / 4)
_streams("RandomNormal", dtype="float16", steps=1 / 4)
_streams("TruncatedNormal", dtype="float16", steps=64)
_streams("RandomUniformInt", dtype="int32", steps=1 / 4)
_streams("RandomUniformFullInt", dtype="int32", steps=1 / 4)
hook_case("StatelessRandomGammaV2", "stream")(
    partial(_stateless, "StatelessRandomGammaV2", "StatelessRandomGammaV3", 256)
)


def _stateful(op: str, moments: tuple[float, float], make: Maker) -> Problem:
    shape = (make.count(_WIDTH), _WIDTH)
    arguments = {"shape": list(shape), **_parameters(op, make.dtype)}
    if op.startswith("Stateful"):
        arguments |= {"resource": Variable(make.tensor(3, dtype="int64")), "algorithm": _PHILOX}
    else:
        arguments |= {"seed": make.seed + 1}
    return Problem(arguments, shape, lambda *_: np.array(moments), random=True)


def _draws(op: str, *, dtype: str, moments: tuple[float, float]) -> None:
    hook_case(op, dtypes=(dtype,))(partial(_stateful, op, moments))


_draws("RandomUniform", dtype="float32", moments=_UNIFORM)
_draws("RandomStandardNormal", dtype="float16", moments=_NORMAL)
_draws("TruncatedNormal", dtype="float16", moments=_TRUNCATED)
_draws("RandomUniformInt", dtype="int32", moments=_INTEGERS)
_draws("StatefulUniform", dtype="float16", moments=_UNIFORM)
_draws("StatefulStandardNormalV2", dtype="float16", moments=_NORMAL)
_draws("StatefulTruncatedNormal", dtype="float16", moments=_TRUNCATED)
_draws("StatefulUniformInt", dtype="int32", moments=_INTEGERS)
_draws("StatefulUniformFullInt", dtype="int32", moments=_WORDS)


@hook_case("Multinomial", dtypes=("float64",))
def categorical(make: Maker) -> Problem:
    """The large tensors are the op's own: noise and a score for every class of every sample."""
    classes = make.pick(32768, 64)
    samples = make.count(classes)
    logits = Given(np.zeros((1, classes)), make.dtype)
    moments = np.array([(classes - 1) / 2, math.sqrt((classes**2 - 1) / 12)])
    return Problem(
        {"logits": logits, "num_samples": samples, "seed": make.seed + 1},
        (1, samples),
        lambda *_: moments,
        dtype="int64",
        random=True,
        unseen=samples * classes,
    )


@case("ParameterizedTruncatedNormal")
def truncated_normal(make: Maker) -> Problem:
    """Each row has its own mean, and a deviation too small to count."""
    shape = (make.count(1000), 1000)
    means = make.tensor(shape[0])
    constants = {"stdevs": 2**-10, "minvals": -9, "maxvals": 9}
    arguments = {name: Given(np.array(value), make.dtype) for name, value in constants.items()}
    return Problem(
        {"shape": list(shape), "means": means, **arguments},
        shape,
        lambda i, _: means.at(i),
        inexact=True,
    )


@fixed_case("StatefulUniform", "two-draws", size=1001, needs_patches=True)
@fixed_case("StatefulUniform", "two-empty-draws", size=0)
@fixed_case("StatefulUniformFullInt", "two-draws", dtype="int64", size=1001, needs_patches=True)
def advancing_state(draw: Arrays, size: int) -> Call:
    """The hook draws each piece by itself, so its numbers are not the CPU's."""
    state = np.array([1, 2, 3], "int64")
    arguments = {"resource": state, "algorithm": _PHILOX, "shape": [size], "dtype": draw.dtype}
    return Call(arguments, variables=("resource",), times=2)


@fixed_case("StatelessRandomGammaV2", "several-alphas")
def gamma_of_several_alphas(draw: Arrays) -> Call:
    alpha = np.array([0.5, 1, 3], draw.dtype)
    return Call({"shape": [100, 3], "seed": [1, 2], "alpha": alpha}, tolerance=1e-5)


@fixed_case("ParameterizedTruncatedNormal", "each-sampler")
def bounded_rows(draw: Arrays) -> Call:
    """One row for each of the kernel's samplers: normal, uniform and exponential."""
    low, high = np.array([[-3, 0.25, 4], [3, 0.5, 9]], draw.dtype)
    means = [0, 0.373, 4.226]

    def errors(rows: Array) -> Array:
        outside = ~((low[:, None] <= rows) & (rows <= high[:, None]))
        return np.stack([rows.mean(1) - means, outside.sum(1)])

    arguments = {"shape": [3, 2000], "means": 0.0, "stdevs": 1.0, "minvals": low, "maxvals": high}
    return Call(
        {**arguments, "seed": 1}, tolerance=0.07, expected=[np.zeros((2, 3))], summary=errors
    )


@fixed_case("Multinomial", "int32-classes", output_dtype="int32")
@fixed_case("Multinomial", "int64-classes", output_dtype="int64")
def uneven_classes(draw: Arrays, output_dtype: str) -> Call:
    chances, samples = np.array([[0.1, 0.2, 0.7], [0.6, 0.3, 0.1]], draw.dtype), 1000

    def errors(rows: Array) -> Array:
        return np.array([np.bincount(row, minlength=3) / samples for row in rows] - chances)

    arguments = {"logits": np.log(chances), "num_samples": samples, "output_dtype": output_dtype}
    return Call(
        {**arguments, "seed": 1}, tolerance=0.05, expected=[np.zeros((2, 3))], summary=errors
    )
