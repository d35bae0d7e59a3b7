"""With the `cuda` extra, this release finds a GPU and loads NVIDIA's real libraries.

Only the driver is the simulator's. NVIDIA's runtime can't launch on it, so no op runs here.
"""

import importlib.metadata
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

import pytest

from children import host_environment, run
from tf_int64 import _libraries, _release
from tf_int64_sim import launcher
from tools import package_metadata

pytestmark = pytest.mark.long

# TensorFlow's functions of these names load the library, as its kernels' first calls do. Each
# descriptor belongs to another part of cuDNN.
SCRIPT = """
import ctypes, os, pathlib
import tf_int64, tensorflow as tf

os.environ["CUDA_VISIBLE_DEVICES"] = "0"  # This counts only if the import left CUDA untouched.
assert len(tf.config.list_physical_devices("GPU")) == 1, "no GPU"
site = pathlib.Path(tf.__file__).parents[1]
framework = ctypes.CDLL(str(site / "tensorflow/libtensorflow_framework.so.2"))
for kind in "Tensor", "Convolution", "RNN", "CTCLoss":
    assert getattr(framework, f"cudnnCreate{kind}Descriptor")(ctypes.byref(ctypes.c_void_p())) == 0
loaded = {line.split()[-1] for line in open("/proc/self/maps")}
for name in "cudart", "cublas", "cublasLt", "cufft", "cusolver", "cusparse", "cudnn":
    copies = [path for path in loaded if f"/lib{name}.so" in path]
    assert copies and all(path.startswith(str(site / "nvidia")) for path in copies), (name, copies)
"""
#: What the same script says where the package is switched off.
STOCK_FAULTS = {"2.21": "no GPU", "2.14": "libnvrtc.so: cannot open"}


@pytest.fixture
def folder(tmp_path: Path) -> Iterator[Path]:
    yield tmp_path
    shutil.rmtree(tmp_path)  # It holds several GiB.


def only_the_driver(folder: Path) -> dict[str, str]:
    """The simulator's settings, with a search path that has none of its other libraries."""
    simulated = launcher.environment(launcher.Machine(gpus=2), host_environment())
    home = Path(simulated["LD_LIBRARY_PATH"].split(":")[0])
    (folder / "driver").mkdir()
    for name in "libcuda.so.1", "libnvidia-ml.so.1":  # A driver installs both.
        (folder / "driver" / name).symlink_to(home / "libcuda.so.1")
    return simulated | {"LD_LIBRARY_PATH": str(folder / "driver")}


def test_the_real_libraries_load(folder: Path) -> None:
    tensorflow, site = importlib.metadata.distribution("tensorflow"), folder / "site"
    fields = package_metadata.requirements(tensorflow.version, tensorflow.requires)
    python = sys.executable
    install = "-m", "pip", "install", "--no-compile", "--no-cache-dir", "--target", site
    run(python, *install, *fields["optional-dependencies"]["cuda"])
    # It looks for the libraries beside itself.
    copy = "cp", "-r", tensorflow.locate_file("tensorflow"), site
    if run(*copy, "--link", check=False).returncode:
        run(*copy)
    variables = only_the_driver(folder) | {"PYTHONPATH": str(site)}

    run(python, "-c", SCRIPT, **variables)
    variables["TF_INT64_DISABLE"] = "1"
    run(python, "-c", SCRIPT, **variables, **{_libraries.EVEN_IF_DISABLED: "1"})
    stock = run(python, "-c", SCRIPT, check=False, **variables)
    if fault := STOCK_FAULTS.get(_release.minor_of(tensorflow.version)):
        assert stock.returncode and fault in stock.stdout + stock.stderr
    else:
        assert stock.returncode == 0, stock.stderr[-3000:]
