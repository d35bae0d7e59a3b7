"""Drives Bazel from the pinned archive to a wheel of the patched TensorFlow."""

import os
import shlex
import shutil
import subprocess
import sys
import zipfile
from dataclasses import dataclass, field
from pathlib import Path

from .. import ROOT, ToolError, host
from . import requirements, series, source

# Machine code for the A100 and the H100, and PTX that the driver compiles for later cards.
_CAPABILITIES = "sm_80,compute_90"
_PACKAGER = "tensorflow/tools/pip_package/build_pip_package"


@dataclass(frozen=True)
class Options:
    archive: Path | None
    out: Path
    work: Path
    bazelisk: str
    clang: str
    cuda: Path
    cudnn: Path
    python: str
    jobs: int
    bazel_options: list[str]


@dataclass(frozen=True)
class _Step:
    title: str
    folder: Path
    command: list[str | Path]
    environment: dict[str, str] = field(default_factory=dict)

    def __str__(self) -> str:
        settings = [f"{name}={shlex.quote(value)}" for name, value in self.environment.items()]
        command = " ".join([*settings, shlex.join(map(str, self.command))])
        return f"# {self.title}\n(cd {shlex.quote(str(self.folder))} && {command})"


def _problems(options: Options) -> list[str]:
    compilers = [*requirements.check_clang(options.clang), *requirements.check_cuda(options.cuda)]
    problems = [
        *requirements.check_folder(options.work, "--work"),
        *requirements.check_folder(options.out, "--out"),
        *requirements.check_resources(options.work),
        *requirements.check_programs(options.bazelisk),
        *(compilers or requirements.check_cuda_compiles(options.clang, options.cuda)),
        *requirements.check_cudnn(options.cudnn),
    ]
    if any(character.isspace() for character in str(options.work)):
        problems.append(f"TensorFlow's scripts fail on the space in {options.work}. Use --work.")
    if options.work.is_dir() and any(options.work.iterdir()) and not _shim(options).exists():
        problems.append(
            f"{options.work} holds files that the build did not make and might overwrite. "
            "Name a new or empty folder with --work."
        )
    try:
        series.read()
        if archive := source.named(options.archive):
            source.verified(archive)
    except ToolError as error:
        problems.append(str(error))
    return problems


def _shim(options: Options) -> Path:
    """TensorFlow's configure runs the first `bazel` on PATH, so this one stands for bazelisk."""
    return options.work / "tf-int64-bin/bazel"


def _program(name: str) -> str:
    return os.path.abspath(found) if (found := shutil.which(name)) else name


def _answers(options: Options) -> dict[str, str]:
    """Returns an answer to each question that TensorFlow's configure would ask."""
    return {
        "PYTHON_BIN_PATH": sys.executable,
        "USE_DEFAULT_PYTHON_LIB_PATH": "1",
        "TF_NEED_ROCM": "0",
        "TF_NEED_CUDA": "1",
        "TF_NEED_TENSORRT": "0",
        "TF_CUDA_VERSION": requirements.CUDA,
        "TF_CUDNN_VERSION": str(requirements.CUDNN[0]),
        "TF_CUDA_PATHS": ",".join(dict.fromkeys(map(str, (options.cuda, options.cudnn)))),
        "CUDNN_INSTALL_PATH": str(options.cudnn),
        "TF_CUDA_COMPUTE_CAPABILITIES": _CAPABILITIES,
        "TF_CUDA_CLANG": "1",
        # Bazel checks includes against the compiler's real folder, so no link will do.
        "CLANG_CUDA_COMPILER_PATH": os.path.realpath(_program(options.clang)),
        "CC_OPT_FLAGS": "-mavx -Wno-sign-compare",  # AVX, like the stock wheel.
        "TF_SET_ANDROID_WORKSPACE": "0",
    }


def _steps(options: Options, archive: Path) -> list[_Step]:
    work, tree = options.work, options.work / "tensorflow"
    # With --batch no server stays behind, holding its memory.
    bazelisk = [_program(options.bazelisk), "--batch"]
    build = [f"--output_base={work}/bazel", "build", "--config=opt", f"--jobs={options.jobs}"]
    build += [f"--repo_env=TF_PYTHON_VERSION={options.python}", *options.bazel_options]
    return [
        _Step(
            "Unpack the source and apply the series",
            ROOT,
            [*bazelisk, f"--output_base={work}/fetch", "query", "@org_tensorflow//:LICENSE"],
            {"TF_INT64_SOURCE": str(archive)},
        ),
        # Bazel goes by contents, so a fresh copy in the same place rebuilds only what changed.
        _Step(
            "Clear the last run's tree", work, ["rm", "-rf", tree, work / "package", work / "dist"]
        ),
        _Step(
            "Copy the tree, which must be a workspace of its own",
            work,
            ["cp", "--archive", work / "fetch/external/org_tensorflow", tree],
        ),
        _Step("Configure", tree, [sys.executable, "configure.py"], _answers(options)),
        _Step("Compile", tree, [*bazelisk, *build, "//" + ":".join(_PACKAGER.rsplit("/", 1))]),
        _Step(
            "Pack the wheel",
            tree,
            [f"bazel-bin/{_PACKAGER}", "--src", work / "package", "--dst", work / "dist"],
        ),
    ]


def _run(step: _Step, options: Options) -> None:
    host.say(str(step))
    environment = {**os.environ, **step.environment}
    environment["PATH"] = f"{_shim(options).parent}{os.pathsep}{environment.get('PATH', '')}"
    # configure would record it, and the wheel is built with a Python of Bazel's own.
    environment.pop("PYTHONPATH", None)
    status = subprocess.call(
        step.command, cwd=step.folder, env=environment, stdin=subprocess.DEVNULL, stdout=sys.stderr
    )
    if status:
        raise ToolError(
            f'the step "{step.title}" failed with status {status}; its output is above. '
            f"What was compiled is kept in {options.work}, and the same command resumes there."
        )


def _deliver(options: Options) -> Path:
    wheels = list((options.work / "dist").glob("*.whl"))
    if len(wheels) != 1:
        raise ToolError(f"expected one wheel in {options.work / 'dist'}, and found {len(wheels)}")
    with zipfile.ZipFile(wheels[0]) as wheel:
        names = [name for name in wheel.namelist() if name.endswith(".dist-info/METADATA")]
        lines = [line for name in names for line in wheel.read(name).decode().splitlines()]
    if f"Version: {source.release()}+int64" not in lines:
        raise ToolError(
            f"{wheels[0]} does not have the version {source.release()}+int64, so it would pass "
            "for stock TensorFlow. Is the patch to setup.py in the series?"
        )
    options.out.mkdir(parents=True, exist_ok=True)
    return Path(shutil.move(wheels[0], options.out / wheels[0].name))


def build(options: Options, dry_run: bool) -> None:
    """Prints the wheel's path. A dry run prints the commands instead, and changes nothing."""
    problems = _problems(options)
    if dry_run:
        archive = (source.named(options.archive) or source.cached_path()).resolve()
        print(*_steps(options, archive), sep="\n", flush=True)
    if problems:
        listed = "".join("\n- " + problem.replace("\n", "\n  ") for problem in problems)
        raise ToolError(f"TensorFlow can't be built yet:{listed}")
    if dry_run:
        return
    archive = source.find(options.archive).path
    _shim(options).parent.mkdir(parents=True, exist_ok=True)
    _shim(options).write_text(f'#!/bin/sh\nexec {shlex.quote(_program(options.bazelisk))} "$@"\n')
    _shim(options).chmod(0o755)
    for step in _steps(options, archive):
        _run(step, options)
    print(_deliver(options))
