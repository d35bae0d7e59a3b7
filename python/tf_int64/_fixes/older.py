"""All that differs for older releases. The other modules are written for the newest.

Each table has the first release that no longer needs, or that first takes, a fix.
"""

import re
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from . import of_batches, of_keras, replicas, wide
from .fix import Edit, Fix, Wrapper

_OPS = "tensorflow.python.ops"


def is_before(version: str, release: str) -> bool:
    def numbers(text: str) -> list[int]:
        return [int(number) for number in re.findall(r"\d+", text)[:3]]

    return numbers(version) < numbers(release)


def _in_one_type(stock: Callable[..., Any], first: Any, second: Any, name: str | None) -> Any:
    """Many gradients take each operand's shape by itself, and only a long one's is int64."""
    if any(getattr(shape, "dtype", None) is tf.int64 for shape in (first, second)):
        with wide.host():
            first, second = tf.cast(first, tf.int64), tf.cast(second, tf.int64)
    return stock(first, second, name)


def _reshaped(gradient: Any, shape: Any) -> Any:
    """An empty batch loses the length of the gathered axis. The static shape stays as it was."""
    if tf.executing_eagerly() or gradient.shape.num_elements() == 0:
        return tf.reshape(gradient, shape)
    result = tf.reshape(gradient, tf.compat.v1.placeholder_with_default(shape, [None]))
    result.set_shape(gradient.shape)
    return result


#: They are applied first, and leave each function as the newest release's fixes expect it.
_TENSORFLOW_BEFORE: dict[str, list[Fix]] = {
    "2.19": [
        Edit(
            f"{_OPS}.array_grad",
            "_GatherV2Grad",
            {
                "shape(params, out_type=ops.dtypes.int64)": "shape(params)",
                "params_shape = math_ops.cast(params_shape, dtypes.int32)": "pass",
            },
        ),
        Edit(
            f"{_OPS}.math_ops",
            "reduced_shape",
            {
                "cast(input_shape, dtypes.int32)": "ops.convert_to_tensor(input_shape)",
                "axes_shape, dtype=dtypes.int32": "axes_shape, dtype=input_shape.dtype",
            },
        ),
    ],
    "2.16": [
        Edit(
            f"{_OPS}.array_grad",
            "_GatherV2Grad",
            {
                "array_ops.transpose(params_grad, invert_transpose_dims)": (
                    "{}; params_grad = _reshaped(params_grad, params_shape) "
                    "if batch_dims and _empty.may_be(params) else params_grad"
                )
            },
            names={"_reshaped": _reshaped},
        )
    ],
    "2.15": [
        Edit(f"{_OPS}.math_grad", "_SumGrad", {"_safe_shape_div(": "_SafeShapeDiv("}),
        # Its other branches take shapes in int32.
        Edit(
            f"{_OPS}.math_grad",
            "SmartBroadcastGradientArgs",
            {"context.executing_eagerly()": "{} or _wide.shape_type(x, y) == dtypes.int64"},
        ),
        Wrapper(f"{_OPS}.gen_array_ops", "broadcast_gradient_args", _in_one_type),
        Edit(
            f"{_OPS}.bincount_ops",
            "bincount",
            {"math_ops.reduce_prod(array_ops.shape(arr))": "array_ops.size(arr)"},
        ),
    ],
}


def for_tensorflow(version: str) -> list[Fix]:
    return [
        fix
        for release, fixes in _TENSORFLOW_BEFORE.items()
        if is_before(version, release)
        for fix in fixes
    ]


def adds_replicas(version: str) -> bool:
    """Whether this Keras adds up the replicas' gradients, where the others average them."""
    return not is_before(version, "3.5") and is_before(version, "3.8")


def misreports_replicas(version: str) -> bool:
    """Whether this Keras's metrics are wrong on several replicas, even with equal shares."""
    return not is_before(version, "3") and is_before(version, "3.10")


#: Keras 3's fixes that have nothing to correct before a release. A name stands for all of the
#: fixes of that function.
_KERAS_SINCE: dict[Fix | str, str] = {
    of_batches.RENORM: "3.14",
    "hanning": "3.11",
    "kaiser": "3.11",
    "blackman": "3.10",
    "hamming": "3.10",
    "signbit": "3.9",
    "scale_loss_for_distribution": "3.8",
    "unscale_loss_for_distribution": "3.8",
    of_batches.BATCH_NORM: "3.5",
    "CompileLoss.call": "3.5",
    "Model._maybe_symbolic_build": "3.5",
    "set_backend": "3.1",
}

#: Keras 3's further fixes, by the behaviour that they cure.
_KERAS_BEFORE: dict[str, dict[str, list[Fix]]] = {
    "3.15": {
        "confusion_counts": [
            Edit(
                "keras.src.metrics.metrics_utils",
                "update_confusion_matrix_variables",
                {"np.prod(pred_shape[1:], axis=0).astype('int32')": "int(np.prod(pred_shape[1:]))"},
            )
        ]
    },
    # `argmax` and `argmin` call it, and its mask would be taken for a count that wraps.
    "3.10": {"positions": [Edit(of_keras.NUMPY, "signbit", {"2147483648": "tf.int32.min"})]},
    "3.8": {
        "unequal_shares": [
            Wrapper("keras.src.losses.loss", "reduce_weighted_values", replicas.weigh_gradient)
        ]
    },
    "3.5": {
        "empty_batches": [
            Edit(
                of_batches.BATCH_NORM.module,
                of_batches.BATCH_NORM.name,
                {"self.moving_mean.assign(": f"{of_batches.AFTER_MOMENTS}; {{}}"}
                | of_batches.KEPT_STATISTICS,
            )
        ],
        "unequal_shares": [
            Edit(
                "keras.src.models.model",
                "Model.train_step",
                {"tape.gradient(loss, trainable_weights)": "_replicas.averaged({})"},
            )
        ],
    },
}


def for_keras(version: str, behaviour: str, newest: list[Fix]) -> list[Fix]:
    """What this release of Keras 3 gets in place of the newest one's fixes for a behaviour."""
    fixes = [*newest]
    for release, further in _KERAS_BEFORE.items():
        if is_before(version, release):
            fixes += further.get(behaviour, [])
    return [
        fix
        for fix in fixes
        if not is_before(version, _KERAS_SINCE.get(fix) or _KERAS_SINCE.get(fix.name, "0"))
    ]
