"""The elementwise ops that move from MLIR to Eigen: their values, and their costs."""

import subprocess
import sys

import numpy as np

from benchmarks import elementwise
from commands import ROOT
from tf_int64 import _host
from tf_int64_sim import launcher


def test_the_manual_has_the_counts(monkeypatch):
    monkeypatch.chdir(ROOT)
    assert elementwise.table() in (ROOT / "docs/overlay.md").read_text()


def special_values(file, device, *, stock):
    variables = _host.child_environment(launcher.Machine(memory_gib=2), stock=stock)
    command = sys.executable, "-B", ROOT / "tests/series/special_values.py", file, device
    subprocess.run(command, env=variables | {"PYTHONPATH": ROOT}, check=True)
    return np.load(file)


def agree(one, other):
    if one.dtype.kind not in "fc":
        return one == other
    kind = np.finfo(one.dtype)
    return np.isclose(one, other, rtol=16 * kind.eps, atol=8 * kind.tiny, equal_nan=True)


def test_each_special_value_gives_what_stocks_gpu_or_cpu_kernel_does(tmp_path):
    patched = special_values(tmp_path / "patched.npz", "/GPU:0", stock=False)
    gpu, cpu = (
        special_values(tmp_path / f"{x}.npz", f"/{x}:0", stock=True) for x in ("GPU", "CPU")
    )
    differing = [
        name
        for name, got in patched.items()
        if not (agree(got, gpu[name]) | agree(got, cpu.get(name, gpu[name]))).all()
    ]
    assert len(patched) > 900 and differing == []
