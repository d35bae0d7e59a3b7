"""The process in which tests run. It is forked from one that has imported only TensorFlow."""

import copy
import importlib
import os
import re
import time
import unittest
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import tf_int64
from tf_int64 import _activation, _overlay
from tf_int64_sim import launcher

from . import stock_python, thresholds
from .run import Outcome, Run

_DETAIL_CHARACTERS = 2500
_FRAME_OR_BLANK = re.compile(r'  File "|    |$')
# How unittest and TensorFlow's base class say that an error of the right kind has other words.
_OTHER_WORDS = re.compile(
    r'^AssertionError: (".*" does not match "|Exception of type <class .*InvalidArgumentError)',
    re.M,
)


def _shortened(traceback: str, file: str) -> str:
    """Keeps the messages, and the frames that are in the file of tests."""
    lines = traceback.splitlines()
    kept = [line for line in lines if file in line or not _FRAME_OR_BLANK.match(line)]
    return "\n".join(kept)[-_DETAIL_CHARACTERS:]


def _outcome(result: unittest.TestResult, refused: set[str]) -> tuple[Outcome, str]:
    """The worst of a test's errors, of which each subtest may have one."""
    errors = [text for _, text in result.errors + result.failures]
    others = [text for text in errors if not any(_is_refusal(text, op) for op in refused)]
    if wrong := [text for text in others if not _OTHER_WORDS.search(text)]:
        return Outcome.FAILED, wrong[0]
    if others:
        return Outcome.REWORDED, others[0]
    if errors:
        return Outcome.REFUSED, errors[0]
    if result.skipped:
        return Outcome.SKIPPED, result.skipped[0][1]
    return Outcome.PASSED, ""


def _is_refusal(error: str, op: str) -> bool:
    return re.search(rf"\b{op}\b.* has [\d,]+ elements", error) is not None


def _launches_of_overlay() -> int:
    overlay = _overlay.loaded()
    return launcher.launches_so_far()[str(overlay)] if overlay and launcher.is_active() else 0


def _run(case: unittest.TestCase, file: str, hook: Any, threshold: int | None) -> Run:
    if hook:
        hook.split_at(None if thresholds.are_for_patches() else threshold)
        hook.start_trace()
    launches = _launches_of_overlay()
    result, start = unittest.TestResult(), time.process_time()
    unittest.TestSuite([copy.copy(case)]).run(result)  # A suite also sets up the test's class.
    seconds = time.process_time() - start
    events, has_plan = (hook.take_trace(), hook.kinds().keys()) if hook else ([], set())
    refused = {event.op for event in events if event.kind == "guard"}
    outcome, detail = _outcome(result, refused)
    return Run(
        threshold,
        outcome,
        _shortened(detail, file),
        seconds,
        planned=sorted({event.op for event in events if event.kind not in ("guard", "empty")}),
        declined=sorted(refused & has_plan),
        guarded=sorted(refused - has_plan),
        used_overlay=_launches_of_overlay() > launches,
    )


def _import_package() -> Any:
    os.environ["TF_INT64_DISABLE"] = "0"
    importlib.reload(tf_int64)  # It has been imported, switched off.
    if not _activation.hook():
        raise RuntimeError("tf_int64 has not hooked this TensorFlow")
    return _activation.hook()


def serve(
    channel: Connection, tree: Path, file: str, stock: bool, scratch: Path, limit: int | None
) -> None:
    """Sends the names of the file's tests, then a `Run` for each (name, threshold) that comes.

    `limit` is the threshold of the patched kernels, which a process reads only once.
    """
    os.setpgrp()
    with (scratch / "log").open("a") as log:
        os.dup2(log.fileno(), 1)
        os.dup2(log.fileno(), 2)
    os.chdir(scratch)
    os.environ["TEST_TMPDIR"] = os.environ["TMPDIR"] = str(scratch)
    if limit:
        os.environ["TF_GPU_MAX_32BIT_COUNT"] = str(limit)
    if stock and thresholds.are_for_patches():
        stock_python.restore(tree)
    from . import upstream

    hook = None if stock else _import_package()
    cases = upstream.load(tree, file)
    channel.send(list(cases))
    while True:
        name, threshold = channel.recv()
        channel.send(_run(cases[name], file, hook, threshold))
