"""A count of a large tensor that int32 can't hold raises, and other arithmetic is left alone."""

import pytest

from children import on_gpu

# The large tensors are mostly zeros. With `--disk`, a busy host grants them too.
LARGE_CARD = "--memory=40", "--disk=40"


def test_counts_raise_and_hashes_wrap():
    scenes = "a_small_program_wraps_as_on_stock(); idioms_raise(); hashes_wrap()"
    scenes += "; constants_of_hashes_wrap(); a_side_that_python_has_folded_raises()"
    on_gpu(f"from own_counts import *; {scenes}", *LARGE_CARD)


@pytest.mark.long
@pytest.mark.parametrize(
    "scene",
    [
        "idioms_raise('/CPU:0', True)",
        "idioms_raise('/GPU:0', True)",
        "totals_raise()",
        "a_position_raises()",
    ],
)
def test_on_the_cpu_and_in_totals_and_positions(scene):
    on_gpu(f"from own_counts import *; {scene}", *LARGE_CARD)


@pytest.mark.long
@pytest.mark.parametrize("scene", ["idioms_raise()", "totals_raise()"])
def test_stock_wraps(scene):
    script = f"from own_counts import *; {scene}"
    stock = on_gpu(script, *LARGE_CARD, check=False, TF_INT64_DISABLE="1")
    assert "DID NOT RAISE" in stock.stderr
