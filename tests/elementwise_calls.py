"""Valid arguments for any elementwise op, worked out from TensorFlow's registry."""

import inspect
import re

import numpy as np
import tensorflow as tf
from tensorflow.python.framework import kernels, op_def_registry

from tf_int64 import _runtime

#: Their inputs are not just operands. Each has a case in `verify`.
_OTHERS = re.compile(r"AddN|.*Apply.*|BiasAdd.*|Bucketize|Cast|Check.*|Fill|.*Quant.*|Range|_.*")
OPS = sorted(
    op for op, kind in _runtime.kinds().items() if kind == "map" and not _OTHERS.fullmatch(op)
)

_RANGES = {"Acosh": (1, 4), "Zeta": (1.5, 4)} | dict.fromkeys(
    ("Abs", "Ceil", "Floor", "Relu", "Relu6", "Rint", "Round", "Sign", "Elu", "Selu", "LeakyRelu"),
    (-8, 8),
)


def _type(op):
    registered = {
        tf.as_dtype(code)
        for kernel in kernels.get_registered_kernels_for_op(op).kernel
        if kernel.device_type == "GPU"
        for constraint in kernel.constraint
        if constraint.name == "T"
        for code in constraint.allowed_values.list.type
    }
    preferred = tf.float32, tf.int64, tf.complex64
    return next((dtype for dtype in preferred if dtype in registered), None)


def broadcasts(op):
    """Whether the op's shape function takes inputs that must be broadcast."""
    count = len(op_def_registry.get(op).input_arg)
    same_shapes = op.endswith("Grad") and op != "RandomGammaGrad"
    return (
        count > 1
        and not same_shapes
        and op not in ("ApproximateEqual", "Betainc", "ClipByValue", "Select")
    )


def arguments(op, shapes):
    """NumPy arguments, which take their shapes from `shapes` in turn."""
    random, made = np.random.default_rng(0), {}
    names = inspect.signature(getattr(tf.raw_ops, op)).parameters
    for i, (name, argument) in enumerate(
        zip(names, op_def_registry.get(op).input_arg, strict=False)
    ):
        dtype = tf.as_dtype(argument.type) if argument.type else _type(op)
        shape = shapes[i % len(shapes)]
        values = random.uniform(*_RANGES.get(op, (0.1, 0.9)), shape)
        if dtype.is_complex:
            values = values + 1j * random.uniform(-1, 1, shape)
        elif dtype.is_integer or (op, i) == ("Polygamma", 0):
            values = random.integers(1, 4 if op == "Polygamma" else 20, shape)
        elif dtype.is_bool:
            values = values > 0.5
        made[name] = values.astype(dtype.as_numpy_dtype)
    if op == "ClipByValue":
        made["clip_value_max"] += made["clip_value_min"]
    return made
