"""Random. A stateless op gives the CPU's stream, and a stateful one does not repeat itself."""

import math
from functools import partial
from typing import Any

import numpy as np

from .. import on_cpu
from ..data import Array
from ..problem import Given, Maker, Problem, Variable, hook_case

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


for _name, _dtype, _steps in [
    ("RandomUniform", "float16", 1 / 4),
    ("RandomNormal", "float16", 1 / 4),
    ("TruncatedNormal", "float16", 64),
    ("RandomUniformInt", "int32", 1 / 4),
    ("RandomUniformFullInt", "int32", 1 / 4),
]:
    for _op in f"Stateless{_name}", f"Stateless{_name}V2":
        _build = partial(_stateless, _op, f"Stateless{_name}V2", _steps)
        hook_case(_op, "stream", (_dtype,))(_build)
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


for _op, _dtype, _moments in [
    ("RandomUniform", "float32", _UNIFORM),
    ("RandomStandardNormal", "float16", _NORMAL),
    ("TruncatedNormal", "float16", _TRUNCATED),
    ("RandomUniformInt", "int32", _INTEGERS),
    ("StatefulUniform", "float16", _UNIFORM),
    ("StatefulStandardNormalV2", "float16", _NORMAL),
    ("StatefulTruncatedNormal", "float16", _TRUNCATED),
    ("StatefulUniformInt", "int32", _INTEGERS),
    ("StatefulUniformFullInt", "int32", _WORDS),
]:
    hook_case(_op, dtypes=(_dtype,))(partial(_stateful, _op, _moments))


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
