"""The hook and its settings, for the running build of TensorFlow."""

from . import _hook_library

_hook_library.load()

from ._hook_bindings import *  # noqa: E402, F403
