"""Has TensorFlow's gradients take shapes in int64 where an axis of unknown length may be long."""

import contextlib
import functools
from collections.abc import Callable, Iterable
from typing import Any

import tensorflow as tf
from tensorflow.python.framework import ops

from . import lengths, wide
from .fix import Edit, Fix, wraps

Stock = Callable[..., Any]

_OPS, _DATA = "tensorflow.python.ops", "tensorflow.python.data.ops"


def _is_tensorflows(gradient: Any) -> bool:
    """A program's own gradient keeps its types. Control flow's comes here for each op inside."""
    module = getattr(gradient, "__module__", None) or ""
    return module.startswith(f"{_OPS}.") and module.endswith("_grad")


def _differentiate(gradient: Any, tensors: Iterable[Any], run: Callable[[], Any]) -> Any:
    if _is_tensorflows(gradient) and any(map(lengths.may_be_long, tensors)):
        # A few gradients can't be built from int64 shapes. They raise if the axis does get long.
        with contextlib.suppress(TypeError, ValueError), wide.int64_shapes():
            return run()
    return run()


def _for_tape(gradient: Any, op: Any, *of_outputs: Any) -> Any:
    run = functools.partial(gradient, op, *of_outputs)
    return _differentiate(gradient, [*(op.inputs or ()), *of_outputs], run)


FIXES: list[Fix] = [
    Edit(
        "tensorflow.python.eager.backprop",
        "_gradient_function",
        {
            "grad_fn(mock_op, *out_grads)": (
                "{} if context.executing_eagerly() else _for_tape(grad_fn, mock_op, *out_grads)"
            )
        },
        names={"_for_tape": _for_tape},
    ),
    Edit(
        f"{_OPS}.gradients_util",
        "_DefaultGradYs",
        {"array_ops.shape(y": "{}, out_type=_wide.count_type(y)"},
    ),
]


@wraps(FIXES, f"{_OPS}.gradients_util", "_MaybeCompile")
def _for_graph(stock: Stock, scope: str, op: Any, function: Any, run: Callable[[], Any]) -> Any:
    if function is None:
        tensors = [*op.inputs, *op.outputs]
        run = functools.partial(_differentiate, ops.get_gradient_function(op), tensors, run)
    return stock(scope, op, function, run)


@wraps(FIXES, f"{_OPS}.array_ops", "shape_n")
def _shapes(stock: Stock, tensors: Any, out_type: Any, name: str | None) -> Any:
    return stock(tensors, tf.int64 if wide.shapes_are_int64.get() else out_type, name)


@wraps(FIXES, f"{_DATA}.batch_op", "_batch")
@wraps(FIXES, f"{_DATA}.padded_batch_op", "_padded_batch")
@wraps(FIXES, f"{_DATA}.rebatch_op", "_rebatch")
def _batch(stock: Stock, dataset: Any, size: Any, *others: Any) -> Any:
    batched = stock(dataset, size, *others)
    lengths.note_batch(size)
    return batched


@wraps(FIXES, f"{_DATA}.concatenate_op", "_concatenate")
def _concatenate(stock: Stock, first: Any, *others: Any) -> Any:
    """Keras makes batches of an array this way: the full ones, and then the last."""
    joined = stock(first, *others)
    for spec in tf.nest.flatten(first.element_spec):
        if isinstance(spec, tf.TensorSpec) and spec.shape.rank and spec.shape[0]:
            lengths.note_batch(spec.shape[0])
    return joined
