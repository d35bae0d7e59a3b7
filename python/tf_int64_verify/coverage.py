"""Why an op with a GPU kernel has no case: it is guarded, or its size does not matter."""

import re
from typing import Any, Literal

Status = Literal["guarded", "can't be large"]

#: An op stays guarded for one of these two causes alone.
_IMPOSSIBLE, _UNREACHED = "Impossible: ", "No public function calls it: "
#: The status, the reason, and a pattern for the ops.
_GROUPS: list[tuple[Status, str, str]] = [
    (
        "guarded",
        f"{_IMPOSSIBLE}a CSR matrix has int32 indices",
        r"CSRSparseMatrix\w+|\w+ToCSRSparseMatrix|SparseMatrix\w+",
    ),
    (
        "guarded",
        f"{_IMPOSSIBLE}it packs weights for cuDNN, which takes at most 2^31 - 1",
        r"CudnnRNN\w+To\w+",
    ),
    ("guarded", f"{_IMPOSSIBLE}with cuDNN 9 it raises at any size", "CudnnRNN(Backprop)?(V2)?"),
    (
        "guarded",
        f"{_UNREACHED}it takes only arrays that TensorFlow no longer creates",
        "TensorArrayConcatV2",
    ),
    (
        "guarded",
        f"{_UNREACHED}its GPU kernel reads device memory from the host",
        "StochasticCastToInt",
    ),
    (
        "guarded",
        f"{_UNREACHED}it is an instruction of XLA, and is guarded only outside a compiled function",
        r"Xla\w+",
    ),
    (
        "can't be large",
        "It handles only shapes, handles or a generator's state",
        r"AnonymousIteratorV2|CheckPinned|DataFormat\w+|DeleteIterator|EmptyTensorList|"
        r"(ExperimentalMap|Generator)Dataset|Optional(HasValue|None)|QueueIsClosedV2|"
        r"RngReadAndSkip|TensorArray(Grad(V3|WithShape)|SizeV3|V3)|"
        r"TensorList(ConcatLists|ElementShape|Length|Reserve|Resize)",
    ),
    (
        "can't be large",
        "A graph rewrite replaces it before it runs",
        "NcclBroadcast|NcclReduce|ParallelConcat",
    ),
]
_HANDS_ON = "It allocates, copies as bytes or hands on whole tensors, or runs other ops"
_TAKES_OUT = r"(Ordered)?Map(Peek|Unstage|UnstageNoKey)|QueueDequeueV2|StagePeek|Unstage"
_NEEDS_A_CASE = r"Collective\w+|_?Nccl\w+|XlaLaunch|_XlaRun|TensorArray\w+"


def gpu_kernels() -> dict[str, list[Any]]:
    """The kernels that can run on a GPU, by op type."""
    from tensorflow.python.framework import kernels

    found: dict[str, list[Any]] = {}
    for kernel in kernels.get_all_registered_kernels().kernel:
        if kernel.device_type in ("GPU", "DEFAULT"):
            found.setdefault(kernel.op, []).append(kernel)
    return found


def status(op: str, kernels: list[Any], kind: str | None) -> tuple[Status, str] | None:
    """For an op without a case, whose rule is of that `kind`. None if nothing accounts for it."""
    import tensorflow as tf
    from tensorflow.python.framework import op_def_registry

    if kind == "pass" and re.fullmatch(_NEEDS_A_CASE, op):
        return None
    if kind == "pass" or re.fullmatch(_TAKES_OUT, op):
        return "can't be large", _HANDS_ON
    if kind:
        return None
    definition = op_def_registry.get(op)
    if definition.HasField("deprecation"):
        return "can't be large", "TensorFlow no longer creates it; in an old graph it is guarded"
    handles = tf.resource.as_datatype_enum, tf.string.as_datatype_enum
    arrays = {
        x.name for x in [*definition.input_arg, *definition.output_arg] if x.type not in handles
    }
    if all(arrays <= set(kernel.host_memory_arg) for kernel in kernels):
        return "can't be large", "It has no tensor in device memory"
    return next((group[:2] for group in _GROUPS if re.fullmatch(group[2], op)), None)
