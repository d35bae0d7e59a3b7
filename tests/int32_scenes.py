"""Calls that count a large tensor's elements in Python, each with the shapes of its inputs."""

import keras
import tensorflow as tf
import tf_keras
from keras.src.backend.common import masking

IMAGES, LOGITS, VOLUMES = [1024, 250, 250, 64], [64, 1024, 50257], [3072, 1024, 1024, 1]
VECTOR, ONE_SAMPLE = [2**32 + 5], [2, 4096, 4096, 200]


def with_gradient(call):
    def run(x, *others):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = call(x, *others)
        return y, tf.convert_to_tensor(tape.gradient(y, x))

    return run


def _layer_norm():
    layer = tf_keras.layers.LayerNormalization(axis=[1, 2, 3], center=False, scale=False)
    layer.build([None, *ONE_SAMPLE[1:]])
    return layer


def _r2_score():
    score = tf_keras.metrics.R2Score()
    score.build([None, 1000], [None, 1000])
    return lambda x: score(x, x + 1)


def _masked(library):
    def run(x):
        y, mask = x + 1, x[..., 0] > 0
        if library is keras:
            masking.set_keras_mask(y, mask)
        else:
            y._keras_mask = mask
        return library.losses.MeanSquaredError()(x, y)

    return run


def _spread(make):
    """`make` gets a shape in which an int32 tensor stands beside a large number."""
    return lambda x: make([tf.shape(x)[0], x.shape[1:].num_elements()])


def _precision(library):
    metric = library.metrics.Precision()
    return lambda x: metric(x > 1, tf.sigmoid(x))


def _first(x, count):
    return tf.zeros([tf.shape(x)[0], x.shape[1], count], tf.int32)


def _v1_mean(x):
    with tf.variable_creator_scope(lambda _, **__: _TOTAL):
        return tf.compat.v1.metrics.mean(x)[1]


_TOTAL, _GENERATOR = tf.Variable(0.0), tf.random.Generator.from_seed(1)

#: The name of the function whose fix each needs, the call, and its input's shape.
SCENES = {
    "shape": (lambda x: tf.zeros(tf.compat.v1.shape(x)), VECTOR),
    "shape_v2": (lambda x: tf.zeros(tf.shape(x)), VECTOR),
    "_GatherNdGrad": (with_gradient(lambda x: tf.gather_nd(x, [[1, 1]])), [2, *VECTOR]),
    "_PadGrad": (with_gradient(lambda x: tf.pad(x, [[1, 2]])), VECTOR),
    "_SliceGrad": (with_gradient(lambda x: tf.slice(x, [1], [2])), VECTOR),
    "_StridedSliceGrad": (with_gradient(lambda x: x[1:]), VECTOR),
    "_TileGrad": (with_gradient(lambda x: tf.tile(x, [2])), VECTOR),
    "array_like_impl": (lambda x: tf.zeros_like(tf.reshape(x, [-1]), tf.bool), IMAGES),
    "ones_like_impl": (lambda x: tf.compat.v1.ones_like(tf.reshape(x, [-1])), IMAGES),
    "_GetBatchIndices": (
        with_gradient(lambda x: tf.gather(x, tf.zeros_like(x, tf.int32), batch_dims=1)),
        [*VECTOR, 2],
    ),
    "fill": (_spread(lambda shape: tf.fill(shape, 1.0)), ONE_SAMPLE),
    "tile": (_spread(lambda shape: tf.tile([[1.0]], shape)), ONE_SAMPLE),
    "broadcast_to": (_spread(lambda shape: tf.broadcast_to(1.0, shape)), ONE_SAMPLE),
    "ones": (lambda x: tf.ones([tf.size(x, tf.int64)]), IMAGES),
    "zeros": (lambda x: tf.zeros([tf.size(x, tf.int64)]), IMAGES),
    "metrics.metrics_utils.update_confusion_matrix_variables": (_precision(keras), VOLUMES),
    "utils.metrics_utils.update_confusion_matrix_variables": (_precision(tf_keras), VOLUMES),
    "reshape": (with_gradient(keras.layers.Flatten()), ONE_SAMPLE),
    "scatter_nd": (lambda x: x + tf.scatter_nd([[1]], [1.0], x.shape.as_list()), VECTOR),
    "reduced_shape": (with_gradient(lambda x: tf.reduce_sum(x, 0)), [2, *VECTOR]),
    "_SumGrad": (with_gradient(lambda x: tf.reduce_sum(tf.reshape(x, [-1]))), IMAGES),
    "SmartBroadcastGradientArgs": (
        with_gradient(lambda x: tf.reduce_max(x, 1, keepdims=True) * x),
        [2, *VECTOR],
    ),
    "_ReshapeGrad": (
        with_gradient(
            lambda x: tf.expand_dims(
                tf.reshape(tf.reshape(x, [tf.shape(x)[0] // 2, -1]), [-1, 5]), 0
            )
        ),
        ONE_SAMPLE,
    ),
    "boolean_mask": (with_gradient(lambda x: tf.boolean_mask(x, x > 0)), IMAGES),
    "repeat_with_axis": (with_gradient(lambda x: tf.repeat(x, 2)), [400, *IMAGES[1:]]),
    "tensordot": (with_gradient(lambda x: tf.tensordot(x, tf.ones([1, 2]), 1)), VOLUMES),
    "_MeanGrad": (with_gradient(tf.reduce_mean), [1040, 128, 128, 128, 1]),
    "_ProdGrad": (with_gradient(tf.reduce_prod), IMAGES),
    "_TopKGrad": (with_gradient(lambda x: tf.math.top_k(x, 5).values), LOGITS),
    "_GatherV2Grad": (with_gradient(lambda x: tf.gather(x, _first(x, 3), batch_dims=2)), LOGITS),
    "_BatchGatherGrad": (with_gradient(lambda x: tf.gather(x, _first(x, 1), batch_dims=2)), LOGITS),
    "per_image_standardization": (tf.image.per_image_standardization, ONE_SAMPLE),
    "Generator._prepare_key_counter": (lambda x: _GENERATOR.normal(tf.shape(x)), IMAGES),
    "clip_by_average_norm": (lambda x: tf.compat.v1.clip_by_average_norm(x, 1.0), IMAGES),
    "losses_impl._num_elements": (
        lambda x: tf.compat.v1.losses.compute_weighted_loss(
            x, reduction="weighted_sum_over_batch_size"
        ),
        IMAGES,
    ),
    "mean": (_v1_mean, IMAGES),
    "reduce_values": (
        with_gradient(lambda x: keras.losses.MeanSquaredError()(x - 1, 2 * x)),
        VOLUMES,
    ),
    "apply_mask": (_masked(keras), VOLUMES),
    "losses_utils._num_elements": (
        with_gradient(lambda x: tf_keras.losses.MeanSquaredError()(x - 1, 2 * x)),
        VOLUMES,
    ),
    "apply_valid_mask": (_masked(tf_keras), VOLUMES),
    "Reduce.update_state": (tf_keras.metrics.Mean(), IMAGES),
    "R2Score.update_state": (_r2_score(), [2**22, 1000]),
    "LayerNormalization.call": (_layer_norm(), ONE_SAMPLE),
}
