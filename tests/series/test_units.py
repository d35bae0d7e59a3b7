"""Which files make up the overlay."""

import pytest

from tools.overlay import units
from tools.overlay.includes import Includes
from tools.patches import series, trees


@pytest.mark.sample
def test_an_unchanged_op_that_calls_a_patched_kernel_is_linked():
    includes, changed = Includes(trees.patched()), set(series.changed_files())
    caller = "tensorflow/core/kernels/population_count_op.cc"
    assert not includes.closure(caller) & changed
    assert caller in units.select(includes, changed).linked
