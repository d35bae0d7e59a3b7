"""Small tensors keep the stock wheel's machine code, or the manual says why not."""

import importlib.util
from pathlib import Path

import pytest

from commands import ROOT
from tools.overlay import machine_code, small_tensors
from tools.overlay.machine_code import Kernel

pytestmark = pytest.mark.sample


def kernels_in(package, library):
    return machine_code.kernels(Path(importlib.util.find_spec(package).origin).with_name(library))


def test_a_kernel_grows_by_at_most_5_percent():
    stock = kernels_in("tensorflow", "libtensorflow_cc.so.2")
    patched = kernels_in("tf_int64", "liboverlay.so")
    growths = small_tensors.compare(stock, patched)
    assert growths["ResizeNearestNeighborNHWC"].instances >= 4
    over = {name: growth for name, growth in growths.items() if not growth.is_allowed}
    over |= dict.fromkeys(small_tensors.unmatched(stock, patched), "no instance in common")
    manual = (ROOT / "docs/overlay.md").read_text()
    assert {name: why for name, why in over.items() if f"`{name}`" not in manual} == {}


def test_the_32_bit_instance_is_the_one_compared():
    stock = {"tf::A<float>": Kernel(100, 20), "tf::B": Kernel(10, 8), "tf::C<int>": Kernel(1, 1)}
    patched = {
        "tf::A<float, int>": Kernel(104, 20),
        "tf::A<float, long>": Kernel(300, 40),
        "tf::B<int>": Kernel(10, 10),
        "tf::C<char>": Kernel(1, 1),
    }
    growths = small_tensors.compare(stock, patched)
    assert {name: growth.is_allowed for name, growth in growths.items()} == {"A": True, "B": False}
    assert small_tensors.unmatched(stock, patched) == ["C"]
