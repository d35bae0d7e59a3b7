"""The supported releases of TensorFlow, from the package's table. Its import would load one."""

import runpy

from . import ROOT, ToolError

_TABLE = runpy.run_path(str(ROOT / "python/tf_int64/_release.py"))

OF_PATCHES: str = _TABLE["OF_PATCHES"]
PATCHED: str = _TABLE["PATCHED"]
ASSEMBLED: str = _TABLE["ASSEMBLED"]
OVERLAY: str = _TABLE["OVERLAY"]
USUAL: str = _TABLE["USUAL"]
#: The newest release of each X.Y.
OF_EACH_MINOR: dict[str, str] = {name: x.releases[-1] for name, x in _TABLE["MINORS"].items()}
ALL: list[str] = [release for x in _TABLE["MINORS"].values() for release in x.releases]
#: Those that PyPI has for the interpreter which runs this.
FOR_THIS_PYTHON: list[str] = _TABLE["for_this_python"]()
tf_keras_for = _TABLE["tf_keras_for"]


def numpy_for(release: str) -> str:
    return str(_TABLE["MINORS"][_TABLE["minor_of"](release)].numpy)


def resolve(given: str) -> str:
    """The release that a name such as 2.21 stands for."""
    release = OF_EACH_MINOR.get(given, given)
    if release not in ALL:
        raise ToolError(f"TensorFlow is one of {', '.join(ALL)}, or its X.Y, not {given!r}")
    if release not in FOR_THIS_PYTHON:
        raise ToolError(f"TensorFlow {release} has no wheel for this Python; set PYTHON to 3.11")
    return release
