"""A step of `pip install`: compiles the hook for the TensorFlow that the package will run beside.

That is the user's, or in an empty environment the build's own copy of the newest release. With
neither, the first import compiles it.
"""

import argparse
import shutil
import subprocess
import sys
from pathlib import Path

from . import BuildError, installation
from .compiler import HookCompiler, default_compiler


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in "sources", "objects", "out":
        parser.add_argument(name, type=Path)
    options = parser.parse_args()

    def report(step: str) -> None:
        subprocess.run(["sh", options.sources / "progress.sh", step])

    shutil.rmtree(options.out, ignore_errors=True)
    options.out.mkdir(parents=True)
    if target := installation.of_target():
        version, folder, _ = target
        tensorflow = installation.Installation.at(folder, version)
    elif found := installation.of_this_process():
        tensorflow = found
    else:
        return
    compiler = HookCompiler(options.sources, default_compiler(), report, options.objects)
    compiler.build(tensorflow, options.out / f"{tensorflow.build}.so")


if __name__ == "__main__":
    try:
        main()
    except (BuildError, OSError) as error:
        sys.exit(f"tf-int64 can't compile its hook for this TensorFlow: {error}")
