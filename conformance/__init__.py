"""Runs TensorFlow's own kernel tests against the package. docs/conformance.md has the method."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
#: Where a source tree keeps the files of tests.
TESTS_IN_TREE = "tensorflow/python"
