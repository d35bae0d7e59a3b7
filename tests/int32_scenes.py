"""Calls that count a large tensor's elements in Python, each with the shapes of its inputs."""

import keras
import tensorflow as tf

from installed_keras import KERAS_2, KERAS_3
from tf_int64._fixes import older, probes
from tf_int64._fixes.shape_walk import with_gradient

IMAGES, LOGITS, VOLUMES = [1024, 250, 250, 64], [64, 1024, 50257], [3072, 1024, 1024, 1]
VECTOR, ONE_SAMPLE = [2**32 + 5], [2, 4096, 4096, 200]


def _spread(make):
    """`make` gets a shape in which an int32 tensor stands beside a large number."""
    return lambda x: make([tf.shape(x)[0], x.shape[1:].num_elements()])


def _two_sums(x):
    """Of a long axis: whole, and if its length is known, by an axis that counts from the end."""
    flat = tf.reshape(x, [-1])
    return tf.reduce_sum(flat) + (tf.reduce_sum(flat, -1) if flat.shape[0] else 0)


def _flattened(x):
    by_hand = tf.reshape(x, [tf.shape(x)[0], x.shape[1:].num_elements()])
    return by_hand + keras.layers.Flatten()(x)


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
    "gen_array_ops.tile": (_spread(lambda shape: tf.tile([[1.0]], shape)), ONE_SAMPLE),
    "broadcast_to": (_spread(lambda shape: tf.broadcast_to(1.0, shape)), ONE_SAMPLE),
    "ones": (lambda x: tf.ones([tf.size(x, tf.int64)]), IMAGES),
    "zeros": (lambda x: tf.zeros([tf.size(x, tf.int64)]), IMAGES),
    "reshape": (with_gradient(_flattened), ONE_SAMPLE),
    "scatter_nd": (lambda x: x + tf.scatter_nd([[1]], [1.0], x.shape.as_list()), VECTOR),
    "reduced_shape": (with_gradient(lambda x: tf.reduce_sum(x, 0)), [2, *VECTOR]),
    "_SumGrad": (with_gradient(_two_sums), IMAGES),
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
    "ops.bincount_ops.bincount": (lambda x: tf.math.bincount(tf.cast(x > 0, tf.int32)), IMAGES),
    "clip_by_average_norm": (lambda x: tf.compat.v1.clip_by_average_norm(x, 1.0), IMAGES),
    "losses_impl._num_elements": (
        lambda x: tf.compat.v1.losses.compute_weighted_loss(
            x, reduction="weighted_sum_over_batch_size"
        ),
        IMAGES,
    ),
    "mean": (_v1_mean, IMAGES),
    "losses_utils._num_elements": probes.loss_counts(KERAS_2),
    "apply_valid_mask": probes.masked_loss_counts(KERAS_2),
    "utils.metrics_utils.update_confusion_matrix_variables": probes.confusion_counts(KERAS_2),
    "Reduce.update_state": probes.mean_counts(KERAS_2),
    "R2Score.update_state": probes.r2_counts(KERAS_2),
    "LayerNormalization.call": probes.layer_norm_counts(KERAS_2),
}
if KERAS_3:
    SCENES |= {
        "reduce_values": probes.loss_counts(keras),
        "apply_mask": probes.masked_loss_counts(keras),
        "metrics.metrics_utils.update_confusion_matrix_variables": probes.confusion_counts(keras),
        "take": (lambda x: keras.ops.take(x, tf.constant([-1])), VECTOR),
    }
if older.is_before(tf.__version__, "2.15"):
    SCENES["broadcast_gradient_args"] = with_gradient(lambda x: x / tf.reduce_max(x)), VECTOR
