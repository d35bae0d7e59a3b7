"""Reductions, softmax, scans, segment reductions, selections and counts."""

from collections.abc import Callable
from functools import partial

import numpy as np

from ...data import PERIOD, Array, Pattern
from ...problem import Given, Maker, Problem, case, hook_case

_WIDTH = 64


def _occurrences(x: Pattern) -> Array:
    """How often each element of the period occurs in `x`."""
    counts: Array = x.size // PERIOD + (np.arange(PERIOD) < x.size % PERIOD)
    return counts


def _rows(x: Pattern, rows: Array) -> Array:
    return x.at(rows[:, None], np.arange(x.shape[1]))


def _middle(reduce: Callable[..., Array], terms: int, make: Maker) -> Problem:
    x = make.batch(terms, _WIDTH)
    return Problem(
        {"input": x, "axis": [1]},
        (x.shape[0], _WIDTH),
        lambda i, j: reduce(x.at(i[:, None], np.arange(terms), j[:, None]), axis=1),
        reaches=lambda i, _, j: (i, j),
        inexact=reduce is np.linalg.norm,
    )


case("Max", "middle")(partial(_middle, np.max, 8))
case("Prod", "middle")(partial(_middle, np.prod, 3))
case("EuclideanNorm", "middle")(partial(_middle, np.linalg.norm, 16))
case("All", "middle", ("bool",))(partial(_middle, np.all, 3))


def _few_rows(reduce: Callable[..., Array], rows: int, make: Maker) -> Problem:
    x = make.tensor(rows, make.count(rows))
    return Problem(
        {"input": x, "axis": [0]},
        x.shape[1:],
        lambda j: reduce(x.at(np.arange(rows), j[:, None]), axis=1),
        reaches=lambda _, j: (j,),
    )


case("Min", "few-rows")(partial(_few_rows, np.min, 8))
case("Any", "few-rows", ("bool",))(partial(_few_rows, np.any, 3))


@case("Sum", "long-rows")
def sum_of_long_rows(make: Maker) -> Problem:
    x = make.tensor(2, make.count(2))
    length = x.shape[1]
    return Problem(
        {"input": x, "axis": [1]}, (2,), lambda i: x.run_sums(i * length, length), inexact=True
    )


@case("Mean", "all")
def mean_of_all(make: Maker) -> Problem:
    x = make.batch(unsigned=True)
    return Problem(
        {"input": x, "axis": [0]},
        (),
        lambda: x.run_sums(np.array([0]), x.size) / x.size,
        inexact=True,
    )


@case("L2Loss", dtypes=("bfloat16",))
def l2_loss(make: Maker) -> Problem:
    x = make.batch()
    loss = _occurrences(x) @ np.square(x.period(), dtype=np.float64) / 2
    return Problem({"t": x}, (), lambda: np.array([loss]), inexact=True)


def _log_softmax(x: Pattern, i: Array, j: Array) -> Array:
    rows, where = np.unique(i, return_inverse=True)
    logs: Array = x.at(i, j) - np.log(np.exp(_rows(x, rows)).sum(1))[where]
    return logs


@case("Softmax")
def softmax(make: Maker) -> Problem:
    x = make.batch(1000)
    return Problem({"logits": x}, x.shape, lambda i, j: np.exp(_log_softmax(x, i, j)), inexact=True)


@case("LogSoftmax", "long-row")
def log_softmax_of_long_row(make: Maker) -> Problem:
    x = make.batch()
    log_sum = np.log(_occurrences(x) @ np.exp(x.period(), dtype=np.float64))
    return Problem({"logits": x}, x.shape, lambda i: x.at(i) - log_sum, inexact=True)


@case("SparseSoftmaxCrossEntropyWithLogits")
def sparse_cross_entropy(make: Maker) -> Problem:
    # With few classes, the kernel's float16 sums stay accurate, and it uses no barriers.
    x = make.batch(16)
    labels = make.tensor(x.shape[0], dtype="int32", unsigned=True)
    return Problem(
        {"features": x, "labels": labels},
        x.shape,
        lambda i, j: np.exp(_log_softmax(x, i, j)) - (labels.at(i) == j),
        inexact=True,
        output=1,
    )


@case("InTopKV2", dtypes=("float32",))
def in_top_k(make: Maker) -> Problem:
    x, k = make.batch(1000), 500
    targets = make.tensor(x.shape[0], dtype="int32", unsigned=True)

    def oracle(i: Array) -> Array:
        own = x.at(i, targets.at(i).astype(np.int64))
        inside: Array = (_rows(x, i) > own[:, None]).sum(1) < k
        return inside

    arguments = {"predictions": x, "targets": targets, "k": Given(np.array(k), "int32")}
    return Problem(arguments, x.shape[:1], oracle, reaches=lambda i, _: (i,), dtype="bool")


@hook_case("TopKV2", dtypes=("float32",))
@case("TopKV2")
def top_k(make: Maker) -> Problem:
    # Long rows and a small k take the heap, which needs no copy of the input.
    x, k = make.batch(make.pick(2**15 + 1, 1025)), 2

    def oracle(i: Array, j: Array) -> Array:
        # A row's first few hundred elements hold the largest value, 8, many times over.
        first = x.at(i[:, None], np.arange(1000))
        return np.argsort(-first, axis=1, kind="stable")[np.arange(i.size), j]

    return Problem({"input": x, "k": k}, (x.shape[0], k), oracle, dtype="int32", output=1)


@case("Cumsum", "rows")
def cumulative_sum(make: Maker) -> Problem:
    x = make.batch(2048)

    def oracle(i: Array, j: Array) -> Array:
        rows, where = np.unique(i, return_inverse=True)
        sums: Array = _rows(x, rows).cumsum(1)[where, j]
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


def _segments(reduce: Callable[..., Array], make: Maker) -> Problem:
    """Segments of 4 rows, with int32 ids."""
    width = make.pick(4096, _WIDTH)
    x = make.tensor(4 * make.count(4, width), width)
    return Problem(
        {"data": x, "segment_ids": Given(np.arange(x.shape[0]) // 4, "int32")},
        (x.shape[0] // 4, width),
        lambda i, j: reduce(x.at(4 * i[:, None] + np.arange(4), j[:, None]), axis=1),
        reaches=lambda i, j: (i // 4, j),
    )


case("SegmentSum")(partial(_segments, np.sum))
case("SegmentMax")(partial(_segments, np.max))
case("SegmentMean")(partial(_segments, np.mean))


def _spread(empty: float, counted: bool, make: Maker) -> Problem:
    """A few rows, each a segment of its own, among very many empty segments."""
    width = make.pick(4096, _WIDTH)
    segments = make.count(width)
    ids = make.rows(100, segments)
    x = make.tensor(ids.size, width)

    def oracle(i: Array, j: Array) -> Array:
        row = np.searchsorted(ids, i)
        return np.where(ids[row] == i, x.at(row, j), empty)

    arguments = {"data": x, "segment_ids": Given(ids, "int32")}
    count = {"num_segments": segments} if counted else {}
    return Problem(arguments | count, (segments, width), oracle, probes=list(ids * width))


case("SegmentProd", "large-output")(partial(_spread, 1, False))
case("SegmentMin", "large-output")(partial(_spread, 0, False))
case("UnsortedSegmentProd", "large-output")(partial(_spread, 1, True))
case("UnsortedSegmentMax", "large-output")(partial(_spread, -65504, True))
case("UnsortedSegmentMin", "large-output")(partial(_spread, 65504, True))


@case("Bincount", dtypes=("int32",))
def bincount(make: Maker) -> Problem:
    x = make.batch(unsigned=True)
    counts = np.bincount(x.period(), _occurrences(x), 9)
    arguments = {"arr": x, "size": 9, "weights": Given(np.zeros(0), "int32")}
    return Problem(arguments, (9,), lambda i: counts[i], under_xla={"copies": 2})


@case("DenseBincount", "large-output", ("int32",))
def dense_bincount(make: Maker) -> Problem:
    bins = make.pick(4096, _WIDTH)
    x = make.tensor(make.count(bins), 4, unsigned=True)
    arguments = {"input": x, "size": bins, "weights": Given(np.zeros(0), "int32")}
    return Problem(
        arguments,
        (x.shape[0], bins),
        lambda i, j: (_rows(x, i) == j[:, None]).sum(1),
        probes=[(x.shape[0] - 1) * bins],
    )


@case("HistogramFixedWidth", dtypes=("float32",))
def histogram(make: Maker) -> Problem:
    x = make.batch()
    counts = np.bincount(x.period() + 8, _occurrences(x), 17)
    arguments = {"values": x, "value_range": Given(np.array([-8.5, 8.5]), x.dtype), "nbins": 17}
    return Problem(arguments, (17,), lambda i: counts[i], dtype="int32")


class _Rare(Pattern):
    """A mask with one true element in each period."""

    def period(self) -> Array:
        mask: Array = np.arange(PERIOD) == self.seed % 1000
        return mask


@case("Where", dtypes=("bool",))
def where(make: Maker) -> Problem:
    # A real size runs a few periods over, so that some true elements lie past the limit.
    extra = 0 if make.size == "under-2^31" else make.pick(3000, 1000)
    x = _Rare((make.count(1000) + extra, 1000), "bool", make.seed + 1)
    true = np.arange(x.seed % 1000, x.size, PERIOD)
    found = np.stack(np.unravel_index(true, x.shape), axis=1)
    return Problem({"condition": x}, found.shape, lambda i, j: found[i, j], dtype="int64")
