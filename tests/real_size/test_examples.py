"""The examples at their own sizes."""

import pytest

from children import TESTS, on_gpu


@pytest.mark.long
@pytest.mark.parametrize(
    "name",
    [
        path.stem
        for path in sorted((TESTS.parent / "examples").glob("*.py"))
        if "checking.main(run)" in path.read_text()
    ],
)
def test_example(name):
    script = f"import checking, {name}; checking.main({name}.run)"
    print(on_gpu(script, "--memory=80", TF_GPU_ALLOCATOR="cuda_malloc").stdout)
