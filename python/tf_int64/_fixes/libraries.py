"""Decides which corrections Keras 3 and tf-keras get, and stops an import that would go wrong.

A release that the tests have run on gets them all. Any other is judged by what it does: `probes`
tries each behaviour before and after its corrections, in a process of its own.
"""

import contextlib
import hashlib
import json
import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any, Literal

from .. import _release
from ..sim import Unavailable, cache
from . import of_batches, of_keras
from .fix import Fix, Unfit, Wrapper

Verdict = Literal["right on stock", "cured", "wrong"]

NAMES = "keras", "tf_keras"
#: The corrections for each behaviour, by the name of its function in `probes`.
CURES = of_keras.CURES | of_batches.CURES


def _correct_again(stock: Callable[..., None], *arguments: Any) -> None:
    stock(*arguments)
    correct(sys.modules["keras"])


#: Without one of these the call raises by itself, so they have no probe. The last is for the call
#: that imports Keras afresh.
_OPTIONAL = [
    *of_batches.AGAINST_ERRORS,
    Wrapper("keras.src.utils.backend_utils", "set_backend", _correct_again),
]
FIXES = [*(fix for fixes in CURES.values() for fix in fixes), *_OPTIONAL]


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


def correct(library: ModuleType) -> None:
    name = library.__name__
    if library.backend.backend() != "tensorflow":
        apply_those_that_fit(of_library(name, _OPTIONAL[-1:]))
        return
    apply_those_that_fit(of_library(name, _OPTIONAL))
    cures = {behaviour: of_library(name, fixes) for behaviour, fixes in CURES.items()}
    if library.__version__ in _release.TESTED_KERAS[name] and all(
        apply_those_that_fit(fixes) for fixes in cures.values()
    ):
        return
    verdicts = _verdicts(library)
    for behaviour, verdict in verdicts.items():
        if verdict == "cured":
            apply_those_that_fit(cures[behaviour])
    if wrong := [behaviour for behaviour, verdict in verdicts.items() if verdict == "wrong"]:
        raise ImportError(_refusal(library, ", ".join(wrong).replace("_", " ")))


def _refusal(library: ModuleType, what: str) -> str:
    tested = _release.keras_to_install(library.__name__)
    return (
        f"tf_int64 can't correct {library.__name__} {library.__version__}, which fails its check "
        f"of: {what}. Run `pip install --force-reinstall --no-deps {tested}`, or set "
        "TF_INT64_DISABLE=1 to run without the package."
    )


def _verdicts(library: ModuleType) -> dict[str, Verdict]:
    """They are kept for as long as the library's files and ours stay the same."""
    digest = hashlib.sha256()
    for folder in Path(library.__path__[0]), Path(__file__).parent:
        for path in sorted(folder.rglob("*.py")):
            digest.update(f"{path} {path.stat().st_size} {path.stat().st_mtime_ns}".encode())
    with contextlib.suppress(OSError, Unavailable, ValueError):
        return dict(json.loads(cache.entry("verdicts", digest.digest()).read_text()))
    text = _run_probes(library)
    with contextlib.suppress(OSError, Unavailable):
        cache.entry("verdicts", digest.digest()).write_text(text)
    return dict(json.loads(text))


def _run_probes(library: ModuleType) -> str:
    """Tracing in this process would initialize TensorFlow before the program has configured it."""
    name = library.__name__
    print(f"tf-int64: checking {name} {library.__version__}, which is done once.", file=sys.stderr)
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
        raise ImportError(_refusal(library, f"whether it runs ({child.stderr[-300:].strip()})"))
    return child.stdout.splitlines()[-1]
