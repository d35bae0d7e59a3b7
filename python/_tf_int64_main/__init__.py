"""The `tf-int64` command's entry point.

Importing `tf_int64` loads TensorFlow, which the command leaves to its child processes. This module
is outside the package so that it can import it switched off.
"""

import os


def main() -> int:
    chosen = os.environ.get("TF_INT64_DISABLE")
    os.environ["TF_INT64_DISABLE"] = "1"
    from tf_int64 import _cli

    if chosen is None:
        del os.environ["TF_INT64_DISABLE"]
    else:
        os.environ["TF_INT64_DISABLE"] = chosen
    return _cli.main()
