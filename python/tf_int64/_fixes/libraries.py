"""Decides which corrections Keras 3 and tf-keras get, and stops an import that would go wrong.

A release that the tests have run on gets them all. Any other is judged by what it does: `probes`
tries each behaviour before and after its corrections, in a process of its own.
"""

import contextlib
import hashlib
import importlib
import json
import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any, Literal

from tf_int64_sim import Unavailable, cache

from .. import _release
from . import of_batches, of_keras
from .fix import Fix, Unfit, Wrapper

Verdict = Literal["right on stock", "cured", "wrong"]

NAMES = "keras", "tf_keras"
#: The corrections for each behaviour, by the name of its function in `probes`.
CURES = of_keras.CURES | of_batches.CURES


def _correct_again(stock: Callable[..., None], *arguments: Any) -> None:
    stock(*arguments)
    correct("keras")


#: That call imports Keras afresh.
_ON_NEW_BACKEND = Wrapper("keras.src.utils.backend_utils", "set_backend", _correct_again)
FIXES = [
    *(fix for fixes in CURES.values() for fix in fixes),
    *of_batches.AGAINST_ERRORS,
    _ON_NEW_BACKEND,
]


def of_library(name: str, fixes: list[Fix]) -> list[Fix]:
    return [fix for fix in fixes if fix.module.startswith(f"{name}.")]


def apply_those_that_fit(fixes: list[Fix]) -> bool:
    """Returns whether all did."""
    all_fit = True
    for fix in fixes:
        try:
            fix.apply()
        except Unfit:
            all_fit = False
    return all_fit


def _source_of(name: str) -> ModuleType:
    return importlib.import_module(f"{name}.src")


def _release_of(name: str) -> str:
    return f"{name} {_source_of(name).__version__}"


def correct_library_of(module: ModuleType) -> None:
    correct(module.__name__.partition(".")[0])


def correct(name: str) -> None:
    apply_those_that_fit(of_library(name, [_ON_NEW_BACKEND]))
    if _source_of(name).backend.backend() != "tensorflow":
        return
    apply_those_that_fit(of_library(name, of_batches.AGAINST_ERRORS))
    cures = {behaviour: of_library(name, fixes) for behaviour, fixes in CURES.items()}
    if _source_of(name).__version__ in _release.TESTED_KERAS[name] and all(
        apply_those_that_fit(fixes) for fixes in cures.values()
    ):
        return
    verdicts = _verdicts(name)
    for behaviour, verdict in verdicts.items():
        if verdict == "cured":
            apply_those_that_fit(cures[behaviour])
    if wrong := [behaviour for behaviour, verdict in verdicts.items() if verdict == "wrong"]:
        raise ImportError(_refusal(name, ", ".join(wrong).replace("_", " ")))


def _refusal(name: str, what: str) -> str:
    tested = _release.keras_to_install(name)
    return (
        f"tf_int64 can't correct {_release_of(name)}, which fails its check "
        f"of: {what}. Run `pip install --force-reinstall --no-deps {tested}`, or set "
        "TF_INT64_DISABLE=1 to run without the package."
    )


def _verdicts(name: str) -> dict[str, Verdict]:
    """They are kept for as long as the library's files and ours stay the same."""
    digest = hashlib.sha256()
    for folder in Path(_source_of(name).__path__[0]), Path(__file__).parent:
        for path in sorted(folder.rglob("*.py")):
            digest.update(f"{path} {path.stat().st_size} {path.stat().st_mtime_ns}".encode())
    with contextlib.suppress(OSError, Unavailable, ValueError):
        return dict(json.loads(cache.entry("verdicts", digest.digest()).read_text()))
    text = _run_probes(name)
    with contextlib.suppress(OSError, Unavailable):
        cache.entry("verdicts", digest.digest()).write_text(text)
    return dict(json.loads(text))


def _run_probes(name: str) -> str:
    """Tracing in this process would initialize TensorFlow before the program has configured it."""
    print(f"tf-int64: checking {_release_of(name)}, which is done once.", file=sys.stderr)
    environment = os.environ | {
        "CUDA_VISIBLE_DEVICES": "-1",
        "KERAS_BACKEND": "tensorflow",
        "PYTHONPATH": os.pathsep.join(sys.path),
        "TF_INT64_DISABLE": "1",
    }
    command = [sys.executable, "-P", "-m", f"{__package__}.probes", name]
    child = subprocess.run(
        command, env=environment, capture_output=True, text=True, errors="replace"
    )
    if child.returncode:
        raise ImportError(_refusal(name, f"whether it runs ({child.stderr[-300:].strip()})"))
    return child.stdout.splitlines()[-1]
