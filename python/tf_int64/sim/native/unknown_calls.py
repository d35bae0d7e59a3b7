"""Build step: writes a stand-in that stops the run for each CUDA call that TensorFlow can make.

The stand-ins are weak, so the calls that the simulator implements replace them. Without one,
TensorFlow's loader would return an error code that its callers may ignore.

    unknown_calls.py NM LIBTENSORFLOW_FRAMEWORK OUT.cc
"""

import re
import subprocess
import sys
from pathlib import Path

_CALL = re.compile(r" T ((?:__cuda|cu(?:da|blas|dnn|fft|solver|sparse)?|nvml|nccl)[A-Z]\w*)")


def main(nm: str, library: str, out: str) -> None:
    symbols = subprocess.check_output([nm, "-D", "--defined-only", library], text=True)
    lines = [
        "#include <string>",
        "namespace sim { [[noreturn]] void Unsupported(const std::string&); }",
        "__attribute__((noinline)) static void Stop(const char* call) { sim::Unsupported(call); }",
        '#define UNKNOWN(call) extern "C" __attribute__((weak, visibility("default"))) \\',
        '  void call() { Stop("the call " #call); }',
        *(f"UNKNOWN({call})" for call in sorted(set(_CALL.findall(symbols)))),
    ]
    Path(out).write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
