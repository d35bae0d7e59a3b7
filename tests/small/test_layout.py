"""The layers' arrows point one way."""

import ast
import shutil
import sys
from pathlib import Path

import pytest

from children import TESTS, run

ROOT = TESTS.parent
#: Each may import those before it.
PACKAGES = [
    "_tf_int64_hook",
    "tf_int64_sim",
    "tf_int64",
    "tf_int64_verify",
    "_tf_int64_main",
    "tools",
]


@pytest.mark.parametrize("package", PACKAGES[:-1])
def test_a_package_imports_none_above_it(package):
    imported = set()
    for path in (ROOT / "python" / package).rglob("*.py"):
        if path != ROOT / "python/tf_int64/__main__.py":  # It is the command.
            for node in ast.walk(ast.parse(path.read_text())):
                if isinstance(node, ast.Import):
                    imported |= {name.name for name in node.names}
                elif isinstance(node, ast.ImportFrom) and not node.level:
                    imported.add(node.module)
    above = PACKAGES[PACKAGES.index(package) + 1 :]
    assert imported and not [name for name in imported if name.split(".")[0] in above]


@pytest.mark.parametrize(
    ("file", "header"),
    [
        ("kernels/copy.cc", "plans/core/call.h"),
        ("plans/core/cut.cc", "plans/copies/slice_index.h"),
        ("plans/images/images.cc", "tensorflow/core/framework/tensor.h"),
        ("runtime/settings.cc", "xla/passes/passes.h"),
        ("release/framework.h", "runtime/settings.h"),
    ],
)
def test_the_build_rejects_a_header_from_a_layer_above(file, header, tmp_path):
    copy = shutil.copytree(ROOT / "tf_int64_ops", tmp_path / "copy")
    cmake = Path(sys.executable).with_name("cmake")
    check = "env", f"--chdir={copy}", cmake, "-P", "check_layers.cmake"
    run(*check)
    (copy / file).write_text(f'#include "{header}"\n')
    child = run(*check, check=False)
    assert child.returncode and header in child.stderr
