"""Calls with one operand that is empty and another that is large."""

import numpy as np
import pytest
import tensorflow as tf

from conformance.refusals import is_documented
from on_device import split_at
from tf_int64 import _runtime
from tf_int64_verify import command, worker
from tf_int64_verify.empty.outcome import observe
from tf_int64_verify.empty.variants import variants

#: The kernel takes this call, whose `out_backprop` cannot come from such images.
ILL_FORMED = "Conv3DBackpropInputV2", "input_sizes [129,0,0,0,8]"
#: These kernels take an empty call whose windows or axes do not fit. A plan rejects it.
STRICTER = {"Conv", "Conv2D", "Conv2DBackpropFilter", "Conv3D", "DepthwiseConv2dNative"}
STRICTER |= {"Dilation2D", "Einsum"}


def may_refuse(op, label):
    return op not in _runtime.kinds() or is_documented(op) or (op, label) == ILL_FORMED


def find_faults(case):
    _, *empty = variants(case).items()
    for label, problem in empty:
        whole = observe(case.op, problem, "/GPU:0", "eager")
        assert whole.error != "InternalError", whole.message  # It would fail all later calls too.
        for threshold in () if whole.error else (2, 20, 200):
            with split_at(threshold):
                cut = observe(case.op, problem, "/GPU:0", "eager")
            if cut.error == "InvalidArgumentError" and case.op in STRICTER:
                continue
            if cut.error == "ResourceExhaustedError" and may_refuse(case.op, label):
                continue
            if cut.error or not is_same(cut.outputs, whole.outputs, problem.random):
                yield f"{label} at {threshold}: {cut.message or 'another result'}"


def is_same(got, expected, random):
    return all(
        x.shape == y.shape
        and (
            random
            or x.dtype == object
            or np.allclose(x.astype(complex), y.astype(complex), 2**-5, 2**-5, equal_nan=True)
        )
        for x, y in zip(got, expected, strict=True)
    )


@pytest.mark.parametrize(
    "job", command.select([], ["empty"], False, False, ["eager"]), ids=lambda job: job.case
)
def test_an_empty_variant_gives_what_it_gives_uncut(job):
    assert not list(find_faults(worker.CASES[job.case]))


def test_an_ill_formed_call_raises_though_its_results_would_be_empty():
    """The shape function checks no sizes of the weights."""
    state, vector = tf.zeros([0, 2]), tf.zeros([2])
    given = dict.fromkeys(["x", "cs_prev", "h_prev"], state)
    given |= dict.fromkeys(["wci", "wcf", "wco", "b"], vector)
    with split_at(5), pytest.raises(tf.errors.ResourceExhaustedError, match="LSTMBlockCell"):
        tf.raw_ops.LSTMBlockCell(**given, w=tf.zeros([9, 9]))


@pytest.mark.parametrize("version", ["", "V2"])
@pytest.mark.parametrize("reduction", ["Sum", "Mean", "SqrtN"])
@pytest.mark.parametrize(
    ("indices", "ids"), [([0] * 30, [0] * 29), ([[0] * 30], [0] * 30), ([[0] * 30], [[0] * 30])]
)
def test_many_indices_of_empty_rows_need_an_id_each(reduction, version, indices, ids):
    gradient = getattr(tf.raw_ops, f"SparseSegment{reduction}Grad{version}")
    rows = {"dense_output_dim0" if version else "output_dim0": 3}
    with split_at(20), pytest.raises(tf.errors.InvalidArgumentError):
        gradient(grad=tf.zeros([2, 0]), indices=indices, segment_ids=ids, **rows)
