"""What the elementwise ops cost a small tensor from MLIR, as on stock, and from Eigen.

It runs on the counting simulator beside the assembled TensorFlow, and prints a table.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import TextIO

from tf_int64_sim import launcher

from . import launch_log, machine_code

_ROWS, _COLUMNS = 2**14, 2**10
#: The operands of each op.
_CALLS = {
    "Abs": "x",
    "Relu": "x",
    "Tanh": "x",
    "Sigmoid": "x",
    "Exp": "x",
    "Rsqrt": "x",
    "AddV2": "x x",
    "Mul": "x x",
    "RealDiv": "x x",
    "Maximum": "x x",
    "Greater": "x x",
    "AddV2, of a row": "x row",
    "Mul, by a scalar": "x scalar",
    "SelectV2": "mask x x",
}
_TYPES = "float32", "float16"


def _count(log: TextIO) -> None:
    import tensorflow as tf

    for name, operands in _CALLS.items():
        figures = []
        for dtype in _TYPES:
            x = tf.raw_ops.Empty(shape=[_ROWS, _COLUMNS], dtype=dtype)
            given = {"x": x, "row": x[0], "scalar": x[0, 0], "mask": x > x}
            op = getattr(tf.raw_ops, name.partition(",")[0]).__wrapped__
            tf.test.experimental.sync_devices()
            log.read()
            op(*(given[operand] for operand in operands.split()))
            tf.test.experimental.sync_devices()
            (kernel,) = launch_log.counted_kernels(log)
            registers = machine_code.assemble(kernel["image"], kernel["kernel"]).registers
            figures.append([kernel["instructions"] / _ROWS / _COLUMNS, registers])
        print(json.dumps(figures))


def _counted(**settings: str) -> list[list[list[float]]]:
    with tempfile.NamedTemporaryFile() as log:
        machine = launcher.Machine(kernels="count", log=Path(log.name))
        environment = launcher.environment(machine, os.environ | settings)
        command = sys.executable, "-B", "-m", __spec__.name, log.name
        printed = subprocess.check_output(command, env=environment)
    return list(map(json.loads, printed.splitlines()))


def table() -> str:
    headings = [f"{x}, {dtype}" for dtype in _TYPES for x in ("Instructions", "Registers")]
    rows = [["Op", *headings], ["---", *["--:"] * len(headings)]]
    for name, *both in zip(_CALLS, _counted(TF_INT64_OVERLAY="0"), _counted(), strict=True):
        rows.append([name])
        for (before, old), (after, new) in zip(*both, strict=True):
            rows[-1] += [f"{before:.1f} → {after:.1f}", f"{old} → {new}"]
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


if __name__ == "__main__":
    if sys.argv[1:]:
        with open(sys.argv[1]) as file:
            _count(file)
    else:
        print(table(), end="")
