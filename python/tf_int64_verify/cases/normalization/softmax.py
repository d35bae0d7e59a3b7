"""Softmax, cross entropy and the test of a target's rank."""

import numpy as np

from ...comparison import Arrays, Call
from ...data import Array, Pattern
from ...problem import Given, Maker, Problem
from ...registry import case, fixed_case, hook_case
from ..shared.by_row import WHOLE_NUMBERS, by_row
from ..shared.periods import occurrences, rows_of


def _log_softmax(x: Pattern, i: Array, j: Array) -> Array:
    rows, where = np.unique(i, return_inverse=True)
    logs: Array = x.at(i, j) - np.log(np.exp(rows_of(x, rows)).sum(1))[where]
    return logs


@case("Softmax")
def softmax(make: Maker) -> Problem:
    x = make.batch(1000)
    return Problem({"logits": x}, x.shape, lambda i, j: np.exp(_log_softmax(x, i, j)), inexact=True)


@case("LogSoftmax", "long-row")
def log_softmax_of_long_row(make: Maker) -> Problem:
    x = make.batch()
    log_sum = np.log(occurrences(x) @ np.exp(x.period(), dtype=np.float64))
    return Problem({"logits": x}, x.shape, lambda i: x.at(i) - log_sum, inexact=True)


@case("SparseSoftmaxCrossEntropyWithLogits")
def sparse_cross_entropy(make: Maker) -> Problem:
    # With few classes, the kernel's float16 sums stay accurate, and it uses no barriers.
    x = make.batch(63)
    labels = make.tensor(x.shape[0], dtype="int32", unsigned=True)
    return Problem(
        {"features": x, "labels": labels},
        x.shape,
        lambda i, j: np.exp(_log_softmax(x, i, j)) - (labels.at(i) == j),
        inexact=True,
        output=1,
    )


@hook_case("SparseSoftmaxCrossEntropyWithLogits", "long-row")
def cross_entropy_of_long_row(make: Maker) -> Problem:
    x = make.tensor(1, make.count())
    label = x.size - 1
    loss = np.log(occurrences(x) @ np.exp(x.period(), dtype=np.float64)) - x.at(0, label)
    arguments = {"features": x, "labels": Given(np.array([label]), "int64")}
    return Problem(arguments, (1,), lambda i: np.full(i.shape, loss), inexact=True, copies=1)


@case("InTopKV2", dtypes=("float32",))
def in_top_k(make: Maker) -> Problem:
    x, k = make.batch(1000), 500
    targets = make.tensor(x.shape[0], dtype="int32", unsigned=True)

    def oracle(i: Array) -> Array:
        own = x.at(i, targets.at(i).astype(np.int64))
        inside: Array = (rows_of(x, i) > own[:, None]).sum(1) < k
        return inside

    arguments = {"predictions": x, "targets": targets, "k": Given(np.array(k), "int32")}
    return Problem(arguments, x.shape[:1], oracle, reaches=lambda i, _: (i,), dtype="bool")


by_row("Softmax", row=(63,), inputs={"logits": WHOLE_NUMBERS})
by_row(
    "SoftmaxCrossEntropyWithLogits",
    row=(16,),
    inputs={"features": WHOLE_NUMBERS, "labels": {"unsigned": True, "scale": 1 / 8}},
    output=1,
)


@fixed_case("Softmax", "short-rows", shape=(67, 9))
@fixed_case("Softmax", "medium-rows", shape=(5, 61))
@fixed_case("Softmax", "long-rows", shape=(3, 257))
@fixed_case("Softmax", "one-class", shape=(300, 1))
@fixed_case("Softmax", "no-sample", shape=(0, 5))
@fixed_case("LogSoftmax", "unaligned", dtype="float16", shape=(11, 33), tolerance=1e-2)
def softmax_of_shape(draw: Arrays, shape: tuple[int, int], tolerance: float = 1e-5) -> Call:
    return Call({"logits": draw.integers(*shape, low=-4, high=4)}, tolerance=tolerance)


@fixed_case("SparseSoftmaxCrossEntropyWithLogits", "both-outputs")
@fixed_case("SoftmaxCrossEntropyWithLogits", "both-outputs")
def loss_and_gradient(draw: Arrays) -> Call:
    logits, labels = (
        draw.integers(21, 11, low=-4, high=4),
        draw.integers(21, low=0, high=4, dtype="int32"),
    )
    if not draw.op.startswith("Sparse"):
        labels = np.eye(11, dtype=draw.dtype)[labels]
    return Call({"features": logits, "labels": labels}, tolerance=1e-5)


@fixed_case("InTopKV2", "short-rows", rows=41, classes=7)
@fixed_case("InTopKV2", "long-rows", rows=5, classes=257)
def in_top_half(draw: Arrays, rows: int, classes: int) -> Call:
    targets = draw.integers(rows, low=0, high=4, dtype="int32")
    targets[1] = -1  # No class.
    predictions = draw.integers(rows, classes, low=-4, high=4)
    return Call({"predictions": predictions, "targets": targets, "k": np.int32(classes // 2)})
