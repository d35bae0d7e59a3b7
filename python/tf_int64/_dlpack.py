"""Reads and allocates the GPU tensors of other libraries, without importing those libraries."""

import contextlib
import sys
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from . import _pytorch

if TYPE_CHECKING:
    from ._kernels import Tensor

# TensorFlow ends the process when it is asked to export some of its other types.
_TENSORFLOW_TYPES = (
    *("bool", "bfloat16", "float16", "float32", "float64", "complex64", "complex128"),
    *("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"),
)


def _is_tensorflow(tensor: object) -> bool:
    tf = sys.modules.get("tensorflow")
    return tf is not None and isinstance(tensor, tf.Tensor | tf.Variable)


def _check_tensorflow(tensor: Any) -> None:
    tf = sys.modules["tensorflow"]
    if tf.is_symbolic_tensor(tensor) or not tf.executing_eagerly():
        raise TypeError("tf_int64.ops runs eagerly; in a tf.function, use TensorFlow's own op")
    if tensor.dtype.name not in _TENSORFLOW_TYPES:
        raise TypeError(
            f"expected a tensor of {', '.join(_TENSORFLOW_TYPES)}, not {tensor.dtype.name}"
        )


def _capsule(tensor: Any) -> Any:
    if _is_tensorflow(tensor):
        _check_tensorflow(tensor)
        tf = sys.modules["tensorflow"]
        return tf.experimental.dlpack.to_dlpack(tf.convert_to_tensor(tensor))
    if _pytorch.is_tensor(tensor):
        return _pytorch.export(_pytorch.plain(tensor))
    if hasattr(tensor, "__dlpack__"):
        return tensor.__dlpack__()
    if type(tensor).__name__ == "PyCapsule":
        return tensor
    raise TypeError(f"expected a GPU tensor that supports DLPack, not {type(tensor).__name__}")


def view(tensor: Any) -> "Tensor":
    """The memory of a DLPack capsule, or of an object that exports one.

    For a variable or a PyTorch view it may be a copy's, so what is to be written needs `writing`.
    """
    from ._kernels import Tensor

    try:
        return Tensor(_capsule(tensor))
    except BufferError as error:
        raise TypeError(f"DLPack can't describe this {type(tensor).__name__}: {error}") from error


def check_writable(out: Any) -> None:
    """A `tf.Tensor` may share its memory, and keeps the copy that the host has once read."""
    if _is_tensorflow(out) and not isinstance(out, sys.modules["tensorflow"].Variable):
        raise TypeError("a tf.Tensor can't be written; leave `out` out, or give a tf.Variable")


@contextlib.contextmanager
def writing(out: Any, shape: Sequence[int]) -> Iterator["Tensor"]:
    """Gives memory whose values `out` has after the block. An open shape becomes `shape`."""
    if _pytorch.is_tensor(out):
        with _pytorch.writing(out) as target:
            yield view(target)
    elif _is_tensorflow(out) and isinstance(out, sys.modules["tensorflow"].Variable):
        # A read of a variable is either a copy, or memory that earlier reads share.
        _check_tensorflow(out)
        if not out.shape.is_compatible_with(shape):
            raise ValueError(f"out has shape {out.shape}, but the result has shape {list(shape)}")
        staged = empty_like(out, shape)
        yield view(staged)
        out.assign(staged)
    else:
        yield view(out)


def empty_like(tensor: Any, shape: Sequence[int]) -> Any:
    """An unwritten tensor of `tensor`'s library, type and device."""
    if _is_tensorflow(tensor):
        with sys.modules["tensorflow"].device(tensor.device):
            return tensorflow_empty(shape, tensor.dtype)
    if hasattr(tensor, "new_empty"):  # PyTorch
        return tensor.new_empty(tuple(shape))
    cupy = sys.modules.get("cupy")
    if cupy is not None and isinstance(tensor, cupy.ndarray):
        with tensor.device:
            return cupy.empty(shape, tensor.dtype)
    raise TypeError(f"can't allocate a {type(tensor).__name__}: pass the result's memory as `out`")


def tensorflow_empty(shape: Sequence[int], dtype: Any) -> Any:
    """A new TensorFlow tensor on the current device."""
    tf = sys.modules["tensorflow"]
    # Empty launches nothing, but takes only int32 dimensions and some of the types.
    if max(shape, default=0) < 2**31 and (dtype.is_floating or dtype in (tf.int32, tf.int64)):
        return tf.raw_ops.Empty(shape=tf.constant(shape, tf.int32), dtype=dtype)
    if dtype in (tf.int32, tf.uint32, tf.uint64):  # Fill has no GPU kernel for these.
        return tf.bitcast(
            tensorflow_empty(shape, tf.float32 if dtype.size == 4 else tf.float64), dtype
        )
    return tf.fill(tf.constant(shape, tf.int64), tf.zeros([], dtype))
