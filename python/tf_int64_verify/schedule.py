"""Which runs stand behind the op table, and which of them CI repeats."""

from .cases import CASES
from .command import has_form, runnable_cases
from .job import Job

#: One case for each kind of plan, and for each of our kernels.
PLANS_AND_KERNELS = {
    "map": "Relu/float16",
    "rows": "InTopKV2/float32",
    "accumulate": "Conv2DBackpropFilter/float16",
    "halo": "Conv2D/pointwise-one-sample/float16",
    "product": "MatMul/large-output/float16",
    "scan": "Cumsum/columns/float16",
    "random": "StatelessRandomUniformV2/stream/float16",
    "reduce": "Max/middle/float16",
    "fourier": "RFFT/by-sample/float32",
    "merge": "SparseConcat/many-entries/int8",
    "host": "SparseFillEmptyRowsGrad/int8",
    "band kernel": "MatrixBandPart/one-matrix/bool",
    "channel kernels": "FusedBatchNormV3/training/float16",
    "copy kernel": "Tile/float16",
    "transpose kernel": "Transpose/odd-matrix/float16",
    "gather kernel": "GatherV2/odd-rows/bool",
    "scatter kernel": "ResourceScatterAdd/int32/float16",
    "range kernel": "Range/long/float32",
    "resize kernel": "ResizeNearestNeighbor/float16",
    "resize gradient kernel": "ResizeNearestNeighborGrad/float16",
    "sum kernel, along rows": "Sum/all/float16",
    "sum kernel, across rows": "Sum/odd-columns/float16",
}
#: Ops whose pieces meet other limits than their kind's case does, such as a library's.
WITH_OWN_LIMITS = [
    "ApproxTopK/float32",
    "CTCLossV2/gradient/float32",
    "Cholesky/by-sample/float32",
    "DebugNumericSummaryV2/counts/float16",
    "IRFFT/by-sample/complex64",
    "MatrixSolve/by-sample/float32",
    "MatrixTriangularSolve/by-sample/float32",
    "RFFT2D/by-sample/float32",
    "TridiagonalSolve/by-sample/float32",
    "_NcclBroadcastRecv/float16",
    "_NcclBroadcastSend/float16",
]
#: The forms of call in which an op that also has a plan runs its stock kernel whole.
PASSING_FORMS = [
    "ArgMax/float16",
    "CollectiveBcastRecv/float16",
    "CollectiveBcastRecvV2/float16",
    "CollectiveBcastSend/float16",
    "CollectiveBcastSendV2/float16",
    "ExtractImagePatches/float16",
    "GatherNd/float16",
    "GatherV2/int32/float16",
    "GatherV2/int64/float16",
    "GatherV2/large-output/float16",
    "ImageProjectiveTransformV3/one-plane/uint8",
    "OneHot/float16",
    "ResourceGather/int64/float16",
    "UnsortedSegmentSum/float16",
]
#: XLA lacks explicit padding and pivoting. It sorts float16 whole and iterates until values
#: converge, either of which would take the simulator hours.
_XLA_STAND_INS = [
    "Betainc/by-sample/float32",
    "Igamma/by-sample/float32",
    "IgammaGradA/by-sample/float32",
    "Igammac/by-sample/float32",
    "MaxPool/unpadded/float16",
    "RandomGammaGrad/by-sample/float32",
    "SelfAdjointEigV2/diagonal/float32",
    "Svd/diagonal/float32",
    "TopKV2/float32",
    "TridiagonalSolve/no-pivoting/float32",
]


def first_cases() -> dict[str, str]:
    """The case that stands for each op: its first in float16, or else its first."""
    ordered = sorted(runnable_cases(), key=lambda case: case.dtype != "float16")
    return {case.op: case.name for case in reversed(ordered)}


def xla_cases() -> dict[str, str]:
    return first_cases() | {CASES[name].op: name for name in _XLA_STAND_INS}


def at_every_size(kinds: dict[str, str]) -> list[str]:
    passing = [name for op, name in first_cases().items() if kinds[op] == "pass"]
    return [*PLANS_AND_KERNELS.values(), *WITH_OWN_LIMITS, *PASSING_FORMS, *sorted(passing)]


def jobs(kinds: dict[str, str]) -> list[Job]:
    """`kinds` has each op's kind of plan."""
    firsts, everywhere = sorted(first_cases().values()), at_every_size(kinds)
    ours = dict.fromkeys([*firsts, *(case.name for case in runnable_cases())])
    return [
        *(Job(name, "2^31", "eager", stock=False) for name in ours),
        *(
            Job(name, size, "eager", False)
            for size in ("2^32", "under-2^31")
            for name in everywhere
        ),
        *(Job(name, "2^31", "eager", stock=True) for name in firsts),
        *(
            Job(name, "2^31", "xla", False)
            for name in sorted(xla_cases().values())
            if has_form(name, "2^31", "xla")
        ),
    ]
