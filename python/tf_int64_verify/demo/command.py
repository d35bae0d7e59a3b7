"""Runs the oracle, the step and a control, each in a process of its own, and reports."""

import importlib.util
import resource
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from tf_int64 import _host, _release
from tf_int64_sim import allowance, launcher

from . import sizing
from .outcome import (
    CONTROL_PIECES,
    DISTINCT,
    FIRST_LARGE_BATCH,
    SAMPLE_ELEMENTS,
    Outcome,
    differences,
)

#: The relative error allowed in each loss, and in each layer's gradient and update.
TOLERANCE = 0.02

# At this batch and threshold, a filter gradient is cut into 32 pieces, as it is at batch 1024.
_CONTROL_BATCH, _CONTROL_THRESHOLD = 64, 21_000_000


class _Died(Exception):
    """A child did not finish its step."""


def _say(text: str) -> None:
    print(text, flush=True)


def _needs_tf_keras(keras: int) -> bool:
    return keras == 2 and not _release.has_own_keras_2()


@dataclass
class _Steps:
    folder: Path
    keras: int
    stock: bool
    machine: launcher.Machine

    def run(self, name: str, batch: int, *options: str, split_at: int | None = None) -> Outcome:
        """The step named "oracle" runs on the CPU, and must come first."""
        on_cpu, out = name == "oracle", self.folder / f"{name}.npz"
        environment = _host.child_environment(
            self.machine, stock=self.stock or on_cpu, threshold=split_at
        )
        environment["KERAS_BACKEND"] = "tensorflow"
        environment["TF_USE_LEGACY_KERAS"] = str(int(_needs_tf_keras(self.keras)))
        command = [*_host.module_command(f"{__package__}.step"), str(out), *options]
        command += [f"--keras={self.keras}", f"--batch={batch}"]
        if not on_cpu:
            command.append(f"--like={self.folder / 'oracle.npz'}")
        child = subprocess.run(
            command, env=environment, stderr=subprocess.PIPE, text=True, errors="replace"
        )
        if child.returncode:
            raise _Died(_host.describe_death(child.returncode, child.stderr))
        return Outcome.load(out)


def _largest(step: Outcome, oracle: Outcome) -> tuple[float, str]:
    return max((error, name) for name, error in differences(step, oracle).items())


def _check(steps: _Steps, batch: int) -> bool:
    _say(f"Oracle: the same step on the CPU in float32, on the {DISTINCT} distinct samples.")
    oracle = steps.run("oracle", DISTINCT)
    _say(f"Step: each sample {batch // DISTINCT} times in random order, dropout off.")
    started = time.monotonic()
    step = steps.run("step", batch)
    if _host.is_simulated():
        peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 2**20
        seconds = time.monotonic() - started
        _say(f"  The simulation took {seconds:.0f} s and {peak:.1f} GiB of host memory.")
    for network, got, expected in zip(
        ("Generator", "Discriminator"), step.losses, oracle.losses, strict=True
    ):
        _say(f"{network} loss {got:.5f}; the oracle's is {expected:.5f}.")
    error, where = _largest(step, oracle)
    _say(f"Largest difference: {error:.4f} ({where}); the tolerance is {TOLERANCE}.")
    if error > TOLERANCE or steps.stock:
        return error <= TOLERANCE
    dropped = f"one of a filter gradient's {CONTROL_PIECES} pieces"
    _say(f"Control: batch {_CONTROL_BATCH}, dropping {dropped}.")
    control = steps.run("control", _CONTROL_BATCH, "--drop", split_at=_CONTROL_THRESHOLD)
    error, where = _largest(control, oracle)
    verdict = "exceeds the tolerance, as it must" if error > TOLERANCE else "goes unnoticed"
    _say(f"A dropped piece differs by {error:.4f} ({where}), which {verdict}.")
    return error > TOLERANCE


def run(asked: int | None, keras: int, stock: bool) -> int:
    """Succeeds if the step ran and agrees with the oracle."""
    if _needs_tf_keras(keras) and importlib.util.find_spec("tf_keras") is None:
        print('--keras 2 needs tf-keras: pip install ".[keras2]" in a clone', file=sys.stderr)
        return 1
    batch = sizing.choose_batch(asked)
    if asked not in (None, batch):
        _say(f"The check repeats {DISTINCT} samples, so the batch is rounded up to {batch}.")
    machine = sizing.machine(batch, is_default=asked is None)
    # Stock tf-keras dies before it has written its largest tensor.
    if _host.is_simulated() and not (stock and keras == 2):
        allowed = allowance.find(machine.most_host_memory_gib, machine.disk_gib)
        if refusal := sizing.refusal(batch, allowed):
            _say(refusal)
            return 1
    _say(
        f"One GAN training step at batch {batch} on {_host.describe_target()}: Keras {keras}, "
        f"mixed precision, {'stock TensorFlow' if stock else 'with tf_int64'}."
    )
    _say(f"Its largest tensor has {batch * SAMPLE_ELEMENTS:,} elements.")
    with tempfile.TemporaryDirectory() as folder:
        try:
            agrees = _check(_Steps(Path(folder), keras, stock, machine), batch)
        except _Died as death:
            _say(f"FAIL: the child process died with {death}")
            return 1
    if not agrees:
        _say("FAIL: the step can't be shown to agree with the oracle.")
    elif batch < FIRST_LARGE_BATCH:
        _say(f"Batch {batch} agrees, but stays under 2^31 elements: that shows nothing.")
    else:
        _say(f"PASS: batch {batch} agrees with the oracle.")
    return 0 if agrees else 1
