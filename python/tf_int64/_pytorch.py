"""PyTorch exports only plain tensors of its current device. This makes others fit for that."""

import contextlib
import sys
from collections.abc import Iterator
from typing import Any


def is_tensor(tensor: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(tensor, torch.Tensor)


def _check(tensor: Any) -> None:
    if tensor.layout != sys.modules["torch"].strided or tensor.is_quantized or tensor.is_nested:
        raise TypeError("expected a dense tensor, not a sparse, quantized or nested one")
    if not tensor.is_cuda:
        raise ValueError("the tensor is not in GPU memory")


def _is_plain(tensor: Any) -> bool:
    """Whether its memory holds its values in order. A view may conjugate or negate them lazily."""
    return tensor.is_contiguous() and not tensor.is_conj() and not tensor.is_neg()


def plain(tensor: Any) -> Any:
    """The same values, copied only if they must be."""
    _check(tensor)
    return tensor.detach().contiguous().resolve_conj().resolve_neg()


def export(tensor: Any) -> Any:
    with sys.modules["torch"].cuda.device(tensor.device):
        return tensor.__dlpack__()


@contextlib.contextmanager
def writing(out: Any) -> Iterator[Any]:
    """Gives a plain tensor, whose values `out` has after the block."""
    _check(out)
    target = out.detach()
    if not _is_plain(target):
        staged = target.new_empty(target.shape)
        yield staged
        target.copy_(staged)
        return
    yield target
    # Autograd then refuses a gradient that needs the old values. PyTorch has this from 2.1 on.
    graph = sys.modules["torch"].autograd.graph
    if hasattr(graph, "increment_version") and not out.is_inference():
        graph.increment_version(out)
