"""`tf_int64.check`: what it foresees, and that the dispatcher then does just that."""

import importlib
import math

import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

import tf_int64
from on_device import split_at
from tf_int64._check import survey
from tf_int64_verify.demo import gan

LIMIT = 2**31 - 1


@pytest.fixture(params=["keras", "tf_keras"])
def keras(request):
    return importlib.import_module(request.param)


def rows(*sample, dtype=tf.float32):
    return tf.TensorSpec([None, *sample], dtype)


def test_the_gan_stays_under_the_limit_up_to_536(keras):
    generator = gan._generator(keras)
    report = tf_int64.check(generator, batch=1024)
    assert (report.ok, report.largest_batch, report.notes) == (True, 536, [])
    assert report.largest_tensor == 1024 * 250 * 250 * 64
    found = {(x.op, x.layer, x.backward, x.kind) for x in report.crossings}
    assert ("Conv2D", "generator/conv_2", False, "halo") in found
    assert ("Conv2DBackpropFilter", "generator/conv_2", True, "accumulate") in found
    assert all(word in str(report) for word in ("generator/conv_2", "[1024, 250, 250, 64]", "536"))
    assert tf_int64.check(generator, batch=500).crossings == []


def test_it_foresees_the_plans_that_a_step_takes(keras):
    layers = keras.layers
    stack = [layers.Conv2D(16, 3), layers.ELU(), layers.Conv2D(4, 3), layers.Flatten()]
    model = keras.Sequential([keras.Input((16, 16, 1)), *stack, layers.Dense(2)])
    x = tf.ones([4, 16, 16, 1])
    with split_at(5000) as events:
        foreseen = {(x.op, x.kind) for x in tf_int64.check(model, x).crossings}
        with tf.GradientTape() as tape:
            y = model(x)
        tape.gradient(y, model.trainable_variables)
    taken = {(event.op, event.kind) for event in events}
    assert len(taken) > 5 and {x for x in foreseen if x[1] != "pass"} == taken


def test_an_op_that_would_raise_is_not_ok():
    report = tf_int64.check(tf.signal.fft, rows(2**20, dtype=tf.complex64), batch=2048)
    assert (report.ok, report.largest_batch) == (False, 2047)
    assert "raises ResourceExhaustedError" in str(report)


def test_a_tensor_that_only_the_gradient_makes_is_found():
    def pick(x):
        return tf.reduce_sum(tf.reduce_sum(x, 1) * 2)

    both, forward = (tf_int64.check(pick, rows(2**20), batch=4096, backward=b) for b in (1, 0))
    assert [x.op for x in forward.crossings] == ["Sum"]
    assert any(x.backward for x in both.crossings)


def test_it_looks_into_functions_loops_and_branches():
    @tf.function
    def outer(x):
        return tf.reduce_sum(x[:, None] * x)

    def step(x):
        total = tf.constant(0.0)
        for _ in tf.range(3):
            if total < 1:
                total += outer(x)
        return total

    report = tf_int64.check(step, rows(), batch=50_000, backward=False)
    assert {x.op for x in report.crossings} == {"Mul", "Sum"}
    assert report.largest_batch == math.isqrt(LIMIT)


def test_a_compiled_op_that_the_runtime_refuses_is_foreseen():
    compiled = tf.function(lambda x: tf.math.igamma(x, x), [rows(2**20)], jit_compile=True)
    report = tf_int64.check(compiled, batch=4096, backward=False)
    assert [(x.op, x.kind) for x in report.crossings] == [("Igamma", "guard")]


def test_so_is_a_form_that_xlas_own_table_refuses():
    def totals(x):
        return tf.math.unsorted_segment_sum(x, tf.zeros(x.shape, tf.int32), 1)

    def kinds(dtype):
        compiled = tf.function(totals, [tf.TensorSpec([4096, 2**20], dtype)], jit_compile=True)
        report = tf_int64.check(compiled, backward=False)
        return [x.kind for x in report.crossings if x.op == "UnsortedSegmentSum"]

    assert (kinds(tf.int32), kinds(tf.int64)) == (["guard"], ["xla"])


def test_a_compiled_function_is_left_to_xla():
    compiled = tf.function(lambda x: tf.nn.relu(x), jit_compile=True, input_signature=[rows(2**20)])
    report = tf_int64.check(compiled, batch=4096, backward=False)
    assert [(x.op, x.kind) for x in report.crossings] == [("Relu", "xla")]


def test_it_says_where_sizes_depend_on_values():
    report = tf_int64.check(lambda x: tf.where(x > 0) + 1, rows(8), batch=2)
    assert "Where" in report.notes[0]


@given(st.integers(0, 2**32), st.integers(1, 2**24), st.integers(1, 2), st.integers(1, 2**20))
def test_the_largest_batch_is_exact(fixed, each, power, start):
    def size_at(batch):
        return max(fixed, each * batch**power)

    most = survey.largest_batch(size_at, start)
    assert size_at(most + 1) > LIMIT and (most == 0 or size_at(most) <= LIMIT)


@pytest.mark.parametrize(
    ("arguments", "batch", "error", "words"),
    [
        (["model.keras"], 1, TypeError, "a Keras model or a function"),
        ([tf.abs, [1, 2]], 1, TypeError, "TensorSpec"),
        ([tf.abs, rows(3)], 0, ValueError, "1 or more"),
        ([tf.abs, rows(3)], None, ValueError, "give the batch"),
        ([tf.abs, rows(None)], 2, ValueError, "give its sizes"),
        ([tf.abs, tf.TensorSpec([3])], 2, ValueError, "inputs are fixed"),
    ],
)
def test_a_bad_call_gets_a_clear_error(arguments, batch, error, words):
    with pytest.raises(error, match=words):
        tf_int64.check(*arguments, batch=batch)
