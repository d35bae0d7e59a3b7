"""A full build labels an MLIR-generated kernel just where one of Eigen's takes its place.

A label too many would leave a type without a GPU kernel, and one too few would give it two.
"""

import re

from tensorflow.core.framework import types_pb2
from tensorflow.python.framework import kernels

from special_values import FOLDER, generated_ops


def left_unlabelled():
    rules = re.findall(r"is\(\{([^}]*)\},\s*\{([^}]*)\}", (FOLDER / "kernel_label.h").read_text())
    return {
        (op, name)
        for ops, types in rules
        for op in re.findall(r"\w+", ops)
        for name in re.findall(r"\w+", types)
    }


def without_a_twin_in_the_overlay():
    ops = generated_ops()
    assert len(ops) > 80
    for op in ops:
        by_priority = set(), set()
        for kernel in kernels.get_registered_kernels_for_op(op).kernel:
            if kernel.device_type == "GPU":
                types = sorted((x.name, *x.allowed_values.list.type) for x in kernel.constraint)
                by_priority[kernel.priority].add(tuple(types))
        for types in by_priority[0]:
            if not any(set(twin) <= set(types) for twin in by_priority[1]):
                yield op, *(types_pb2.DataType.Name(x) for _, x in types)


def test_the_unlabelled_kernels_are_those_that_eigen_lacks():
    assert set(without_a_twin_in_the_overlay()) == left_unlabelled()
