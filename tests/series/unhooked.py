"""For tests of the patched kernels' own paths, in front of which the hook would step."""

import pytest

from tf_int64 import _runtime


@pytest.fixture(autouse=True)
def unhooked():
    _runtime.set_hooked(False)
    yield
    _runtime.set_hooked(True)
