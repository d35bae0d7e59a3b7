"""Small tensors keep the stock wheel's machine code."""

import importlib.util
from pathlib import Path

import pytest

from tools.overlay import machine_code, small_tensors
from tools.overlay.machine_code import Kernel

pytestmark = pytest.mark.sample


def in_tensorflow(library):
    return Path(importlib.util.find_spec("tensorflow").origin).with_name(library)


def test_each_kernel_has_machine_code_for_the_a100_and_the_h100():
    a100, h100 = (machine_code.kernels(in_tensorflow("liboverlay.so"), card) for card in (80, 90))
    assert a100 and a100.keys() == h100.keys() and a100 != h100


def test_a_kernel_grows_by_at_most_5_percent():
    stock = machine_code.kernels(in_tensorflow("libtensorflow_cc.so.2"))
    patched = machine_code.kernels(in_tensorflow("liboverlay.so"))
    growths = small_tensors.compare(stock, patched)
    assert growths["ResizeNearestNeighborNHWC"].instances >= 4
    assert {name: growth for name, growth in growths.items() if not growth.is_allowed} == {}
    assert small_tensors.unmatched(stock, patched) == []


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
