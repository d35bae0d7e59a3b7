"""./build.sh tensorflow, with stand-ins for the toolchain and for Bazel's compile step."""

import json
import os
import re
import sys
from pathlib import Path

import pytest

LIBRARIES = {
    "cublas": "cublas_api.h",
    "cusolver": "cusolver_common.h",
    "curand": "curand.h",
    "cufft": "cufft.h",
    "cusparse": "cusparse.h",
}
OPTIONS = ["--cuda", "cuda", "--clang", "bin/clang", "--work", "work", "--out", "out"]


def toolkit():
    """Returns as much of CUDA 11.8 and cuDNN 8.7 as TensorFlow's configure looks at."""
    files = {
        "include/cuda.h": "#define CUDA_VERSION 11080\n",
        "include/cudnn_version.h": (
            "#define CUDNN_MAJOR 8\n#define CUDNN_MINOR 7\n#define CUDNN_PATCHLEVEL 0\n"
        ),
        "extras/CUPTI/include/cupti.h": "",
        "nvvm/libdevice/libdevice.10.bc": "",
        "bin/nvcc": "#!/bin/sh\necho 'Cuda compilation tools, release 11.8, V11.8.89'\n",
    }
    for name, header in LIBRARIES.items():
        parts = ("MAJOR", "MINOR", "PATCH")
        files[f"include/{header}"] = "".join(f"#define {name.upper()}_VER_{p} 11\n" for p in parts)
    libraries = [f"{name}.so.11" for name in (*LIBRARIES, "cudart", "cupti")] + ["cudnn.so.8"]
    return files | {f"lib64/lib{name}": "" for name in libraries}


def require(project, gib):
    """Sets how much disk and memory a build needs, so that this machine's don't matter."""
    path = project.root / "tools/patches/requirements.py"
    path.write_text(re.sub(r"(?m)^(DISK|MEMORY)_GIB = \d+", rf"\1_GIB = {gib}", path.read_text()))


def equip(project):
    stand_in = Path(__file__).with_name("stand_in_bazelisk.py")
    programs = {
        "bazelisk": f'exec "{sys.executable}" "{stand_in}" "$@"',
        "clang": "echo 'clang version 16.0.6'",
        **dict.fromkeys(("patchelf", "g++"), "exit 1"),
    }
    project.write("bin", {name: f"#!/bin/sh\n{line}\n" for name, line in programs.items()})
    project.write("cuda", toolkit())
    for path in [*project.folder.glob("bin/*"), project.folder / "cuda/bin/nvcc"]:
        path.chmod(0o755)
    project.env["PATH"] = f"{project.folder}/bin{os.pathsep}{project.env['PATH']}"
    project.env["SETUP_VERSION"] = "1.0+int64"
    require(project, 0)
    return project


@pytest.fixture
def machine(empty_toy):
    return equip(empty_toy)


def test_every_step_but_the_compiler_on_the_real_source(project, bazel):
    equip(project).env["REAL_BAZEL"] = bazel
    printed = project.run("tensorflow", *OPTIONS, "--jobs", "3", "--python", "3.10", "--", "-s")
    wheel = project.folder / "out/tensorflow-2.14.1+int64-py3-none-any.whl"
    assert printed == f"{wheel}\n" and wheel.exists()

    # Bazel's own patcher gives what GNU patch gives.
    built, patched, stock = (
        project.folder / "work/tensorflow",
        project.tree(),
        project.tree("--stock"),
    )
    code = "from tools.patches import series; print(*series.changed_files())"
    names = project.python("-c", code).stdout.split()
    assert "tensorflow/core/util/gpu_launch_config.h" in names
    for name in names:
        assert (built / name).read_bytes() == (patched / name).read_bytes(), name
    assert (
        "GetGpuLaunchConfig(int64_t"
        in (built / "tensorflow/core/util/gpu_launch_config.h").read_text()
    )
    for name in ("WORKSPACE", "tensorflow/core/public/version.h"):
        assert (built / name).read_bytes() == (stock / name).read_bytes()
    assert (built / ".bazelversion").read_text().split()[0] == (
        (project.root / ".bazelversion").read_text().strip()
    )

    # TensorFlow's own configure wrote this.
    settings = (built / ".tf_configure.bazelrc").read_text()
    assert 'TF_CUDA_COMPUTE_CAPABILITIES="sm_80,compute_90"' in settings
    assert f'CUDA_TOOLKIT_PATH="{project.folder}/cuda"' in settings
    assert f'CLANG_CUDA_COMPILER_PATH="{project.folder}/bin/clang"' in settings
    assert "build --config=cuda_clang" in settings and "build:opt --copt=-mavx" in settings

    *options, target = json.loads((built / "build-arguments.json").read_text())
    assert {"--config=opt", "--jobs=3", "--repo_env=TF_PYTHON_VERSION=3.10", "-s"} <= set(options)
    package, name = target.removeprefix("//").split(":")
    assert f'name = "{name}"' in (built / package / "BUILD").read_text()


def test_a_dry_run_prints_the_commands_and_changes_nothing(machine):
    before = sorted(machine.folder.iterdir())
    printed = machine.run("tensorflow", *OPTIONS, "--dry-run")
    assert "//tensorflow/tools/pip_package:build_pip_package" in printed
    assert sorted(machine.folder.iterdir()) == before


def test_all_problems_are_reported_at_once(machine):
    require(machine, 10**9)
    machine.write("bin", {"clang": "#!/bin/sh\necho 'clang version 19.1.7'\n"})
    machine.write("cuda/include", {"cuda.h": "#define CUDA_VERSION 12040\n"})
    machine.write("cuda/include", {"cudnn_version.h": "#define CUDNN_MAJOR 9\n"})
    machine.write(".", {"out": "a file", "work/tensorflow/thesis.txt": "words"})
    arguments = ["--bazelisk", "absent", "--archive", "out"]
    printed = machine.run("tensorflow", *OPTIONS, *arguments, status=1)
    for problem in (
        "GiB free",
        "GiB of memory",
        "absent is not installed",
        "is Clang 19",
        "is CUDA 12.4",
        "has cuDNN 9",
        "Choose another with --out",
        "files that the build did not make",
        "is not the pinned",
    ):
        assert problem in printed
    assert (machine.folder / "work/tensorflow/thesis.txt").exists()


def test_an_incomplete_toolkit_is_named(machine):
    (machine.folder / "cuda/include/cufft.h").unlink()
    assert "lacks cuFFT" in machine.run("tensorflow", *OPTIONS, status=1)


@pytest.mark.parametrize(
    ("error", "advice"),
    [("expanded from macro __noinline__", "libstdc++-11-dev"), ("no libdevice", "no libdevice")],
)
def test_a_compiler_that_fails_on_cuda_is_found_before_the_build(machine, error, advice):
    script = f"[ $1 = --version ] && echo clang version 16.0.6 && exit; echo {error} >&2; exit 1"
    machine.write("bin", {"clang": f"#!/bin/sh\n{script}\n"})
    assert advice in machine.run("tensorflow", *OPTIONS, status=1)
    assert not (machine.folder / "work").exists()


def test_a_failed_build_can_be_run_again(machine):
    machine.env["FAIL_TO_COMPILE"] = "1"
    assert '"Compile" failed with status 7' in machine.run("tensorflow", *OPTIONS, status=1)
    del machine.env["FAIL_TO_COMPILE"]
    for _ in range(2):
        assert Path(machine.run("tensorflow", *OPTIONS).strip()).exists()


def test_a_wheel_that_would_pass_for_stock_is_not_delivered(machine):
    machine.env["SETUP_VERSION"] = "1.0"
    assert "does not have the version 1.0+int64" in machine.run("tensorflow", *OPTIONS, status=1)
    assert not (machine.folder / "out").exists()
