"""The fixes to int32 arithmetic in Keras 3 and in tf-keras, by the behaviour that they cure."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from . import wide
from .fix import Edit, Fix, Wrapper
from .of_arguments import checking

NUMPY = "keras.src.backend.tensorflow.ops.numpy keras.src.backend.tensorflow.numpy"


def _count(name: str) -> dict[str, str]:
    return {
        f"ops.prod(ops.convert_to_tensor(ops.shape({name}), dtype='int32'))": (
            f"_wide.size({name}) if _wide.may_be_large({name}) else {{}}"
        )
    }


def _size(name: str) -> dict[str, str]:
    return {f"tf.size({name}": f"{{}}, out_type=_wide.count_type({name})"}


def _take(stock: Callable[..., Any], x: Any, indices: Any, axis: int | None) -> Any:
    """Keras adds the axis's length to a negative index, in that index's type."""
    if wide.has_long_axis(x, axis):
        indices = tf.cast(indices, tf.int64)
    return stock(x, indices, axis)


def _nonzero(stock: Callable[..., Any], x: Any) -> Any:
    if wide.shape_type(x) == tf.int32:
        return stock(x)
    return tf.unstack(tf.where(tf.cast(x, tf.bool)), x.shape.rank, axis=1)


def _count_nonzero(stock: Callable[..., Any], x: Any, axis: Any) -> Any:
    return tf.math.count_nonzero(x, axis) if wide.has_long_axis(x, axis) else stock(x, axis)


def _tile(stock: Callable[..., Any], x: Any, repeats: Any) -> Any:
    """Keras 3.12 takes the repeats and the shape as int32."""
    has_all_axes = isinstance(repeats, list | tuple) and len(repeats) == getattr(x, "ndim", None)
    if has_all_axes and isinstance(x, tf.Tensor):
        stacked = wide.stack(repeats)
        if stacked is not repeats or wide.may_be_large(x):
            return tf.tile(x, stacked)
    return stock(x, repeats)


_PREDICTIONS = {
    "num_predictions * num_labels": (
        "_wide.product([num_predictions, num_labels]) if _wide.may_be_large(y_pred) else {}"
    )
}
_WIDE_POSITION = {"'int32'": "('int64' if _wide.has_long_axis(x, axis) else {})"}

CURES: dict[str, list[Fix]] = {
    "loss_counts": [
        Edit("keras.src.losses.loss", "reduce_values", _count("values")),
        Wrapper("tf_keras.src.utils.losses_utils", "_num_elements", wide.size_in_own_type),
    ],
    "masked_loss_counts": [
        Edit("keras.src.losses.loss", "apply_mask", _count("mask")),
        Edit("tf_keras.src.utils.losses_utils", "apply_valid_mask", _size("mask")),
    ],
    "confusion_counts": [
        Edit("keras.src.metrics.metrics_utils", "update_confusion_matrix_variables", _PREDICTIONS),
        Wrapper(NUMPY, "tile", _tile),
        Edit(
            "tf_keras.src.utils.metrics_utils",
            "update_confusion_matrix_variables",
            _PREDICTIONS | {"tf.stack(thresh_tiles)": "thresh_tiles"},
        ),
    ],
    "mean_counts": [
        Edit("tf_keras.src.metrics.base_metric", "Reduce.update_state", _size("values"))
    ],
    # The count is stored in int32, and only the adjusted score reads it.
    "r2_counts": [
        Edit(
            "tf_keras.src.metrics.regression_metrics",
            "R2Score.update_state",
            {
                "tf.size(y_true)": "{} if self.num_regressors else "
                "tf.cast(tf.minimum(_wide.size(y_true), 2**31 - 1), 'int32')"
            },
        )
    ],
    "layer_norm_counts": [
        Edit(
            "tf_keras.src.layers.normalization.layer_normalization",
            "LayerNormalization.call",
            {
                f"tf.reduce_prod(tensor_shape[{axes}])": (
                    f"_wide.product(tensor_shape[{axes}], _wide.count_type(inputs))"
                )
                for axes in (":axis[0]", "axis[0]:")
            },
        )
    ],
    "lengths": [
        checking(NUMPY, "pad", "pad_width"),
        *(checking(NUMPY, window, "x") for window in ("blackman", "hamming", "hanning", "kaiser")),
    ],
    "positions": [
        Wrapper(NUMPY, "take", _take),
        Wrapper(NUMPY, "nonzero", _nonzero),
        Wrapper(NUMPY, "count_nonzero", _count_nonzero),
        Edit(NUMPY, "argmax", _WIDE_POSITION),
        Edit(NUMPY, "argmin", _WIDE_POSITION),
    ],
}
