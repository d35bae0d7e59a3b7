"""What the simulator reads from an installation of TensorFlow, and what it finds beside one."""

import subprocess
import sys
from pathlib import Path

import pytest

from children import COMMAND, needs_no_gpu, run
from tf_int64_sim import Unavailable, headers, installation, libdevice, library

CUDA = "tensorflow/include/third_party/gpus/cuda"
VERSIONS = {"CUDA": 12.2, "CUDNN": 8, "CUDART": 12, "CUBLAS": 12}
VERSIONS |= {"CUFFT": 11, "CURAND": 10, "CUSOLVER": 11, "CUSPARSE": 12}
#: As TensorFlow 2.15's wheel, which lacks cuDNN's headers, but under another name.
WHEEL = {
    "tensorflow/python/platform/build_info.py": "",
    f"{CUDA}/cuda_config.h": "".join(
        f'#define TF_{name}_VERSION "{version}"\n' for name, version in VERSIONS.items()
    ),
    f"{CUDA}/include/cuda.h": "#define CUDA_VERSION 12020\n",
    f"{CUDA}/include/cublas_api.h": "#define CUBLAS_VER_MAJOR 12\n",
    **{f"{CUDA}/include/{name}": "" for name in ("crt/host_config.h", "nv/target", "nvml.h")},
    **{f"{CUDA}/include/{name}": "" for name in ("cufft.h", "cusolverDn.h", "cusparse.h")},
    "vendor_tf-2.15.0+v1.dist-info/RECORD": "tensorflow/python/platform/build_info.py,,\n",
    "vendor_tf-2.15.0+v1.dist-info/METADATA": "Name: vendor-tf\nVersion: 2.15.0+v1\n"
    "Requires-Dist: nvidia-cudnn-cu12 (==8.9.4.25) ; extra == 'and-cuda'\n",
}


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Writes files into an environment that is otherwise empty, on a host without CUDA."""

    def install(files):
        for name, text in files.items():
            (tmp_path / "site" / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "site" / name).write_text(text)
        return tmp_path / "site"

    (tmp_path / "own/tensorflow").mkdir(parents=True)  # A folder of the user's, by that name.
    monkeypatch.setattr(sys, "path", [str(tmp_path / "own"), str(tmp_path / "site")])
    monkeypatch.setattr(sys, "prefix", str(tmp_path))
    monkeypatch.setattr(installation, "find", installation.find.__wrapped__)
    monkeypatch.setattr(headers, "_SYSTEM", tmp_path / "none")
    monkeypatch.setattr(headers, "SYSTEM_TOOLKIT", tmp_path / "none")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "a cache"))
    return install


def test_tensorflow_is_found_under_any_name_with_its_cuda_and_cudnn(install):
    site = install(WHEEL)
    found = installation.find()
    assert (found.folder, found.cuda, found.cudnn) == (site / "tensorflow", 12, 8)
    assert library.tensorflow_release() == (2, 15) and not library.has_nccl()


def test_a_build_without_cuda_is_refused(install):
    install(WHEEL | {f"{CUDA}/cuda_config.h": '#define TF_CUDA_VERSION ""\n'})
    with pytest.raises(Unavailable, match="built for CUDA"):
        headers.find(installation.find())


def test_missing_headers_are_asked_for_as_tensorflow_pins_them(install):
    header = "nvidia/cudnn/include/cudnn_version.h"
    for files in WHEEL, {header: "#define CUDNN_MAJOR 9\n"}:
        install(files)
        with pytest.raises(Unavailable, match=r"install --no-deps nvidia-cudnn-cu12==8\.9\.4\.25$"):
            headers.find(installation.find())
    site = install({header: "#define CUDNN_MAJOR 8\n"})
    folders = headers.include_folders(headers.find(installation.find()))
    assert folders == [site / CUDA / "include", site / "nvidia/cudnn/include"]


def test_xla_is_shown_libdevice_only_if_it_would_find_none(install):
    with pytest.raises(Unavailable, match="pip install 'nvidia-nvvm"):
        libdevice.xla_flags("")
    assert libdevice.xla_flags("--xla_gpu_cuda_data_dir=/a") == "--xla_gpu_cuda_data_dir=/a"

    file = "nvvm/libdevice/libdevice.10.bc"
    install({f"nvidia/cu13/{file}": "bitcode", "nvidia/cu13/bin/ptxas": ""})
    given, toolkit, _ = libdevice.xla_flags("--given").split('"')
    assert given == "--given --xla_gpu_cuda_data_dir="
    assert Path(toolkit, file).read_text() == "bitcode" and not Path(toolkit, "bin").exists()

    install({f"nvidia/cuda_nvcc/{file}": ""})
    assert libdevice.xla_flags("--given") == "--given"


def test_a_library_in_the_environment_is_passed_over(install, tmp_path):
    install(WHEEL)
    assert library.redirector() is None
    (tmp_path / "lib").mkdir()
    compile_text = "c++", "-xc++", "-", f"-L{tmp_path / 'lib'}", "-o"
    for status, name in enumerate(["lib/libcudnn.so.8", "libsimulator.so"], 1):
        text = f"int Status() {{ return {status}; }}"
        subprocess.run([*compile_text, tmp_path / name, "-shared"], input=text, text=True)
    link = "-l:libcudnn.so.8", f"-Wl,--disable-new-dtags,-rpath,{tmp_path / 'lib'}"
    text = "int Status(); int main() { return Status(); }"
    subprocess.run([*compile_text, tmp_path / "program", *link], input=text, text=True)

    variables = {"LD_LIBRARY_PATH": tmp_path}
    assert subprocess.run(tmp_path / "program", env=variables).returncode == 1
    variables["LD_AUDIT"] = library.redirector()
    assert subprocess.run(tmp_path / "program", env=variables).returncode == 2


@needs_no_gpu
def test_the_installed_release_runs_a_call_of_each_kind():
    program = sys.executable, Path(__file__).with_name("each_library.py")
    child = run(COMMAND, "sim", "--gpus=2", "--memory=4", "--", *program, TF_INT64_DISABLE="1")
    assert {"convolution", "ragged-lstm", "two-gpus", "xla-product"} <= set(child.stdout.split())
