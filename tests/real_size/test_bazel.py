"""The long tests of the series under Bazel, which need the patches' own TensorFlow."""

import subprocess

import pytest

from children import TESTS, host_environment


@pytest.mark.long
def test_bazel_compiles_every_patched_target():
    command = TESTS.parent / "build.sh", "overlay", "--sample", "tests/series/test_bazel.py"
    assert subprocess.call([*command, "-m", "long"], env=host_environment()) == 0
