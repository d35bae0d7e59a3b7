"""Our 64-bit GPU kernels, on any contiguous tensor that supports DLPack.

Each function returns a new tensor of its input's library (TensorFlow, PyTorch or CuPy), or writes
into `out` and returns that. It runs after the device's earlier work and returns when its own is
done. No gradient is recorded. A PyTorch tensor may also require a gradient, be a view with any
strides, or be on another card than the current one. `out` may be a `tf.Variable`, but no
`tf.Tensor`.
"""

import math
import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from . import _dlpack

if TYPE_CHECKING:
    from ._kernels import Tensor

__all__ = ["resize_nearest", "resize_nearest_grad", "sum", "tile", "transpose"]

# From here on the bytes of the widest type can't be counted in 63 bits.
_MOST_ELEMENTS = 2**59


def transpose(x: Any, perm: Sequence[int] | None = None, *, out: Any = None) -> Any:
    """Axis `i` of the result is axis `perm[i]` of `x`. By default the axes are reversed."""
    source = _dlpack.view(x)
    rank = len(source.shape)
    axes = list(reversed(range(rank))) if perm is None else _axes(perm, rank)
    if len(axes) != rank:
        raise ValueError(f"perm must name each of the {rank} axes once, not {perm}")
    return _run("transpose", x, source, [source.shape[axis] for axis in axes], out, axes)


def tile(x: Any, multiples: Sequence[int], *, out: Any = None) -> Any:
    """Repeats `x` `multiples[i]` times along axis `i`."""
    source = _dlpack.view(x)
    counts = [operator.index(count) for count in multiples]
    if len(counts) != len(source.shape) or min(counts, default=0) < 0:
        raise ValueError(f"multiples must be {len(source.shape)} counts from 0 up, not {counts}")
    shape = [size * count for size, count in zip(source.shape, counts, strict=True)]
    return _run("tile", x, source, shape, out, counts)


def sum(
    x: Any, axis: int | Sequence[int] | None = None, *, keepdims: bool = False, out: Any = None
) -> Any:
    """Sums a floating-point tensor over `axis`, or over all axes, in float32 or wider."""
    source = _real(x)
    rank = len(source.shape)
    if axis is None:
        axis = range(rank)
    axes = _axes(axis if isinstance(axis, Sequence) else [axis], rank)
    shape = [1 if i in axes else n for i, n in enumerate(source.shape) if keepdims or i not in axes]
    return _run("sum", x, source, shape, out, axes)


def resize_nearest(
    images: Any,
    size: Sequence[int],
    *,
    align_corners: bool = False,
    half_pixel_centers: bool = False,
    out: Any = None,
) -> Any:
    """Resizes [batch, height, width, channels] as `tf.raw_ops.ResizeNearestNeighbor` does."""
    source = _dlpack.view(images)
    sampling = _sampling(align_corners, half_pixel_centers)
    return _run("resize_nearest", images, source, _resized(source, size), out, *sampling)


def resize_nearest_grad(
    grads: Any,
    size: Sequence[int],
    *,
    align_corners: bool = False,
    half_pixel_centers: bool = False,
    out: Any = None,
) -> Any:
    """The gradient of `resize_nearest`. `size` is the original height and width."""
    source = _real(grads)
    sampling = _sampling(align_corners, half_pixel_centers)
    return _run("resize_nearest_gradient", grads, source, _resized(source, size), out, *sampling)


def _real(tensor: Any) -> "Tensor":
    source = _dlpack.view(tensor)
    if not source.is_real:
        raise TypeError("expected a tensor of float16, bfloat16, float32 or float64")
    return source


def _axes(axes: Sequence[int], rank: int) -> list[int]:
    given = [operator.index(axis) for axis in axes]
    wrapped = [axis % rank for axis in given if -rank <= axis < rank]
    if len(set(wrapped)) != len(given):
        raise ValueError(f"{given} are not distinct axes of a tensor of rank {rank}")
    return wrapped


def _sampling(align_corners: bool, half_pixel_centers: bool) -> tuple[bool, bool]:
    if align_corners and half_pixel_centers:
        raise ValueError("If half_pixel_centers is True, align_corners must be False.")
    return align_corners, half_pixel_centers


def _resized(source: "Tensor", size: Sequence[int]) -> list[int]:
    sides = [operator.index(side) for side in size]
    if len(source.shape) != 4:
        raise ValueError(f"expected [batch, height, width, channels], not {list(source.shape)}")
    if len(sides) != 2 or min(sides) < 1:
        raise ValueError(f"size must be a positive height and width, not {sides}")
    return [source.shape[0], *sides, source.shape[3]]


def _run(kernel: str, x: Any, source: "Tensor", shape: list[int], out: Any, *settings: Any) -> Any:
    from . import _kernels

    if math.prod(size for size in shape if size) >= _MOST_ELEMENTS:
        raise ValueError(f"a result of shape {shape} is too large for any device")
    if out is None:
        out = _dlpack.empty_like(x, shape)
    else:
        _dlpack.check_writable(out)
    with _dlpack.writing(out, shape) as target:
        _check_target(source, target, shape)
        getattr(_kernels, kernel)(source, target, *settings)
    return out


def _check_target(source: "Tensor", target: "Tensor", shape: list[int]) -> None:
    if list(target.shape) != shape:
        raise ValueError(f"out has shape {list(target.shape)}, but the result has shape {shape}")
    cards = {source.device, target.device} - {None}  # An empty tensor is on none.
    if target.type != source.type or len(cards) > 1:
        raise ValueError("out must have the input's type and be on its device")
    ends = source.address + source.bytes, target.address + target.bytes
    if max(source.address, target.address) < min(ends):
        raise ValueError("out overlaps the input")
