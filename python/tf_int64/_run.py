"""`tf-int64 run`: runs an unchanged script with the package, in its worker processes too."""

import os
import re
import subprocess
import sys
from collections.abc import Sequence

from . import _settings

_HAS_AUTOLOAD = "import sys; sys.exit('_tf_int64_main.autoload' not in sys.modules)"
# Python's options that come before the program. With no program it would read standard input.
_FLAGS = re.compile(r"--|-[cm]|-[bBdEIOPqRsSuvx]+|-[WX].+")
_TAKES_A_VALUE = "-W", "-X"


def names_a_program(arguments: Sequence[str]) -> bool:
    rest = iter(arguments)
    for argument in rest:
        if argument in _TAKES_A_VALUE:
            next(rest, None)
        elif not _FLAGS.fullmatch(argument):
            return bool(argument)
    return False


def run(arguments: Sequence[str]) -> int:
    """Becomes Python with these arguments, so that signals and the exit status are the script's."""
    if _settings.is_disabled():
        print("tf-int64 run: TF_INT64_DISABLE is set, so this runs on stock.", file=sys.stderr)
    environment = {**os.environ, "_TF_INT64_RUN": "1"}
    if subprocess.run([sys.executable, "-c", _HAS_AUTOLOAD], env=environment).returncode:
        print(
            "tf-int64 run: this Python does not read tf_int64.pth, as after `pip install --target`."
            " Install the package into its site-packages, or add `import tf_int64` to the script.",
            file=sys.stderr,
        )
        return 1
    os.execve(sys.executable, [sys.executable, *arguments], environment)
