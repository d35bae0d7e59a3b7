"""Which cards the installed GPU code is compiled for. It does not import TensorFlow."""

import importlib.metadata
import re
import runpy
from collections.abc import Sequence

#: What `kernels/compile_device_code.py` builds.
_OF_OUR_KERNELS = "sm_60", "sm_70", "sm_80", "sm_90", "compute_80"


def installed() -> dict[str, Sequence[str]]:
    """The targets, such as "sm_80", of each part that has GPU code."""
    parts: dict[str, Sequence[str]] = {"tf_int64": _OF_OUR_KERNELS}
    if targets := _of_tensorflow():
        parts["TensorFlow"] = targets
    return parts


def serves(target: str, capability: tuple[int, int]) -> bool:
    """Machine code runs on the later cards of its generation, and PTX on every later card.

    A target with a letter, such as "sm_90a", is taken to serve only the card that it names.
    """
    parts = re.fullmatch(r"(sm|compute)_(\d+)(\d)([a-z]?)", target)
    if not parts:
        return True  # The test ops decide.
    compiled_for = int(parts[2]), int(parts[3])
    if parts[4]:
        return capability == compiled_for
    is_ptx = parts[1] == "compute"
    return capability >= compiled_for and (is_ptx or capability[0] == compiled_for[0])


def _of_tensorflow() -> Sequence[str]:
    """Empty if the wheel does not record them."""
    try:
        wheel = importlib.metadata.distribution("tensorflow")
        names = runpy.run_path(str(wheel.locate_file("tensorflow/python/platform/build_info.py")))
    except (importlib.metadata.PackageNotFoundError, FileNotFoundError):
        return ()
    targets: Sequence[str] = names["build_info"].get("cuda_compute_capabilities", ())
    return targets
