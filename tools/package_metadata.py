"""The requirements that depend on the installed TensorFlow. `pyproject.toml` has the others.

pip would replace a user's TensorFlow to satisfy the newest tf-keras, or an `and-cuda` extra that
names TensorRT. So a build from source pins its extras to the release that it finds. A wheel for
several releases can't, and has pip settle on the installed TensorFlow before it looks at tf-keras.

scikit-build-core loads this file by its path.
"""

import os
import re
import runpy
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

_PYTHON = Path(__file__).parents[1] / "python"
_TABLE = runpy.run_path(str(_PYTHON / "tf_int64/_release.py"))
_of_target = runpy.run_path(str(_PYTHON / "_tf_int64_hook/installation.py"))["of_target"]
#: `./build.sh wheel` sets this, for a wheel that serves any release.
FOR_ANY_RELEASE = "_TF_INT64_FOR_ANY_RELEASE"


def requirements(version: str | None, of_tensorflow: Sequence[str] = ()) -> dict[str, Any]:
    """For an environment with this TensorFlow, or with none."""
    if version and (mismatch := _TABLE["mismatch"](version)):
        sys.exit(f"{mismatch[0]}, and leaves it as it is. {mismatch[1]}.")
    needed = [_TABLE["REQUIREMENT"]]
    # pip ties a requirement with an extra, even an unknown one, to the one release that it first
    # chose. It then passes over each tf-keras that needs another.
    as_installed = _TABLE["REQUIREMENT"].replace("tensorflow", "tensorflow[as-installed]")
    extras = {"cuda": ["tensorflow[and-cuda]"], "keras2": [as_installed, "tf-keras"]}
    if version:
        # Some releases' TensorRT can't be installed, and no op of ours needs it.
        of_cuda = (re.match(r"(nvidia-[^;]+);.*and-cuda", line) for line in of_tensorflow)
        extras["cuda"] = [found[1].strip() for found in of_cuda if found]
        extras["keras2"] = list(filter(None, [_TABLE["tf_keras_for"](version)]))
        minor = _TABLE["MINORS"][_TABLE["minor_of"](version)]
        if not minor.has_cudnn_headers:
            extras["sim"] = [line for line in extras["cuda"] if line.startswith("nvidia-cudnn")]
        needed.append(minor.numpy)
    return {"dependencies": needed, "optional-dependencies": extras}


def dynamic_metadata(settings: Mapping[str, Any], project: Mapping[str, Any]) -> dict[str, Any]:
    if FOR_ANY_RELEASE in os.environ:
        return requirements(None)
    version, _, of_tensorflow = _of_target() or (None, None, [])
    return requirements(version, of_tensorflow)


def dynamic_wheel(settings: Mapping[str, Any]) -> dict[str, bool]:
    """An installer must not take an sdist's own list for that of its wheel."""
    return {"dependencies": True, "optional-dependencies": True}


def get_requires_for_dynamic_metadata(settings: Mapping[str, Any]) -> list[str]:
    """In an empty environment pip is going to take the newest release, so the build does too."""
    return [] if FOR_ANY_RELEASE in os.environ or _of_target() else [_TABLE["REQUIREMENT"]]
