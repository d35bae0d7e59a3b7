"""What a call does. Run as a module, it reports that for the CPU, where some empty calls crash."""

import contextlib
import dataclasses
import os
import pickle
import subprocess
import sys
from typing import Any

import numpy as np

from tf_int64 import _host

from ..data import Array
from ..job import Mode
from ..problem import Problem

#: Outputs that hold only what the op's own gradient reads.
_PRIVATE = ("reserve_space", "host_reserved")


@dataclasses.dataclass
class Outcome:
    outputs: list[Array] = dataclasses.field(default_factory=list)
    #: The name of the exception's class.
    error: str = ""
    message: str = ""


def observe(op: str, problem: Problem, device: str, mode: Mode) -> Outcome:
    import tensorflow as tf
    from tensorflow.python.framework import op_def_registry

    from .. import run_op

    public = [x for x in op_def_registry.get(op).output_arg if not x.name.startswith(_PRIVATE)]
    outputs = []
    try:
        with tf.device(device):
            for index in range(max(len(public), 1)):
                one = dataclasses.replace(problem, output=index)
                result = run_op.call(op, one, run_op.upload(problem, mode), mode)
                if result.dtype not in (tf.variant, tf.resource):
                    outputs.append(np.asarray(result.numpy()))
    except (tf.errors.OpError, ValueError) as error:
        # While a graph is built, the same fault is a ValueError.
        is_invalid = isinstance(error, ValueError)
        name = "InvalidArgumentError" if is_invalid else type(error).__name__
        return Outcome(error=name, message=run_op.describe(error))
    return Outcome(outputs)


class Cpu:
    """A child process, which is started again after it has died."""

    def __init__(self) -> None:
        self._child: Any = None

    def observe(self, op: str, problem: Problem, mode: Mode) -> Outcome | None:
        """None if the call crashes."""
        if self._child is None:
            self._child = subprocess.Popen(
                _host.module_command(__name__),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env=os.environ
                | {
                    "CUDA_VISIBLE_DEVICES": "",
                    "TF_INT64_DISABLE": "1",
                    "TF_ENABLE_ONEDNN_OPTS": "0",
                },
            )
        plain = dataclasses.replace(problem, oracle=np.zeros, reaches=None, kernel=(), under_xla={})
        with contextlib.suppress(BrokenPipeError, EOFError):
            pickle.dump((op, plain, "/CPU:0", mode), self._child.stdin)
            self._child.stdin.flush()
            return Outcome(**pickle.load(self._child.stdout))
        self._child.wait()
        self._child = None
        return None


def main() -> None:
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    with contextlib.suppress(EOFError):
        while True:
            pickle.dump(vars(observe(*pickle.load(sys.stdin.buffer))), answers)
            answers.flush()


if __name__ == "__main__":
    main()
