"""Reads and allocates the GPU tensors of other libraries, without importing those libraries."""

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ._kernels import Tensor


def _is_tensorflow(tensor: object) -> bool:
    tf = sys.modules.get("tensorflow")
    return tf is not None and isinstance(tensor, tf.Tensor | tf.Variable)


def view(tensor: Any) -> "Tensor":
    """The memory of a DLPack capsule, or of an object that exports one."""
    from ._kernels import Tensor

    if _is_tensorflow(tensor):
        tf = sys.modules["tensorflow"]
        if tf.is_symbolic_tensor(tensor) or not tf.executing_eagerly():
            raise TypeError("tf_int64.ops runs eagerly; in a tf.function, use TensorFlow's own op")
        return Tensor(tf.experimental.dlpack.to_dlpack(tf.convert_to_tensor(tensor)))
    if hasattr(tensor, "__dlpack__"):
        return Tensor(tensor.__dlpack__())
    if type(tensor).__name__ == "PyCapsule":
        return Tensor(tensor)
    raise TypeError(f"expected a GPU tensor that supports DLPack, not {type(tensor).__name__}")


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
