"""`tf_int64.ops` on the tensors of PyTorch and CuPy, against NumPy."""

import importlib
from typing import Any

import numpy as np

from benchmarks.kernel_cases import CASES

_ELEMENTS = 2**19


def _in_torch(torch: Any, x: Any) -> list[Any]:
    """As people hold them: plain, needing a gradient, and as a view with other strides."""
    plain = torch.from_numpy(x).cuda()
    view = plain.transpose(0, -1).contiguous().transpose(0, -1)
    return [plain, plain.clone().requires_grad_(), view]


def find_error(library: str, name: str) -> str | None:
    peer, case = importlib.import_module(library), CASES[name]
    source, result = case.shapes(_ELEMENTS)
    x = np.random.default_rng(0).integers(4, size=source).astype(np.float32)
    expected = case.in_cupy(np, x, np.empty(result, np.float32))
    for number, tensor in enumerate(
        _in_torch(peer, x) if library == "torch" else [peer.asarray(x)]
    ):
        made = case.ours(tensor, None, result)
        if type(made) is not type(tensor):
            return f"the result is a {type(made).__name__}"
        got = made.cpu().numpy() if library == "torch" else peer.asnumpy(made)
        if not np.array_equal(got, expected):
            return f"form {number} of the tensor gives other values than NumPy"
    return None
