"""Compares a result on the GPU with a problem's oracle."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from tf_int64 import _dlpack

from . import device
from .data import Array
from .problem import Problem

_WINDOW = 32
_RANDOM_WINDOWS = 100
_CHECKED_WHOLE = 2**17
# Every 2^31 boundary of elements is a multiple of this, and so is every one of bytes.
_BOUNDARY = 2**29
# For an op that rounds, as a part of the typical value: a few units in the last place of the
# type, and for float32 of TF32.
_TOLERANCE = {"float16": 2**-8, "bfloat16": 2**-5, "float32": 2**-9, "complex64": 2**-9}
_TOLERANCE["float64"] = 2**-30


def probes(problem: Problem, cuts: list[int]) -> Array:
    """Flat output indices: both sides of each end, boundary and cut, and some at random."""
    size = math.prod(problem.shape)
    if size <= _CHECKED_WHOLE:
        return np.arange(size)
    centres = [0, size, *cuts, *problem.probes, *range(0, size, _BOUNDARY)]
    random = np.random.default_rng(0)
    centres += list(random.integers(size, size=_RANDOM_WINDOWS))
    largest = max(problem.patterns(), key=lambda pattern: pattern.size, default=None)
    if largest and largest.striped:  # The result's numbers are about where the input's are.
        centres += [
            int(random.choice(run[::999])) * size // largest.size for run in largest.stripes()
        ]
    if largest and problem.reaches:
        edges = np.arange(_BOUNDARY, largest.size, _BOUNDARY)
        reached = problem.reaches(
            *np.unravel_index(np.concatenate([edges - 1, edges]), largest.shape)
        )
        centres += list(np.ravel_multi_index(reached, problem.shape, mode="clip"))
    around = np.array(centres)[:, None] + np.arange(-_WINDOW, _WINDOW)
    return np.unique(np.clip(around, 0, size - 1))


def _find_flaw_in_draws(got: Array, indices: Array, mean: float, deviation: float) -> str | None:
    """Whether the draws have other moments, or some run of them is constant or a repeat."""
    error = 6 * deviation / math.sqrt(got.size)
    if not (abs(got.mean() - mean) <= error and abs(got.std() - deviation) <= 2 * error):
        return f"mean {got.mean():g} and deviation {got.std():g}, not {mean:g} and {deviation:g}"
    runs = np.lib.stride_tricks.sliding_window_view(got, _WINDOW)
    _, first, counts = np.unique(runs, axis=0, return_index=True, return_counts=True)
    if counts.max() > 1:
        return f"the draws from element {indices[first[counts.argmax()]]:,} on occur again"
    return None


@dataclass(frozen=True)
class Expected:
    """The right values at some flat indices, and how far from each a result may be."""

    indices: Array
    values: Array
    allowed: Array

    def find_error(self, got: Array) -> str | None:
        expected = self.values
        with np.errstate(invalid="ignore"):
            close = (np.abs(got - expected) <= self.allowed) & np.isfinite(expected)
        wrong = np.flatnonzero(~(close | (got == expected) | (np.isnan(got) & np.isnan(expected))))
        if wrong.size == 0:
            return None
        first = wrong[0]
        return (
            f"{wrong.size} of {self.indices.size} checked values; element {self.indices[first]:,} "
            f"is {got[first]:g}, not {expected[first]:g}"
        )


def _oracle_at(problem: Problem, indices: Array) -> Array:
    return problem.oracle(*(np.unravel_index(indices, problem.shape) if problem.shape else ()))


def expect(problem: Problem, cuts: list[int], dtype: str) -> Expected:
    indices = probes(problem, cuts)
    values = _oracle_at(problem, indices)
    finite = np.abs(values[np.isfinite(values) & (values != 0)]).astype(np.float64)
    typical = np.sqrt(np.mean(np.square(finite))) if finite.size else 0
    allowed = _TOLERANCE[dtype] * np.maximum(typical, np.abs(values)) if problem.inexact else 0
    return Expected(indices, values, np.asarray(allowed))


def find_error(problem: Problem, result: Any, cuts: list[int], dtype: str) -> str | None:
    """What is wrong with `result`, if anything."""
    shape = _dlpack.view(result).shape
    if shape != problem.shape:
        return f"shape {list(shape)} in place of {list(problem.shape)}"
    if problem.random:
        indices = probes(problem, cuts)
        got = device.read(result, indices, dtype)
        return _find_flaw_in_draws(got, indices, *_oracle_at(problem, indices))
    expected = expect(problem, cuts, dtype)
    return expected.find_error(device.read(result, expected.indices, dtype))
