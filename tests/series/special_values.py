"""Each elementwise op that stock has an MLIR-generated kernel for, on the values at a type's edges.

As a program it takes a file and a device, and saves that device's results there.
"""

import contextlib
import itertools
import re
import sys

import numpy as np
import tensorflow as tf
from tensorflow.python.framework import kernels, op_def_registry

from tools.patches import trees

FOLDER = trees.patched() / "tensorflow/core/kernels/mlir_generated"
NOT_PLAIN = "bfloat16", "float8_e5m2", "float8_e4m3fn"
#: A GPU's integer division by zero is undefined.
DIVISIONS = "Div", "FloorDiv", "FloorMod", "Inv", "Reciprocal", "TruncateDiv"
#: Stock's GPU and CPU kernels overflow on a type's largest value, each in its own way.
WITHOUT_EXTREMES = "Polygamma", "Pow", "Zeta"


def generated_ops():
    sources = "".join(path.read_text() for path in FOLDER.glob("gpu_op_*.cc"))
    return {"Cast", *re.findall(r"REGISTER_\w+\(\s*([A-Z]\w+),\s*\w", sources)}


def values(op, dtype):
    if dtype.is_bool:
        return [False, True]
    if dtype.is_complex:
        return [complex(*x) for x in itertools.product([0, 0.5, -2.5], repeat=2)]
    if dtype.is_integer:
        small = np.array([1, 2, 7, -1, -2, -7]).astype(dtype.as_numpy_dtype).tolist()
        edges = [] if op in WITHOUT_EXTREMES else [dtype.min, dtype.max]
        return [x for x in [0, *small, *edges] if x or op not in DIVISIONS]
    largest = [] if op in WITHOUT_EXTREMES else [dtype.max]
    sizes = [
        0,
        np.finfo(dtype.as_numpy_dtype).tiny * 4,
        0.5,
        1,
        1.5,
        2,
        2.5,
        7,
        100,
        *largest,
        np.inf,
    ]
    return [np.nan, *sizes, *(-float(x) for x in sizes)]


def stock_types(op):
    """The type attributes of each kernel that computes on the GPU, in types that NumPy has."""
    for kernel in kernels.get_registered_kernels_for_op(op).kernel:
        types = {x.name: tf.as_dtype(x.allowed_values.list.type[0]) for x in kernel.constraint}
        is_stock = kernel.device_type == "GPU" and not kernel.priority
        in_numpy = all(x.name in np.sctypeDict and x.name not in NOT_PLAIN for x in types.values())
        if is_stock and in_numpy and not kernel.host_memory_arg:
            yield types


def calls():
    """A name, an op and its arguments. Two operands come both whole and as a broadcast."""
    for op in sorted(generated_ops() - {"SelectV2"}):
        inputs = [x.name for x in op_def_registry.get(op).input_arg]
        for types in stock_types(op):
            name = "/".join([op, *(x.name for x in types.values())])
            dtype = types.pop("T", None) or types.pop("SrcT", tf.bool)
            x = np.array(values(op, dtype), dtype.as_numpy_dtype)
            pairs = {"": np.meshgrid(x, x), "/outer": [x, x[:, None]]}
            for form, operands in (pairs if len(inputs) == 2 else {"": [x]}).items():
                yield (
                    name + form,
                    op,
                    dict(zip(inputs, map(tf.constant, operands), strict=True)) | types,
                )


if __name__ == "__main__":
    results, device = {}, sys.argv[2]
    # The CPU lacks some types, and refuses some values.
    allowed = [tf.errors.OpError] if "CPU" in device else []
    for name, op, arguments in calls():
        with tf.device(device), contextlib.suppress(*allowed):
            results[name] = getattr(tf.raw_ops, op)(**arguments).numpy()
    np.savez(sys.argv[1], **results)
