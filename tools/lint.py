"""`./build.sh lint`: ruff, mypy, clang-format and clang-tidy."""

from . import ROOT
from .environment import Environment

_NATIVE = ".cc", ".h", ".cu", ".cuh"


def _tidy(environment: Environment) -> None:
    """Of the layers that include none of TensorFlow's headers, which would take it minutes."""
    sources = ROOT / "tf_int64_ops"
    unit = environment.build / "plans.cc"
    plans = sorted((sources / "plans").rglob("*.cc"))
    unit.write_text("".join(f'#include "{path}"  // NOLINT\n' for path in plans))
    options = "--quiet", f"--config-file={ROOT}/.clang-tidy"
    flags = "-std=c++17", "-Wcomma", f"-I{sources}", "-DTF_INT64_TILE_STEP=0"
    environment.run(
        "clang-tidy", *options, unit, *sorted(sources.glob("kernels/*.cc")), "--", *flags
    )


def run(environment: Environment) -> None:
    environment.run("ruff", "check", "--no-cache", ".", cwd=ROOT)
    environment.run("ruff", "format", "--no-cache", "--check", ".", cwd=ROOT)
    environment.run("mypy", "--cache-dir", environment.build / "mypy", cwd=ROOT)
    found = (
        path for name in ("python", "tf_int64_ops", "tools") for path in (ROOT / name).rglob("*")
    )
    native = sorted(path for path in found if path.suffix in _NATIVE)
    environment.run("clang-format", "--dry-run", "--Werror", *native)
    _tidy(environment)
