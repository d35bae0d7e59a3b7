"""The `tf-int64` command's entry point, which draws on all three packages.

Importing `tf_int64` loads TensorFlow, which the command leaves to its child processes. This module
is outside `tf_int64` so that it can import that switched off.
"""

import os


def main() -> int:
    chosen = os.environ.get("TF_INT64_DISABLE")
    os.environ["TF_INT64_DISABLE"] = "1"
    from . import cli

    if chosen is None:
        del os.environ["TF_INT64_DISABLE"]
    else:
        os.environ["TF_INT64_DISABLE"] = chosen
    return cli.main()
