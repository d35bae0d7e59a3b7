"""`tf_int64.check`: what it foresees, and that the dispatcher then does just that."""

import importlib
import math

import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

import tf_int64
from on_device import split_at
from tf_int64 import _driver
from tf_int64._check import survey
from tf_int64._check.report import first_line
from tf_int64_verify.demo import gan

LIMIT = 2**31 - 1


@pytest.fixture(params=["keras", "tf_keras"])
def keras(request):
    return importlib.import_module(request.param)


def rows(*sample, dtype=tf.float32):
    return tf.TensorSpec([None, *sample], dtype)


def test_the_gan_stays_under_the_limit_up_to_536(keras):
    generator = gan._generator(keras)
    report = tf_int64.check(generator, batch=1024, jit_compile=False)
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
        foreseen = {(x.op, x.kind) for x in tf_int64.check(model, x, jit_compile=False).crossings}
        with tf.GradientTape() as tape:
            y = model(x)
        tape.gradient(y, model.trainable_variables)
    taken = {(event.op, event.kind) for event in events}
    assert len(taken) > 5 and {x for x in foreseen if x[1] != "pass"} == taken


def test_an_op_that_would_raise_is_not_ok():
    def compress(x):
        return tf.raw_ops.DenseToCSRSparseMatrix(dense_input=x, indices=[[0, 0]])

    report = tf_int64.check(compress, rows(2**20), batch=2048, backward=False, memory=80)
    assert (report.ok, report.largest_batch, report.memory.largest_batch) == (False, 2047, 2047)
    verdict, cause = str(report).splitlines()[:2]
    assert "raises an error" in verdict and "raises ResourceExhaustedError" in cause


def test_a_tensor_that_only_the_gradient_makes_is_found():
    def pick(x):
        return tf.reduce_sum(tf.reduce_sum(x, 1) * 2)

    both, forward = (tf_int64.check(pick, rows(2**20), batch=4096, backward=b) for b in (1, 0))
    assert [x.op for x in forward.crossings] == ["Sum"]
    assert any(x.backward for x in both.crossings)


def test_the_sum_of_two_gradients_is_in_the_backward_pass():
    report = tf_int64.check(lambda x: tf.sin(x) * tf.cos(x), rows(2**20), batch=4096)
    assert [x.backward for x in report.crossings if x.op == "AddN"] == [True]


def test_a_long_table_is_cut_short_and_starts_with_what_raises():
    def compress(x):
        for layer in range(50):
            with tf.name_scope(f"layer_{layer}"):
                x = tf.sin(x)
        return tf.raw_ops.DenseToCSRSparseMatrix(dense_input=x, indices=[[0, 0]])

    report = tf_int64.check(compress, rows(2**20), batch=2048, backward=False)
    first, *others, last = str(report).partition("With tf_int64 it\n")[2].splitlines()
    assert "raises" in first and len(report.crossings) == 51
    assert last.startswith(f"{50 - len(others)} more") and len(others) < 25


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
    compiled = tf.function(lambda x: tf.where(x > 0), [rows(1024)], jit_compile=True)
    report = tf_int64.check(compiled, batch=3_000_000, backward=False)
    assert [x.op for x in report.crossings if x.raises] == ["Where"]


def test_so_is_a_form_that_xlas_own_table_refuses():
    def kinds(*shape):
        spec = tf.TensorSpec(shape, tf.float16)
        compiled = tf.function(lambda x: tf.random.shuffle(x), [spec], jit_compile=True)
        report = tf_int64.check(compiled, backward=False)
        return [x.kind for x in report.crossings if x.op == "RandomShuffle"]

    assert (kinds(2**32), kinds(4096, 2**20)) == (["guard"], ["xla"])


def test_a_compiled_function_is_left_to_xla():
    compiled = tf.function(lambda x: tf.nn.relu(x), jit_compile=True, input_signature=[rows(2**20)])
    report = tf_int64.check(compiled, batch=4096, backward=False)
    assert [(x.op, x.kind) for x in report.crossings] == [("Relu", "xla")]


def test_it_says_where_sizes_depend_on_values():
    report = tf_int64.check(lambda x: tf.where(x > 0) + 1, rows(8), batch=2)
    assert "Where" in report.notes[0]
    assert "as far as the check can see" in str(report).splitlines()[0]


def test_a_count_that_wraps_is_named():
    def mean(x):
        return x / tf.cast(tf.reduce_prod(tf.shape(x)), x.dtype)

    report = tf_int64.check(mean, rows(250, 250, 64, dtype=tf.float16), batch=1100, memory=80)
    (raising,) = (x for x in report.crossings if x.raises)
    assert (raising.op, raising.kind) == ("Prod", "count") and "4,400,000,000" in raising.reason
    assert not report.ok and report.memory.largest_batch == 536


def test_a_hash_that_wraps_is_only_noted():
    report = tf_int64.check(lambda x: tf.shape(x)[0] * 1_000_000_007, rows(), batch=5)
    assert report.ok and "wraps without an error" in report.notes[0]


def encoder(keras):
    return keras.Sequential([keras.Input((8,)), keras.layers.Dense(64)])


def contrastive(_, z):
    return tf.reduce_logsumexp(z @ tf.transpose(z), 1)


def test_a_compiled_models_loss_is_checked(keras):
    model = encoder(keras)
    model.compile("sgd", contrastive)
    report = tf_int64.check(model, batch=65_536)
    assert ("MatMul", 2**32) in [(x.op, x.elements) for x in report.crossings]
    assert report.largest_batch == 46_340


def test_so_are_its_metrics_and_its_optimizer(keras):
    def weights(optimizer, **options):
        model = encoder(keras)
        model.compile(optimizer, "sparse_categorical_crossentropy", **options)
        report = tf_int64.check(model, batch=65_536)
        return report.memory.by_role["weight"] // (9 * 64 * 4), bool(report.crossings)

    assert weights("sgd")[1] is False
    assert weights("adam", metrics=[contrastive]) == (3, True)


@pytest.mark.parametrize("asked", [{}, {"jit_compile": False}, {"jit_compile": True}])
def test_the_mode_is_that_of_fit(keras, asked):
    model = encoder(keras)
    model.compile("sgd", "mse", **asked)
    assert tf_int64.check(model, batch=2).jit_compile == bool(model.jit_compile)


def test_a_model_that_is_not_compiled_gets_the_mode_that_it_would(keras):
    for last in keras.layers.Dense(2), keras.layers.LSTM(2):
        model = keras.Sequential([keras.Input((3, 8)), last])
        foreseen = tf_int64.check(model, batch=2).jit_compile
        model.compile("sgd", "mse")
        assert foreseen == bool(model.jit_compile)


@pytest.mark.parametrize("dtype", [tf.bfloat16, tf.dtypes.experimental.float8_e4m3fn])
def test_scalars_of_a_type_that_numpy_lacks(dtype):
    """NumPy can't convert such a tensor itself."""
    captured = tf.cast(2.0, dtype)

    def call(x):
        return x * tf.cast(captured, x.dtype) * tf.cast(tf.cast(3.0, dtype), x.dtype)

    assert tf_int64.check(call, rows(2**20), batch=8).largest_batch == 2047


@pytest.mark.parametrize("policy", ["mixed_bfloat16", "mixed_float16"])
def test_a_model_in_mixed_precision(keras, policy):
    layers = (
        keras.layers.Dense(2**10, dtype=policy),
        keras.layers.GlobalAveragePooling1D(dtype=policy),
    )
    model = keras.Sequential([keras.Input((2**10, 8)), *layers])
    assert tf_int64.check(model, batch=2).largest_batch == 2047


def test_a_function_that_needs_its_batch_is_traced_at_each():
    report = tf_int64.check(lambda x: tf.reshape(x, [x.shape[0] * 2, -1]) + 1, rows(2**20), batch=8)
    assert report.largest_batch == 2047


def test_an_error_has_its_cause(keras):
    with pytest.raises(Exception) as raised:
        tf_int64.check(encoder(keras), rows(9), batch=2)
    assert "incompatible" in first_line(raised.value) and "user code" not in first_line(
        raised.value
    )


def test_the_largest_batch_that_fits_does_and_the_next_does_not():
    def report(batch):
        return tf_int64.check(lambda x: tf.exp(x) * x, rows(2**20), batch=batch, memory=40).memory

    most = report(10).largest_batch
    assert (report(most).fits, report(most + 1).fits, report(1).card) == (True, False, 40 * 2**30)
    assert report(most).tensors[0].shape == (most, 2**20)


def test_the_card_is_by_default_the_one_that_is_present():
    assert tf_int64.check(tf.exp, rows(), batch=1).memory.card == _driver.find().cards[0].memory


def test_a_loop_keeps_each_step_for_its_gradient():
    def recur(x):
        return tf.scan(lambda state, step: tf.tanh(state + step), tf.transpose(x, [1, 0, 2]))[-1]

    both, forward = (tf_int64.check(recur, rows(100, 1024), batch=256, backward=b) for b in (1, 0))
    sequence = 4 * 100 * 1024 * 256
    assert both.notes == [] and 3 * sequence <= forward.memory.peak <= both.memory.peak - sequence


def test_a_loop_keeps_a_weight_only_once():
    weight = tf.Variable(tf.zeros([1024, 1024]))

    def recur(x):
        return tf.scan(lambda state, step: state @ weight + step, tf.transpose(x, [1, 0, 2]))[-1]

    assert tf_int64.check(recur, rows(100, 1024), batch=1).memory.peak < 10 * 4 * 1024**2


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
