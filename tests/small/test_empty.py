"""Empty and degenerate shapes, forward and backward."""

import json

import numpy as np
import pytest
import tensorflow as tf

from children import COMMAND, on_gpu, run
from hidden_sizes import _block_lstm
from installed_keras import KERAS_2, KERAS_3, NAMES
from on_device import soft_placement, tensor
from tf_int64_verify import command, worker

LIBRARIES = pytest.mark.parametrize("library", [x for x in (KERAS_3, KERAS_2) if x], ids=NAMES)

COMPILERS = pytest.mark.parametrize("xla", [False, True], ids=["graph", "xla"])


@pytest.mark.parametrize(
    "job", command.select([], ["empty"], False, False, ["eager"]), ids=lambda job: job.case
)
def test_case(job):
    result = worker.run_job(job)
    assert result.status in ("right", "skipped"), result.detail


#: Stock's translations of these fail on an empty tensor.
UNDER_XLA = [
    "AvgPoolGrad",
    "Conv2DBackpropFilter/float32",
    "Conv2DBackpropInput/float32",
    "Conv3DBackpropFilterV2",
    "Conv3DBackpropInputV2",
    "DenseBincount/large-output",
    "DepthwiseConv2dNativeBackpropFilter/float16",
    "DepthwiseConv2dNativeBackpropInput",
    "DynamicPartition",
    "ExtractImagePatches",
    "GatherV2/batched",
    "InTopKV2",
    "MaxPoolGrad",
    "MaxPoolGradV2",
    "MirrorPad",
    "Multinomial",
    "SparseToDense/int8",
    "StridedSliceGrad",
    "TridiagonalMatMul",
    "AssignAddVariableOp",
]


@pytest.mark.parametrize(
    "job",
    command.select([*UNDER_XLA, "IRFFT2D", "RFFT"], ["empty"], False, False, ["xla"]),
    ids=lambda job: job.case,
)
def test_case_under_xla(job):
    result = worker.run_job(job)
    assert result.status == "right", result.detail


@pytest.mark.long
def test_every_case_under_xla():
    run(COMMAND, "verify", "--size=empty", "--xla")


@pytest.mark.long
def test_stock_fails_those_cases_under_xla():
    options = "--size=empty", "--xla", "--stock", "--json"
    rows = json.loads(run(COMMAND, "verify", *UNDER_XLA, *options, check=False).stdout)["results"]
    failed = {row["op"] for row in rows if row["status"] not in ("right", "skipped")}
    assert failed == {name.partition("/")[0] for name in UNDER_XLA}


@pytest.mark.long
def test_stock_fails_the_sweep():
    expected = {
        "DepthwiseConv2dNativeBackpropFilter/float16": "wrong",
        "RFFT/float32": "wrong",
        "LRN/by-row/float32": "crashed",
    }
    options = "--size=empty", "--mode=eager", "--stock", "--json"
    rows = json.loads(run(COMMAND, "verify", *expected, *options, check=False).stdout)["results"]
    assert {row["case"]: row["status"] for row in rows} == expected


#: A layer of `layers`, and the shapes of its input and its output.
LAYERS = {
    "batch norm and convolution": (
        lambda layers: [layers.BatchNormalization(), layers.Conv2D(8, 3)],
        [0, 28, 28, 1024],
        [0, 26, 26, 8],
    ),
    "batch norm without pixels": (lambda x: [x.BatchNormalization()], [2, 0, 4, 2], [2, 0, 4, 2]),
    "batch norm of rows": (lambda x: [x.BatchNormalization()], [0, 3], [0, 3]),
    "batch renorm": (lambda x: [x.BatchNormalization(renorm=True)], [0, 3], [0, 3]),
    "transposed convolution": (
        lambda x: [x.Conv2DTranspose(16, 5, 2, "same")],
        [0, 7, 7, 1],
        [0, 14, 14, 16],
    ),
    "3D pooling": (lambda x: [x.MaxPool3D()], [0, 10, 640, 480, 1], [0, 5, 320, 240, 1]),
    "3D convolutions": (
        lambda x: [x.Conv3D(2, 3, padding="same"), x.Conv3DTranspose(2, 3, padding="same")],
        [2, 0, 4, 4, 2],
        [2, 0, 4, 4, 2],
    ),
    "depthwise": (lambda x: [x.DepthwiseConv2D(3)], [0, 4, 4, 2], [0, 2, 2, 2]),
    "no pixels left": (lambda x: [x.Conv2D(4, 1)], [10, 0, 0, 288], [10, 0, 0, 4]),
    "no window fits": (lambda x: [x.Conv2D(2, 3)], [2, 2, 2, 2], [2, 0, 0, 2]),
    "no window fits a volume": (lambda x: [x.Conv3D(2, 3)], [2] * 5, [2, 0, 0, 0, 2]),
    "no pool fits": (lambda x: [x.MaxPool2D(3, 1)], [2] * 4, [2, 0, 0, 2]),
}


@LIBRARIES
@COMPILERS
@pytest.mark.parametrize("name", LAYERS)
def test_gradients_are_zero_and_statistics_stay(library, name, xla):
    make, shape, result = LAYERS[name]
    model = library.Sequential([library.Input([None] * (len(shape) - 2) + shape[-1:])])
    for layer in make(library.layers):
        model.add(layer)
    for statistic in model.non_trainable_weights:
        statistic.assign(statistic + 0.37)
    before = model.get_weights()

    signature = [tf.TensorSpec([None, *model.input_shape[1:]])]

    @tf.function(input_signature=signature, autograph=False, jit_compile=xla)
    def step(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = model(x, training=True)
        return y, tape.gradient(y, [x, *model.trainable_weights])

    with soft_placement():
        y, gradients = step(tensor(shape))
    assert y.shape == result
    for gradient, weight in zip(gradients, [tensor(shape), *model.trainable_weights], strict=True):
        np.testing.assert_array_equal(gradient, np.zeros(weight.shape, "float32"), strict=True)
    for now, then in zip(model.get_weights(), before, strict=True):
        np.testing.assert_array_equal(now, then)


@pytest.mark.parametrize(
    ("op", "layout", "shape"),
    [
        ("Conv2D", "NHWC", [10, 0, 0, 2]),
        ("Conv2D", "NCHW", [10, 2, 5, 0]),
        ("Conv3D", "NDHWC", [10, 5, 0, 5, 2]),
        ("Conv", "CHANNELS_LAST", [10, 0, 5, 2]),
        ("DepthwiseConv2dNative", "NHWC", [10, 5, 0, 2]),
    ],
)
@COMPILERS
def test_a_stride_does_not_hide_a_negative_size(op, layout, shape, xla):
    sides = len(shape) - 2

    def convolve(window, padding):
        def call(x):
            return getattr(tf.raw_ops, op)(
                input=x,
                filter=tf.ones([window] * sides + [2, 2]),
                strides=[1, 1, 2, 2] if layout == "NCHW" else [1, *[2] * sides, 1],
                padding=padding,
                data_format=layout,
            )

        signature = [tf.TensorSpec([None] * len(shape))]
        with tf.device("/GPU:0"):
            return tf.function(call, signature, autograph=False, jit_compile=xla)(tensor(shape))

    with pytest.raises(tf.errors.InvalidArgumentError, match="shrunk to nothing"):
        convolve(3, "VALID")
    assert 0 in convolve(2, "VALID").shape
    assert 0 in convolve(3, "SAME").shape


def test_the_fused_batch_norm_op_hands_on_the_moving_statistics():
    ones, moving = tensor([2]), tf.constant([3.0, 5.0])
    with tf.device("/GPU:0"):
        _, *statistics = tf.raw_ops.FusedBatchNormV3(
            x=tensor([0, 4, 4, 2]),
            scale=ones,
            offset=ones,
            mean=moving,
            variance=2 * moving,
            exponential_avg_factor=0.1,
        )
    np.testing.assert_array_equal(statistics[:2], [[3, 5], [6, 10]])


@LIBRARIES
@pytest.mark.parametrize("name", ["LSTM", "GRU"])
@COMPILERS
def test_no_time_steps_raise_or_leave_the_state(library, name, xla):
    layer = getattr(library.layers, name)(2)
    call = tf.function(layer, [tf.TensorSpec([None, None, 3])], autograph=False, jit_compile=xla)
    if xla and library is KERAS_2:
        with soft_placement():
            np.testing.assert_array_equal(call(tensor([2, 0, 3])), np.zeros([2, 2]))
        return
    for device in "/CPU:0", "/GPU:0":
        with soft_placement(), tf.device(device), pytest.raises(tf.errors.InvalidArgumentError):
            call(tensor([2, 0, 3], device=device))


@pytest.mark.parametrize(
    ("call", "shape"),
    [
        (lambda x: tf.gather(x, [[0] * 5] * 4), [4, 5, 3]),
        (lambda x: tf.gather(tf.transpose(x), [[0] * 5] * 3, axis=1, batch_dims=1), [3, 5]),
        (lambda x: tf.gather_nd(x, [[0, 1]] * 4), [4]),
        (
            lambda x: tf.raw_ops.TensorStridedSliceUpdate(
                input=x, begin=[0], end=[0], strides=[1], value=x
            ),
            [0, 3],
        ),
    ],
)
def test_xla_reads_zeros_from_an_empty_table_and_updates_nothing(call, shape):
    with tf.device("/GPU:0"):
        got = tf.function(call, jit_compile=True, autograph=False)(tensor([0, 3]))
    np.testing.assert_array_equal(got, np.zeros(shape, "float32"), strict=True)


def test_xla_gathers_no_values_for_an_empty_batch_of_indices():
    specs = [tf.TensorSpec([None, 3]), tf.TensorSpec([None, 1], tf.int32)]
    gather = tf.function(lambda x, i: tf.gather(x, i, batch_dims=1), specs, jit_compile=True)
    with soft_placement():
        assert gather(tensor([2, 3]), tf.zeros([0, 1], tf.int32)).shape == [0, 1]


def test_xla_compiles_a_branch_or_a_loop_that_an_empty_tensor_keeps_from_running():
    @tf.function(jit_compile=True, autograph=False)
    def step(x):
        first = tf.cond(tf.size(x) > 0, lambda: tf.gather_nd(x, [0, 1]), lambda: 7.0)
        return first, tf.map_fn(tf.reduce_sum, x)

    with soft_placement():
        first, sums = step(tensor([0, 3]))
    assert (first, sums.shape) == (7, [0])


@pytest.mark.parametrize("shape", [[2**40, 2**40], [2**31, 2**31, 4], [3, -2]])
def test_a_shape_that_overflows_or_is_negative_raises(shape):
    one = tensor([1] * len(shape))
    calls = [
        lambda shape: tf.zeros(shape),
        lambda shape: tf.fill(shape, 1.5),
        lambda shape: tf.random.normal(shape),
        lambda shape: tf.random.stateless_uniform(shape, [1, 2]),
        lambda shape: tf.broadcast_to(one, shape),
        lambda shape: tf.tile(one, shape),
        lambda shape: tf.reshape(one, shape),
        lambda shape: tf.pad(one, tf.stack([shape, shape], 1)),
        lambda shape: tf.scatter_nd(tf.zeros([1, one.ndim], tf.int64), [1.0], shape),
        lambda shape: tf.sparse.to_dense(tf.SparseTensor([[0] * one.ndim], [1.0], shape)),
    ]
    for call in calls:
        with soft_placement(), pytest.raises((tf.errors.InvalidArgumentError, ValueError)):
            call(tf.constant(shape, tf.int64))
    assert tf.reduce_sum(one * 0 + 1) == 1


@pytest.mark.long
def test_inception_on_images_that_shrink_to_nothing_raises():
    on_gpu("""
    import keras, pytest, tensorflow as tf, tf_int64
    model = keras.applications.InceptionV3(weights=None, include_top=False, pooling="avg")
    images = tf.ones([2, 41, 41, 3])
    with pytest.raises(ValueError, match="empty output|Negative dimension"):
        model(images, training=True)

    def step(x):
        with tf.GradientTape() as tape:
            y = model(x, training=True)
        return y, tape.gradient(y, model.trainable_weights)

    for xla in False, True:
        with pytest.raises(tf.errors.InvalidArgumentError, match="shrunk to nothing"):
            tf.function(step, [tf.TensorSpec([None, None, None, 3])], jit_compile=xla)(images)
    assert tf.reduce_sum(images) == 2 * 41 * 41 * 3
    """)


@pytest.mark.parametrize("stop", [0, 3])
def test_a_block_lstm_that_stops_early_writes_its_later_gates(stop):
    with soft_placement():
        for got, whole in zip(_block_lstm(4, 8, stop), _block_lstm(4, 8, 4), strict=True):
            np.testing.assert_array_equal(
                got, np.where(np.arange(4)[:, None, None] < stop, whole, 0)
            )
