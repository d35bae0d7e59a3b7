"""What the import chooses on TensorFlow 2.14.1. The release and its metadata are mocked."""

import os
import subprocess
import types

import pytest
import tensorflow as tf

from tf_int64 import _activation, _driver, _overlay, _patched_ops, _release, _runtime
from tf_int64_verify.cases import CASES


@pytest.fixture
def stock(monkeypatch, tmp_path):
    """Stock 2.14.1, with an empty library for an overlay. Gives that library's path."""
    library = tmp_path / "overlay.so"
    compiler = os.environ.get("CXX", "c++").split()
    subprocess.run([*compiler, "-shared", "-xc++", os.devnull, "-o", library], check=True)
    monkeypatch.setenv("TF_INT64_OVERLAY", str(library))
    monkeypatch.setattr(_release, "installed", lambda: "2.14.1")
    monkeypatch.setattr(tf, "__version__", "2.14.1")
    monkeypatch.setattr(tf, "version", types.SimpleNamespace(GIT_VERSION=_overlay._STOCK_BUILD))
    monkeypatch.setattr(_activation, "_hook", None)
    monkeypatch.setattr(_overlay, "_loaded", None)
    _overlay.serves_every_card.cache_clear()
    yield library
    _overlay.serves_every_card.cache_clear()
    _runtime.use_patched_kernels([], None)
    _runtime.split_at(None)


def kinds_of_large_calls():
    """How the hook deals with an op of the series' list, and with one that is not on it."""
    x = tf.constant([[-1.0, 2.0]] * 500)
    _runtime.split_at(100)
    _runtime.start_trace()
    with tf.device("/GPU:0"):
        assert tf.nn.relu(x).numpy().sum() == 1000 and tf.nn.relu6(x).numpy().sum() == 1000
    return {event.op: event.kind for event in _runtime.take_trace()}


def test_the_stock_wheel_gets_the_overlay_and_the_hook_for_each_kernel_outside_it(stock):
    _activation.activate()
    assert _overlay.loaded() == stock and _activation.hook()
    assert kinds_of_large_calls() == {"Relu": "map", "Relu6": "map"}
    with open("/proc/self/maps") as maps:
        assert str(stock) in maps.read()


def test_a_patched_build_gets_the_hook_for_each_op_that_is_not_listed(stock, monkeypatch):
    monkeypatch.setattr(_release, "installed", lambda: "2.14.1+int64")
    _activation.activate()
    assert _overlay.loaded() is None
    assert kinds_of_large_calls() == {"Relu6": "map"}


def test_an_op_is_listed_for_want_of_a_plan_only_while_it_has_none():
    of_series = {case.op for case in CASES.values() if not case.needs_hook}
    assert set(_patched_ops.WITHOUT_PLAN) == of_series - set(_runtime.kinds())


@pytest.mark.parametrize(
    ("owner", "name", "answer"),
    [(tf.test, "is_built_with_cuda", False), (_activation, "_has_driver", False)],
    ids=["CPU only", "no driver"],
)
def test_nothing_loads_where_no_stock_gpu_kernel_can_run(owner, name, answer, stock, monkeypatch):
    monkeypatch.setattr(owner, name, lambda: answer)
    _activation.activate()
    assert (_overlay.loaded(), _activation.hook()) == (None, None)


@pytest.mark.parametrize(
    ("version", "commit"),
    [("2.14.1+site", _overlay._STOCK_BUILD), ("2.14.1", "unknown")],
)
def test_another_build_is_refused(version, commit, stock, monkeypatch):
    monkeypatch.setattr(_release, "installed", lambda: version)
    tf.version.GIT_VERSION = commit
    with pytest.raises(ImportError, match=r"this is another build.*TF_INT64_OVERLAY=0"):
        _activation.activate()
    assert _overlay.loaded() is None


def test_a_missing_or_broken_overlay_is_an_error(stock, monkeypatch):
    stock.write_text("not a library")
    with pytest.raises(ImportError, match="can't load its overlay"):
        _activation.activate()
    stock.unlink()
    with pytest.raises(ImportError, match=r"overlay .* is not a file"):
        _activation.activate()


@pytest.mark.parametrize("chosen", ["", "0"])
def test_without_an_overlay_it_gets_the_hook(chosen, stock, monkeypatch):
    monkeypatch.setenv("TF_INT64_OVERLAY", chosen)
    _activation.activate()
    assert _overlay.loaded() is None and _activation.hook()


def test_an_assembled_wheel_that_has_lost_its_overlay_is_an_error(stock, monkeypatch, tmp_path):
    """Its stock kernels would otherwise be taken for those of a build from source."""
    (info := tmp_path / "tensorflow-2.14.1+int64.dist-info").mkdir()
    (info / "METADATA").write_text("Name: tensorflow\nVersion: 2.14.1+int64\n")
    (info / "WHEEL").write_text(_release.ASSEMBLED)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delenv("TF_INT64_OVERLAY")
    monkeypatch.setattr(_release, "installed", lambda: "2.14.1+int64")
    with pytest.raises(ImportError, match=r"tensorflow/liboverlay\.so is not a file"):
        _activation.activate()


# The second card has compute capability 7.0, and CUDA_VISIBLE_DEVICES hides it.
TWO_CARDS = """
#include <stdlib.h>
extern "C" {
int cuDriverGetVersion() { return 0; }
int cuInit() { return 0; }
int cuDeviceGetName() { return 0; }
int cuDeviceTotalMem_v2() { return 0; }
int cuDeviceGetCount(int* count) { *count = getenv("CUDA_VISIBLE_DEVICES") ? 1 : 2; return 0; }
int cuDeviceGet(int* device, int index) { *device = index; return 0; }
int cuDeviceGetAttribute(int* value, int attribute, int device) {
  *value = attribute == 75 ? 8 - device : 0;
  return 0;
}
}
"""


@pytest.mark.parametrize(
    ("start", "capabilities"), [("return 0", [(8, 0), (7, 0)]), ("abort()", None)]
)
def test_an_older_or_unknown_card_gets_the_hook(start, capabilities, stock, monkeypatch, tmp_path):
    source = TWO_CARDS.replace("cuInit() { return 0", "cuInit() { " + start)
    compiler = *os.environ.get("CXX", "c++").split(), "-shared", "-fPIC", "-xc++", "-"
    subprocess.run([*compiler, "-o", tmp_path / "libcuda.so.1"], input=source.encode(), check=True)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    assert _driver.capabilities_of_all_cards() == capabilities
    _activation.activate()
    assert _overlay.loaded() is None and not _overlay.uses_patches()
    assert kinds_of_large_calls() == {"Relu": "map", "Relu6": "map"}
