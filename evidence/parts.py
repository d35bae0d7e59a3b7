"""The items of each part. To list them touches no card."""

import dataclasses
import functools
import importlib.util
import json
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from benchmarks import kernels
from benchmarks.kernel_cases import CASES
from benchmarks.parts import PEERS
from benchmarks.timing import Ratio, compare, timer
from tf_int64_sim import launcher
from tf_int64_verify import command, device, worker

from . import in_jax, libraries, tensors, whole_calls, workspaces
from .bundle import OTHER_TILES, SHIPPED, Bundle, Step
from .limits import LIMITS, PIECES
from .loading import Missing
from .operands import Refused
from .replay import Code, Replay
from .results import Outcome

_ROUNDS = 7


@dataclass(frozen=True)
class Item:
    name: str
    run: Callable[[], Outcome]
    #: Neighbouring items with the same label share a process.
    process: str = ""
    #: Of our kernels, for `tf_int64.ops` to use.
    build: str = SHIPPED


def _require(module: str) -> None:
    if not importlib.util.find_spec(module):
        raise Missing(f"{module} is not installed")


def _timing(ratio: Ratio) -> Outcome:
    return Outcome("noted", str(ratio), dataclasses.astuple(ratio))


def _call(step: Step) -> Outcome:
    operands = libraries.operands_for(step)
    try:
        libraries.make(step, operands)
        return Outcome.of(operands.find_error())
    except Refused as refusal:
        return Outcome("wrong", f"refused: {refusal}")
    finally:
        operands.free()


def _call_beyond_limit(step: Step) -> Outcome:
    """The library may take more than the simulator does. That is safe, and worth knowing."""
    try:
        return Outcome("noted", _call(step).detail or "taken, and right")
    except RuntimeError as error:
        return Outcome("noted", f"failed: {error}")


def _tensors(library: str, name: str) -> Outcome:
    _require(library)
    return Outcome.of(tensors.find_error(library, name))


def _values_of_ops() -> Outcome:
    for job in command.select([], ["small"], stock=False, kernels=True):
        if (result := worker.run_job(job)).status != "right":
            return Outcome("wrong", f"{job.case}: {result.detail}")
    return Outcome("right")


class Parts:
    """Each public method yields a part's items, the most valuable first."""

    def __init__(self, bundle: Bundle) -> None:
        self._bundle, self._is_small = bundle, bundle.about()["is_small"]
        self._elements = 2**20 if self._is_small else 2**32
        self._codes = functools.cache(partial(Code, bundle))

    def of(self, part: str) -> list[Item]:
        return list(getattr(self, part)())

    def _code(self, from_ptx: bool | None = None) -> Code:
        """By default, what the package would load."""
        if from_ptx is False and launcher.is_active():
            raise Missing("the simulator runs no machine code")
        return self._codes(launcher.is_active() if from_ptx is None else from_ptx)

    def _load_all(self, from_ptx: bool) -> Outcome:
        code = self._code(from_ptx)
        for kernel in code.modules_of_ours:
            code.function(kernel)
        return Outcome("right", f"{len(code.modules_of_ours)} kernels")

    def _replay(self, group: str, name: str, from_ptx: bool | None = None) -> Outcome:
        with Replay(self._bundle.recording(group, name), self._code(from_ptx)) as replay:
            return Outcome.of(replay.find_error(self._bundle.expected(group, name)))

    def _replay_stock_fault(self, name: str) -> Outcome:
        outcome = self._replay("stock", name)
        if outcome.status == "right":
            return Outcome("wrong", "stock's values are right here, but not on the simulator")
        return Outcome("right", f"stock's values are wrong, as on the simulator: {outcome.detail}")

    def code(self) -> Iterator[Item]:
        for form, from_ptx in ("machine code", False), ("PTX", True):
            yield Item(f"Load the {form}", partial(self._load_all, from_ptx))
            for name in self._bundle.names_by_size("ours", small=True):
                yield Item(f"{name}, from {form}", partial(self._replay, "ours", name, from_ptx))

    def large(self) -> Iterator[Item]:
        for name in self._bundle.names_by_size("ours", small=False):
            yield Item(name, partial(self._replay, "ours", name))
        for name in self._bundle.names("patched"):
            yield Item(f"Patched {name}", partial(self._replay, "patched", name))
        # Their small sizes must be right, or a broken replay would pass for stock's fault.
        for name in self._bundle.names_by_size("stock", small=True):
            yield Item(f"Stock {name}", partial(self._replay, "stock", name))
        for name in self._bundle.names_by_size("stock", small=False):
            yield Item(f"Stock {name}", partial(self._replay_stock_fault, name))

    def _bandwidth(self, library: str, name: str) -> Outcome:
        if library in PEERS and launcher.is_active():
            raise Missing(f"{library} does not run on the simulator")
        _require(library)
        try:
            return _timing(kernels.bandwidth(library, name, _ROUNDS, self._elements))
        except Exception as error:
            if library not in PEERS:
                raise
            return Outcome("noted", f"failed: {str(error)[:100]}")

    def _replayed_bandwidth(self, name: str) -> Outcome:
        recording = self._bundle.recording("rows", name)
        with Replay(recording, self._code()) as replay:
            work = replay.prepare()
            return _timing(kernels.over_copy(work, recording.moved, _ROUNDS, self._elements))

    def _rate_of_cut(self, name: str) -> Outcome:
        whole, cut = (
            Replay(self._bundle.recording(x, name), self._code()) for x in ("whole", "cut")
        )
        with whole, cut:
            first, second = (timer(x.prepare(), device.synchronize) for x in (whole, cut))
            return _timing(compare(first, second, _ROUNDS, scale=4))

    def speed(self) -> Iterator[Item]:
        for name in CASES:
            yield Item(f"ops: {name}", partial(self._bandwidth, "tf_int64", name))
        for name in self._bundle.names("cut"):
            yield Item(f"cut: {name}", partial(self._rate_of_cut, name))
        for name in self._bundle.names("rows"):
            yield Item(f"replayed: {name}", partial(self._replayed_bandwidth, name))
        for library, peer in PEERS.items():
            for name in CASES:
                yield Item(f"{peer}: {name}", partial(self._bandwidth, library, name), library)

    def _workspaces(self, kind: str) -> Outcome:
        device.synchronize()  # The libraries take the context that this makes current.
        return workspaces.compare(
            kind, workspaces.sizes(kind), self._bundle.read("workspaces")[kind]
        )

    def libraries(self) -> Iterator[Item]:
        limits = [limit for limit in LIMITS if limit.is_small or not self._is_small]
        for step in [*self._bundle.read("calls"), *PIECES]:
            yield Item(libraries.describe(step), partial(_call, step))
        for step in [] if self._is_small else whole_calls.CALLS:
            yield Item(f"whole: {libraries.describe(step)}", partial(_call, step))
        for kind in workspaces.KINDS:
            yield Item(f"workspace: {kind}", partial(self._workspaces, kind))
        for limit in limits:
            yield Item(
                f"limit: {limit.name}, at {limit.size:,}", partial(_call, limit.call(limit.size))
            )
        for limit in limits:  # Each may leave the context unusable.
            beyond = partial(_call_beyond_limit, limit.call(limit.size + 1))
            yield Item(f"limit: {limit.name}, at {limit.size + 1:,}", beyond, limit.name)

    def tensors(self) -> Iterator[Item]:
        yield Item("Memory from the driver", _values_of_ops)
        for library, peer in PEERS.items():
            for name in CASES:
                yield Item(f"{peer}: {name}", partial(_tensors, library, name), library)

    def _sanitized(self, tool: str) -> Outcome:
        if not (
            program := shutil.which("compute-sanitizer")
            or shutil.which("/usr/local/cuda/bin/compute-sanitizer")
        ):
            raise Missing("compute-sanitizer is not installed")
        form = "PTX" if launcher.is_active() else "machine code"
        names = [item.name for item in self.code() if item.name.endswith(f"from {form}")]
        # To try each image in turn is no error, and the process's exit frees its memory.
        options = [
            f"--tool={tool}",
            "--error-exitcode=3",
            "--report-api-errors=no",
            "--log-file=/dev/stderr",
        ]
        child = subprocess.run(
            [program, *options, *worker_command(self._bundle, "code", names)],
            capture_output=True,
            text=True,
            errors="replace",
        )
        right = sum(json.loads(line)["status"] == "right" for line in child.stdout.splitlines())
        if child.returncode or right != len(names):
            said = " ".join(child.stderr.split())[:600]
            return Outcome("wrong", f"{right} of {len(names)} replays are right; {said}")
        return Outcome("right", f"{right} replays")

    def sanitizer(self) -> Iterator[Item]:
        for tool in "memcheck", "racecheck":
            yield Item(tool, partial(self._sanitized, tool))

    def _in_jax(self, name: str, elements: int) -> Outcome:
        _require("jax")
        if not self._is_small and not in_jax.is_on_gpu():
            raise Missing("JAX finds no GPU")
        return Outcome.of(in_jax.CHECKS[name](in_jax.rows_above(elements)))

    def jax(self) -> Iterator[Item]:
        for power in [16] if self._is_small else [31, 32]:
            for name in in_jax.CHECKS:
                yield Item(f"{name} above 2^{power}", partial(self._in_jax, name, 2**power))

    def tiles(self) -> Iterator[Item]:
        for build in OTHER_TILES:
            if self._bundle.library(build).exists():
                yield Item(f"{build}: values", _values_of_ops, build, build)
                for name in CASES:
                    timed = partial(self._bandwidth, "tf_int64", name)
                    yield Item(f"{build}: {name}", timed, build, build)


def worker_command(bundle: Bundle, part: str, names: list[str]) -> list[str]:
    return [sys.executable, "-B", "-P", "-m", "evidence.worker", str(bundle.folder), part, *names]
