"""Decides which corrections Keras and tf-keras get, and stops an import that would go wrong.

A release that the tests have run on gets them all. Any other is judged by what it does: `probes`
tries each behaviour before and after its corrections, in a process of its own.
"""

import contextlib
import functools
import hashlib
import importlib
import json
import os
import subprocess
import sys
import weakref
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any, Literal

import tensorflow as tf
import wrapt

from tf_int64_sim import Unavailable, cache

from .. import _host, _release
from . import of_batches, of_keras, older
from .fix import Fix, Unfit, Wrapper

Verdict = Literal["right on stock", "cured", "wrong"]

NAMES = "keras", "tf_keras"


def _correct_again(stock: Callable[..., None], *arguments: Any) -> None:
    stock(*arguments)
    correct("keras")


_GROUPS: dict[str, list[Fix]] = {
    # That call imports Keras afresh.
    "new_backend": [Wrapper("keras.src.utils.backend_utils", "set_backend", _correct_again)],
    "errors": of_batches.AGAINST_ERRORS,
    **of_keras.CURES,
    **of_batches.CURES,
}
_UNPROBED = "new_backend", "errors"

_corrected: weakref.WeakSet[ModuleType] = weakref.WeakSet()


@functools.cache
def groups(name: str, version: str) -> dict[str, list[Fix]]:
    """The fixes for one release of a library. Keras 2 is tf-keras under the name `keras`."""
    family = "tf_keras" if version.startswith("2.") else name
    found = {}
    for group, newest in _GROUPS.items():
        fixes = older.for_keras(version, group, newest) if family == "keras" else newest
        fixes = [fix for fix in fixes if fix.module.startswith(f"{family}.")]
        found[group] = fixes if family == name else [fix.moved_to(name) for fix in fixes]
    return found


def _groups_of(name: str) -> dict[str, list[Fix]]:
    return groups(name, _source_of(name).__version__)


def cures(name: str) -> dict[str, list[Fix]]:
    """The library's corrections for each behaviour, by the name of its function in `probes`."""
    return {x: fixes for x, fixes in _groups_of(name).items() if fixes and x not in _UNPROBED}


def fixes_of_imported() -> list[Fix]:
    imported = [name for name in NAMES if name in sys.modules]
    return [fix for name in imported for fixes in _groups_of(name).values() for fix in fixes]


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


def correct_on_import(name: str) -> None:
    """Corrects the library now if it has been imported, and else as soon as it is."""
    # `tf-int64 run` comes here in the midst of Keras's own import. A public module is imported
    # after all of the library's source. In Keras 3.3 to 3.9, those are under `keras.api`.
    is_importing = name in sys.modules and not hasattr(sys.modules[name], "layers")
    for module in f"{name}.layers", f"{name}.api.layers", *([] if is_importing else [name]):
        wrapt.register_post_import_hook(lambda _: correct(name), module)


def correct(name: str) -> None:
    source = _source_of(name)
    if source in _corrected:
        return
    if not apply_those_that_fit(_groups_of(name)["new_backend"]):
        raise ImportError(_refusal(name, "a change of backend"))
    if source.backend.backend() == "tensorflow":
        apply_those_that_fit(_groups_of(name)["errors"])
        _cure(name)
    _corrected.add(source)


def _cure(name: str) -> None:
    is_tested = _source_of(name).__version__ in _release.TESTED_KERAS[name]
    if is_tested and all(map(apply_those_that_fit, cures(name).values())):
        return
    verdicts = _verdicts(name)
    for behaviour, verdict in verdicts.items():
        if verdict == "cured":
            apply_those_that_fit(cures(name)[behaviour])
    if wrong := [behaviour for behaviour, verdict in verdicts.items() if verdict == "wrong"]:
        raise ImportError(_refusal(name, ", ".join(wrong).replace("_", " ")))


def _refusal(name: str, what: str) -> str:
    tested = _release.keras_to_install(name)
    return (
        f"tf_int64 can't correct {_release_of(name)}, which fails its check "
        f'of: {what}. Run `pip install --force-reinstall --no-deps "{tested}"`, or set '
        "TF_INT64_DISABLE=1 to run without the package."
    )


def _verdicts(name: str) -> dict[str, Verdict]:
    """They are kept for as long as TensorFlow, the library's files and ours stay the same."""
    digest = hashlib.sha256(tf.__version__.encode())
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
    command = [*_host.module_command(f"{__package__}.probes"), name]
    child = subprocess.run(
        command, env=environment, capture_output=True, text=True, errors="replace"
    )
    if child.returncode:
        raise ImportError(_refusal(name, f"whether it runs ({child.stderr[-300:].strip()})"))
    return child.stdout.splitlines()[-1]
