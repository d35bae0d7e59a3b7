"""`python -m evidence.recorder FOLDER GROUP SIZE`: adds one group's recordings to a bundle.

It runs on the simulator, where no kernel runs. So a recording may not depend on what one computes.
"""

import gc
import json
import os
import re
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from tf_int64 import _activation, _dlpack, _host, ops
from tf_int64_sim import launcher
from tf_int64_verify import check, command
from tf_int64_verify.data import Pattern
from tf_int64_verify.problem import SMALL_THRESHOLD, Problem
from tf_int64_verify.registry import Case

from . import cases, workspaces
from .bundle import Bundle, Recording
from .steps import LIBRARY_CALLS, Reader

# What the simulated card holds beside a call's pieces.
_MOST_BYTES = 70 * 2**30
_LONGEST_UPLOAD = 2**20
_TIMED_WHEN_SMALL = 2**20


class _Recorder:
    def __init__(self, bundle: Bundle, record: Path, size: str) -> None:
        import tensorflow as tf

        tf.config.set_soft_device_placement(False)
        tf.config.list_logical_devices()
        self._bundle, self._reader, self._size = bundle, Reader(record, bundle), size

    def _note_pattern(self, tensor: Any, pattern: Pattern, _: str) -> None:
        self._reader.note_pattern(_dlpack.view(tensor).address, pattern)

    def _run(self, case: Case, problem: Problem) -> tuple[Recording, list[int]]:
        """The recording, and where the result was cut."""
        import tensorflow as tf

        from tf_int64_verify import run_op

        gc.collect()  # A traced function can hold its tensors in a cycle.
        self._reader.take()
        hook = _activation.hook()
        with tf.device("/GPU:0"):
            arguments = run_op.upload(problem, "eager", self._note_pattern)
            if hook:
                hook.start_trace()
            if case.op == cases.RESIZE_IN_OPS:
                result = ops.resize_nearest(**arguments)
            else:
                result = run_op.call(case.op, problem, arguments, "eager")
        cuts = [cut for event in hook.take_trace() for cut in event.cuts] if hook else []
        address = _dlpack.view(result).address
        recording = self._reader.take()
        recording.result = self._reader.place(address)
        recording.dtype = problem.dtype or case.dtype
        return recording, cuts

    def checked(self, group: str, chosen: list[Case]) -> None:
        """Of our kernels' cases, it keeps those that launch one that no earlier case has."""
        launched: set[str] = set()
        for case in chosen:
            problem = case.problem(self._size)
            if problem.bytes(case.dtype) > _MOST_BYTES:
                continue
            recording, cuts = self._run(case, problem)
            if case.op == cases.READS_BACK:
                end = [step["kind"] for step in recording.steps].index("download")
                recording.result = recording.steps[end]["from"]
                del recording.steps[end:]
            kinds = {step["kind"] for step in recording.steps}
            if unfit := kinds & {"download", *LIBRARY_CALLS}:
                sys.exit(f"{case.name} can't be replayed: it has a step of kind {min(unfit)}")
            ours = {kernel for kernel in recording.kernels() if kernel.startswith("tf_int64_")}
            if group == "ours" and ours <= launched:
                continue
            launched |= ours
            self._reader.keep_images(recording)
            expected = check.expect(problem, cuts, recording.dtype)
            self._bundle.add(group, f"{case.name} at {self._size}", recording, expected)

    def library_calls(self) -> None:
        found = {json.dumps(call): call for call in self._bundle.read("calls")}
        for case in command.runnable_cases():
            problem = re.match(cases.OF_LIBRARIES, case.op) and case.problem(self._size)
            if not problem or problem.bytes(case.dtype) > _MOST_BYTES:
                continue
            for step in self._run(case, problem)[0].steps:
                if step["kind"] in LIBRARY_CALLS:
                    found.setdefault(json.dumps(step), step)
        self._bundle.write("calls", list(found.values()))

    def workspace_sizes(self) -> None:
        self._bundle.write("workspaces", {x: workspaces.sizes(x) for x in workspaces.KINDS})

    def _is_used(self, tensor: Any, recording: Recording) -> bool:
        """An input may only give the call its size. Indices on the host are uploaded."""
        if tensor.dtype.is_integer:
            return True
        place = self._reader.place(_dlpack.view(tensor).address)
        return place is not None and place[0] in recording.buffers

    def _timed(self, group: str, name: str, call: Callable[..., Any], *inputs: Any) -> None:
        call(*inputs)  # The first call tunes.
        self._reader.take()
        tensors = [*inputs, call(*inputs)]
        recording = self._reader.take()
        used = (x for x in tensors if self._is_used(x, recording))
        recording.moved = sum(x.shape.num_elements() * x.dtype.size for x in used)
        recording.steps = [_shortened(x) for x in recording.steps if x["kind"] != "download"]
        self._reader.keep_images(recording)
        self._bundle.add(group, name, recording, None)

    def rows(self, elements: int) -> None:
        from benchmarks.count_cases import CASES

        for name, case in CASES.items():
            self._timed("rows", name, case.call, *case.inputs(elements))

    def cuts(self, elements: int) -> None:
        from benchmarks import cuts, switch

        large, quarter, weights = cuts.operands(elements)
        for name, op in cuts.OPS.items():
            self._timed("cut", name, op, large, weights)
            with switch.stock():
                self._timed("whole", name, op, quarter, weights)


def _shortened(step: dict[str, Any]) -> dict[str, Any]:
    """A long upload is of shuffled int32 indices, which can be drawn again."""
    if step["kind"] != "upload" or len(step["data"]) < 2 * _LONGEST_UPLOAD:
        return step
    indices = np.frombuffer(bytes.fromhex(step["data"]), np.int32)
    drawn = {"kind": "shuffle", "count": indices.size, "bound": int(indices.max()) + 1}
    return drawn | {"to": step["to"], "buffers": step["buffers"]}


def _restart_on_simulator(record: Path, group: str, size: str) -> None:
    record.write_text("")
    # A timed op is cut as it is at real size: in a few pieces, and with its filter whole.
    lowered = _TIMED_WHEN_SMALL // 2 if group == "cuts" else SMALL_THRESHOLD
    threshold = lowered if size == "small" else None
    base = _host.child_variables(stock=group == "stock", threshold=threshold)
    base |= {"TF_GPU_ALLOCATOR": "cuda_malloc", "TF_CPP_MIN_LOG_LEVEL": "3"}
    base.pop("CUDA_VISIBLE_DEVICES", None)
    environment = launcher.environment(launcher.Machine(record=record), base)
    os.execve(sys.executable, [*sys.orig_argv, "simulated"], environment)


def main(folder: Path, group: str, size: str, is_simulated: bool) -> None:
    record = folder.with_name("record")
    if not is_simulated:
        _restart_on_simulator(record, group, size)
    recorder = _Recorder(Bundle(folder), record, size)
    elements = _TIMED_WHEN_SMALL if size == "small" else 2**32
    work: dict[str, Callable[[], None]] = {
        "ours": partial(recorder.checked, group, cases.OURS),
        "stock": lambda: recorder.checked(group, cases.named(cases.STOCK_WRONG)),
        "patched": lambda: recorder.checked(group, cases.named(cases.PATCHED)),
        "calls": recorder.library_calls,
        "workspaces": recorder.workspace_sizes,
        "rows": partial(recorder.rows, elements),
        "cuts": partial(recorder.cuts, elements),
    }
    work[group]()


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], sys.argv[3], len(sys.argv) > 4)
