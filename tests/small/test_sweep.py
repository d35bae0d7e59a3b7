"""Each plan gives the stock kernel's values and errors on drawn calls, and leaves its inputs be."""

import os
from collections import Counter

import pytest

from sweep import calls, supervisor

#: Draws that once showed a fault.
IN_CI = [
    ["BlockLSTMGrad/by-sample/float32", 1],
    ["BroadcastTo/float16", 1],
    ["Concat/float16", 1],
    ["DepthToSpace/NCHW/float16", 2],
    ["DepthwiseConv2dNativeBackpropFilter/float16", 2],
    ["FusedBatchNormV3/inference/float16", 1],
    ["FusedBatchNormV3/variance/float16", 0],
    ["IRFFT/by-sample/complex64", 2],
    ["InvGrad/formula/float16", 1],
    ["ResourceApplyAddSign/float16", ["sign_decay", [1]]],
    ["ResourceScatterMax/int32/float16", 3],
    ["Sum/middle/float16", 0],
]
RESHAPED_IN_CI = "ClipByValue", "Cumsum", "Fill", "MatrixBandPart", "Range", "SplitV"
SEEDS = range(int(os.environ.get("SWEEP_SEEDS", 4)))


def check(draws):
    results = list(supervisor.judge_all(draws))
    counts = Counter(result["verdict"] for result in results)
    print(counts)
    faults = [
        f"{x['draw']}: {x.get('call')}: {x['detail']}" for x in results if x["verdict"] == "fault"
    ]
    assert not faults, "\n".join(faults)
    assert counts["same result"] and counts["same error"]


def reshapings(ops):
    """Of each op's first case."""
    first = {name.partition("/")[0]: name for name in reversed(calls.case_names())}
    return [
        [first[op], seed] for op in sorted(ops or first) for seed in calls.reshapings(first[op])
    ]


def test_a_sample():
    check(IN_CI + reshapings(RESHAPED_IN_CI))


@pytest.mark.long
def test_drawn_types_attributes_values_and_shapes():
    check([name, seed] for name in calls.case_names() for seed in SEEDS)


@pytest.mark.long
def test_each_small_input_in_other_shapes():
    check(reshapings(None))
