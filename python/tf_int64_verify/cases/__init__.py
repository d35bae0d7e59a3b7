"""The cases, one module for each kind of plan."""

import importlib
import pkgutil

from ..problem import CASES

__all__ = ["CASES"]

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
