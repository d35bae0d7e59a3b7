"""Cases for the ops that the patches widen, by family of patches. The hook runs them too."""

import importlib
import pkgutil

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
