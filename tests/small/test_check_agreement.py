"""`check` and the run agree on what is refused, at real size. The simulator runs no kernel."""

import json

import pytest

from children import needs_no_gpu, without_kernels

pytestmark = needs_no_gpu

#: Each call, the shape of its float16 input, and whether it is refused without XLA and with it.
#: None is for a mode in which it is not tried.
CALLS = {
    "tf.nn.relu(x)": ([2100, 2**20], False, False),
    "tf.size(x)": ([2100, 2**20], True, True),
    "tf.size(x, tf.int64)": ([2100, 2**20], False, False),
    "tf.reduce_prod(tf.shape(x))": ([1100, 250, 250, 64], True, True),
    "tf.shape(x)[0] * tf.shape(x)[1]": ([2100, 2**20], True, True),
    "tf.shape(x)[0] * 1_000_000_007": ([2100, 2**20], False, False),
    "tf.where(x > 0)": ([2100, 2**20], None, True),
    "tf.unique(x).y": ([2**31 + 6], None, True),
    "tf.random.shuffle(x)": ([2**31 + 6], None, True),
    "tf.math.approx_max_k(x, 2)": ([2**31 + 6], True, True),
    "tf.argmax(x, output_type=tf.int32)": ([2**31 + 6], True, True),
    "tf.argmax(x, 1, output_type=tf.int32)": ([2100, 2**20], False, False),
    "tf.math.top_k(x, 2).values": ([2**31 + 6], True, True),
    "tf.roll(x, 5, 0)": ([2**31 + 6], False, False),
    "tf.split(x, 2)": ([2**32 + 12], False, False),
    "tf.reduce_mean(tf.cast(x, tf.int8))": ([2**31 + 6], None, False),
    "tf.linalg.band_part(x, 1, 1)": ([1, 2**31 + 6], False, False),
    "raw.DebugNumericSummaryV2(input=x, tensor_debug_mode=4)": ([2100, 2**20], False, None),
    "raw.SparseMatrixNNZ(sparse_matrix=raw.DenseToCSRSparseMatrix("
    "dense_input=tf.cast(x, tf.float32), indices=[[0, 0]]))": ([2100, 2**20], True, None),
    "raw.ResizeBilinear(images=x, size=[50000, 50000])": ([1, 2, 2, 1], False, None),
    "raw.ResizeBilinear(images=x, size=[1000, 1000])": ([2500, 2, 2, 1], False, None),
    "raw.SoftmaxCrossEntropyWithLogits(features=x, labels=x)": ([1, 2**31 + 6], False, None),
    "tf.linalg.cholesky(tf.cast(x, tf.float32))": ([46341, 46341], True, True),
    "tf.linalg.cholesky(tf.cast(x, tf.float32))[0]": ([2100, 1024, 1024], False, None),
    "tf.signal.rfft(tf.cast(x, tf.float32))": ([2100, 2**20], False, None),
    "tf.signal.rfft(tf.cast(x, tf.float32))[0]": ([2**28 + 3], True, None),
    "tf.nn.max_pool_with_argmax(x, 2, 2, 'VALID')[0]": ([1, 50000, 50000, 1], False, None),
}
#: Each is the last layer of a model that gives it [batch, 1024, 1024], and its loss.
MODELS = {
    "layers.ReLU(), 'mse'": False,
    "layers.Lambda(lambda x: x / tf.cast(tf.size(x), x.dtype)), 'mse'": True,
    "layers.ReLU(), lambda y, z: z / tf.cast(tf.reduce_prod(tf.shape(z)), z.dtype)": True,
}

SCRIPT = f"""
    import json, keras, tensorflow as tf, tf_int64
    from keras import layers
    from tensorflow import raw_ops as raw

    def is_refused(run):
        try:
            run()
        except (tf.errors.ResourceExhaustedError, tf.errors.InvalidArgumentError) as error:
            assert "OOM when allocating" not in error.message, error.message
            return True
        return False

    def compare(name, report, run):
        tf_int64._runtime.forget_counts()
        print(json.dumps([name, not report.ok, is_refused(run)]), flush=True)
        tf_int64._runtime.forget_counts()

    for text, (shape, *refusals) in {CALLS}.items():
        for xla in (mode for mode in (False, True) if refusals[mode] is not None):
            call, spec = eval(f"lambda x: {{text}}"), tf.TensorSpec(shape, tf.float16)
            function = tf.function(call, jit_compile=xla, autograph=False)
            report = tf_int64.check(function, spec, backward=False)
            x = tf.broadcast_to(tf.zeros([], tf.float16), tf.constant(shape, tf.int64))
            compare(f"{{text}} {{xla}}", report, lambda: function(x))

    for text in {list(MODELS)}:
        for xla in False, True:
            last, loss = eval(text)
            wide = [layers.Dense(1024), layers.RepeatVector(1024)]
            model = keras.Sequential([keras.Input((4,)), *wide, last])
            model.compile("sgd", loss, jit_compile=xla)
            x, y = tf.zeros([2100, 4]), tf.zeros([2100, 1, 1])
            report = tf_int64.check(model, batch=2100, labels=y)
            compare(f"{{text}} {{xla}}", report, lambda: model.train_on_batch(x, y))
"""
EXPECTED = {
    f"{text} {xla}": refusals[xla]
    for text, (_, *refusals) in CALLS.items()
    for xla in (False, True)
    if refusals[xla] is not None
} | {f"{text} {xla}": refused for text, refused in MODELS.items() for xla in (False, True)}


@pytest.fixture(scope="module")
def verdicts():
    child = without_kernels(SCRIPT, XLA_FLAGS="--xla_gpu_autotune_level=0")
    return {name: both for name, *both in map(json.loads, child.stdout.splitlines())}


@pytest.mark.parametrize("name", EXPECTED)
def test_check_foresees_whether_the_run_is_refused(name, verdicts):
    foreseen, refused = verdicts[name]
    assert foreseen == refused == EXPECTED[name]
