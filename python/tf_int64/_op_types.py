"""Checks the names of op types that a user gives."""

import difflib
import importlib.util
import re
import sys
import warnings

# TensorFlow registers no other name.
_POSSIBLE = re.compile(r"[A-Z][A-Za-z0-9>_]*|_.+")
_OF_EXEMPTS_CALLER = 3


def _folded(name: str) -> str:
    return re.sub(r"[\s_]", "", name).lower()


def _public_types() -> dict[str, str]:
    if importlib.util.find_spec("tensorflow") is None:
        return {}
    import tensorflow as tf

    return {_folded(name): name for name in dir(tf.raw_ops) if name[0].isupper()}


def _hint(name: str) -> str:
    known = _public_types()
    close = difflib.get_close_matches(_folded(name.rpartition(".")[2]), known, 1)
    return f" Did you mean {known[close[0]]}?" if close else ""


def _is_registered(name: str) -> bool:
    from tensorflow.python.framework import op_def_registry

    return op_def_registry.get(name) is not None


def check(name: object) -> None:
    """Raises for what is a mistake. Only warns of a name that a library may yet register."""
    if not isinstance(name, str):
        raise TypeError(f'expected an op type such as "MatMul", not {name!r}')
    if not _POSSIBLE.fullmatch(name):
        raise ValueError(f"{name!r} is not an op type, which is a name in CamelCase.{_hint(name)}")
    if "tensorflow" not in sys.modules or _is_registered(name):
        return
    unknown = f"no op type {name!r} is registered.{_hint(name)}"
    if name.lower() in _public_types():
        raise ValueError(f"{unknown} If it is a custom op, load its library first.")
    advice = "If it is a custom op, this holds once its library is loaded."
    warnings.warn(f"{unknown} {advice}", RuntimeWarning, stacklevel=_OF_EXEMPTS_CALLER)
