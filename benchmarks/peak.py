"""`python peak.py SCRIPT [ARGUMENTS]` prints the allocator's peak in the script's first step.

The step runs twice. The first time it is compiled and tuned, which takes memory of its own.
"""

import os
import runpy
import sys
from pathlib import Path
from typing import Any

import tensorflow as tf
import wrapt
from tensorflow.python.eager.polymorphic_function import polymorphic_function


def measure(stock: Any, _: Any, arguments: Any, options: Any) -> Any:
    if not tf.executing_eagerly():
        return stock(*arguments, **options)
    for _ in range(2):
        tf.config.experimental.reset_memory_stats("GPU:0")
        stock(*arguments, **options)
        tf.test.experimental.sync_devices()
    print(tf.config.experimental.get_memory_info("GPU:0")["peak"], flush=True)
    os._exit(0)


if __name__ == "__main__":
    wrapt.wrap_function_wrapper(polymorphic_function.Function, "__call__", measure)
    del sys.argv[0]
    sys.path[0] = str(Path(sys.argv[0]).parent)
    runpy.run_path(sys.argv[0], run_name="__main__")
