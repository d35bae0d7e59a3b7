"""Runs each part of the benchmark in child processes, and holds its results to their targets."""

import importlib.util
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from tf_int64 import _host
from tf_int64_sim import launcher
from tf_int64_verify import command

from . import report
from .kernel_cases import CASES
from .report import Figure, Section
from .timing import Ratio

PEERS = {"torch": "PyTorch", "cupy": "CuPy"}
#: The least rate of a cut op, over stock's.
CUT_TARGET = 0.97
#: The most by which `check` may miss a step's peak of memory.
ESTIMATE_TARGET = 0.15
_EXAMPLES = "embedding gaussian_processes language_model sparse_features speech transducer unet_3d"
_APPLICATIONS = "ResNet50", "MobileNetV2", "VGG16", "DenseNet121"
_STEPS = "benchmarks/estimated_steps.py"
#: Each is a script and its arguments.
ESTIMATED = {
    "The demo at batch 1024": [_STEPS, "demo", "1024"],
    **{name: [f"examples/{name}.py"] for name in _EXAMPLES.split()},
    **{
        f"{name} at batch 128, {how}": [_STEPS, name, "128", *options]
        for name in _APPLICATIONS
        for how, options in [("with XLA", []), ("without", ["--no-xla"])]
    },
    **{
        f"{name} at batch {batch}": [_STEPS, name, batch, "--no-xla"]
        for name, batch in [("SimpleRNN", "512"), ("LSTM", "512"), ("LSTM", "6000")]
    },
    **{
        f"LSTM at batch {batch}, in bfloat16": [_STEPS, "LSTM", batch, "--no-xla", "--bfloat16"]
        for batch in ("512", "6000")
    },
    "Transformer at batch 512, with XLA": [_STEPS, "Transformer", "512"],
}
_TRIAL_ELEMENTS = 2**20
_TRIAL = " (a trial on the simulator, which says nothing of speed)"


class Failed(RuntimeError):
    """A child died. `results` are the lines that it had printed."""

    def __init__(self, reason: str, results: list[Any]) -> None:
        super().__init__(reason)
        self.results = results


def _run(module: str, environment: dict[str, str], *arguments: object) -> list[Any]:
    line = [sys.executable, "-B", "-P", "-m", f"{__package__}.{module}", *map(str, arguments)]
    paths = filter(None, [str(Path(__file__).parents[1]), environment.get("PYTHONPATH")])
    environment = environment | {"PYTHONPATH": os.pathsep.join(paths)}
    child = subprocess.run(line, env=environment, capture_output=True, text=True, errors="replace")
    results = list(map(json.loads, child.stdout.splitlines()))
    if child.returncode:
        raise Failed(_host.describe_death(child.returncode, child.stderr), results)
    return results


def _environment(machine: launcher.Machine, **options: Any) -> dict[str, str]:
    """With TensorFlow's usual allocator."""
    environment = _host.child_environment(machine, stock=False, **options)
    environment.pop("TF_GPU_ALLOCATOR", None)
    return launcher.environment(machine, environment) if _host.is_simulated() else environment


def overhead(rounds: int) -> Section:
    environment = _environment(launcher.Machine(memory_gib=4, kernels="skip"))
    results = _run("overhead", environment, 50 * rounds)
    figures = [Figure(name, Ratio(*ratio), 1.02, is_cost=True) for name, ratio in results]
    return report.of_ratios("Small ops: time with the package over time without", figures)


def imports(rounds: int) -> Section:
    environment = _environment(launcher.Machine())
    shares = [_run("imports", environment)[0] for _ in range(1 + max(2, rounds // 3))]
    figure = Figure("import tf_int64", Ratio.of(shares[1:]), 0.05, is_cost=True)
    return report.of_ratios("Import: its time over TensorFlow's and Keras's", [figure])


def cuts(rounds: int) -> Section:
    title = "Cut ops: the rate per element at 2^32 over stock's at 2^30"
    if _host.is_simulated():
        environment = _environment(launcher.Machine(memory_gib=4), threshold=_TRIAL_ELEMENTS // 4)
        results = _run("cuts", environment, 2, _TRIAL_ELEMENTS)
        return report.of_ratios(title + _TRIAL, [Figure(x, Ratio(*y)) for x, y in results])
    results = _run("cuts", _environment(launcher.Machine()), rounds, 2**32)
    return report.of_ratios(
        title, [Figure(name, Ratio(*ratio), CUT_TARGET) for name, ratio in results]
    )


def _bandwidths(library: str, rounds: int, elements: int) -> dict[str, Ratio | report.Missing]:
    """A library that refuses a case, or dies on it, is started again for the next."""
    environment = _host.child_environment(launcher.Machine(memory_gib=4), stock=True)
    found: dict[str, Ratio | report.Missing] = {}
    while left := [name for name in CASES if name not in found]:
        try:
            results = _run("kernels", environment, rounds, elements, library, *left)
        except Failed as failure:
            results = failure.results
            found[left[min(len(results), len(left) - 1)]] = f"failed: {str(failure)[:100]}"
        found |= {name: Ratio(*ratio) for name, ratio in results}
    return found


def kernels(rounds: int) -> Section:
    is_trial = _host.is_simulated()
    sizes = ["small"] if is_trial else ["2^31", "2^32"]
    if command.run(command.select([], sizes, stock=False, kernels=True), as_json=False):
        raise Failed("a kernel's values are wrong, so none was timed", [])
    given = (2, _TRIAL_ELEMENTS) if is_trial else (rounds, 2**32)
    ours = _bandwidths("tf_int64", *given)
    peers = {
        title: _bandwidths(library, *given)
        for library, title in PEERS.items()
        if not is_trial and importlib.util.find_spec(library)
    }
    title = "Our kernels: bandwidth at 2^32 over a device-to-device copy's" + _TRIAL * is_trial
    return report.of_ratios(title, kernel_figures(ours, peers, is_trial))


def kernel_figures(ours: dict[str, Any], peers: dict[str, Any], is_trial: bool) -> list[Figure]:
    """Our target is 90% of a copy, or PyTorch's bandwidth if that is more."""
    figures = []
    for name in CASES:
        rival = peers.get("PyTorch", {}).get(name)
        target = max(0.9, rival.low if isinstance(rival, Ratio) else 0)
        if is_trial and isinstance(ours[name], str):
            raise Failed(f"{name} {ours[name]}", [])
        figures.append(Figure(name, ours[name], None if is_trial else target))
        figures += [Figure(f"{name}, in {peer}", found[name]) for peer, found in peers.items()]
    return figures


def count(*names: str) -> dict[str, Any]:
    """These run on the simulator even where there is a GPU."""
    with tempfile.NamedTemporaryFile() as log:
        machine = launcher.Machine(kernels="count", registers=True, log=Path(log.name))
        settings = {"TF_INT64_DISABLE": "0", "TF_GPU_ALLOCATOR": "cuda_malloc"}
        environment = launcher.environment(machine, os.environ | settings)
        return dict(_run("counts", environment, log.name, *names))


def counts(_: int) -> Section:
    return report.of_counts(count())


def measured_peak(script: str, *arguments: str) -> int:
    """On the simulator no kernel runs, which leaves the allocations as they are."""
    environment = _environment(launcher.Machine(kernels="skip"))
    peak: int = _run("peak", environment, Path(__file__).parents[1] / script, *arguments)[0]
    return peak


def estimated_peak(script: str, *arguments: str) -> int:
    check = (
        *_host.module_command("tf_int64"),
        "check",
        "--json",
        str(Path(__file__).parents[1] / script),
    )
    environment = {name: x for name, x in os.environ.items() if name != "TF_INT64_DISABLE"}
    child = subprocess.run(
        [*check, "--", *arguments], env=environment, capture_output=True, text=True
    )
    if not child.stdout:
        raise Failed(child.stderr, [])
    peak: int = json.loads(child.stdout)["memory"]["peak"]
    return peak


def estimates(_: int) -> Section:
    peaks = {
        name: (measured_peak(*step), estimated_peak(*step)) for name, step in ESTIMATED.items()
    }
    errors = {name: estimate / peak - 1 for name, (peak, estimate) in peaks.items()}
    rows = [
        [name, *(f"{x / 2**30:.2f}" for x in peaks[name]), f"{errors[name]:+.1%}"] for name in peaks
    ]
    text = report.table(["Step", "The allocator's peak, GiB", "The estimate", "Error"], rows)
    has_miss = max(map(abs, errors.values())) > ESTIMATE_TARGET
    return Section("The memory that check estimates", text, has_miss=has_miss)
