"""Compiles the hook: the one library of ours that depends on a build of TensorFlow.

An installation, `./build.sh wheel` and the first import beside an unknown build all use this. It is
outside `tf_int64` because it must run where TensorFlow can't be imported.
"""


class BuildError(Exception):
    """The hook can't be compiled. The message says why."""
