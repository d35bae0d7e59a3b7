"""The supported releases of TensorFlow, from the package's table. Its import would load one."""

import runpy

from . import ROOT, ToolError

_TABLE = runpy.run_path(str(ROOT / "python/tf_int64/_release.py"))

OF_PATCHES: str = _TABLE["OF_PATCHES"]
#: Each with its tf-keras.
OF_HOOK: dict[str, str] = _TABLE["OF_HOOK"]
SUPPORTED: tuple[str, ...] = _TABLE["SUPPORTED"]
#: The one that `pyproject.toml` pins.
USUAL = SUPPORTED[0]


def resolve(given: str) -> str:
    """The release that a name such as 2.21 stands for."""
    for release in SUPPORTED:
        if given in (release, release.rpartition(".")[0]):
            return release
    raise ToolError(f"TensorFlow is one of {', '.join(SUPPORTED)}, not {given!r}")
