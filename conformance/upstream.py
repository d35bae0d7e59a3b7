"""Loads a file of the pinned source's tests against the installed TensorFlow, of any release."""

import importlib.machinery
import sys
import types
import unittest
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import tensorflow as tf
from absl import flags
from absl.testing import absltest
from tensorflow.python.framework import test_util
from tensorflow.python.platform import googletest, test

from . import TESTS_IN_TREE

_OF_NUMPY_1 = {
    "NINF": -np.inf,
    "NaN": np.nan,
    "infty": np.inf,
    "string_": np.bytes_,
    "asfarray": lambda values, dtype=np.float64: np.asarray(values, dtype),
}
_NOT_A_TEST = "test_session"  # A method of TensorFlow's base class.


class _TreeFinder:
    """The last resort of an import: the wheel lacks some modules that tests share."""

    def __init__(self, tree: Path) -> None:
        self._tree = tree

    def find_spec(self, name: str, *_: object) -> importlib.machinery.ModuleSpec | None:
        package = name.rpartition(".")[0].replace(".", "/")
        if not package.startswith(TESTS_IN_TREE):
            return None
        return importlib.machinery.PathFinder.find_spec(name, [str(self._tree / package)])


def _as_in_version_1(reason: str, func: Any = None) -> Any:
    """Replaces the decorator that skips a test in TensorFlow 2. Such tests reach the ref ops."""
    owner = sys.modules[tf.compat.v1.enable_resource_variables.__module__]
    with_ref_variables = mock.patch.object(owner, "_DEFAULT_USE_RESOURCE", False)

    def decorate(subject: Any) -> Any:
        return test_util.deprecated_graph_mode_only(with_ref_variables(subject))

    return decorate(func) if func else decorate


def _run_as_program(path: Path) -> types.ModuleType:
    """Many files generate their tests only under `if __name__ == "__main__"`."""
    program = types.ModuleType("__main__")
    program.__file__ = str(path)
    sys.modules["__main__"] = program
    for runner in (absltest, googletest, test):
        vars(runner)["main"] = lambda *_, **__: None
    exec(compile(path.read_bytes(), path, "exec"), vars(program))
    return program


def load(tree: Path, file: str) -> dict[str, unittest.TestCase]:
    """The file's tests, by the name `Class.method`. It changes this process for good."""
    vars(np).update(_OF_NUMPY_1)
    # The tolerances of many tests are for cards without TF32.
    tf.config.experimental.enable_tensor_float_32_execution(False)
    test_util.run_v1_only = _as_in_version_1
    # The tests of tensor arrays all start servers, which few of them use.
    test.create_local_cluster = lambda *_, **__: ([types.SimpleNamespace(target="")], [])
    sys.meta_path.append(_TreeFinder(tree))
    program = _run_as_program(tree / TESTS_IN_TREE / file)
    flags.FLAGS([file])
    return {
        f"{name}.{method}": kind(method)
        for name, kind in vars(program).items()
        if isinstance(kind, type) and issubclass(kind, unittest.TestCase)
        for method in unittest.defaultTestLoader.getTestCaseNames(kind)
        if method != _NOT_A_TEST
    }
