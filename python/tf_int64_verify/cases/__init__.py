"""The cases. Each folder is an op family, named as in `tf_int64_ops/plans`, but for `shared`."""

import importlib
import pkgutil

from ..registry import CASES

__all__ = ["CASES", "MODULES"]

#: The module that registers each case, by the case's name.
MODULES: dict[str, str] = {}

for _module in pkgutil.walk_packages(__path__, f"{__name__}."):
    importlib.import_module(_module.name)
    MODULES |= dict.fromkeys(CASES.keys() - MODULES.keys(), _module.name)
