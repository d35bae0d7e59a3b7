"""The one table of supported releases, and which of them is installed.

The build and `tools/` read this file too, so it imports nothing of ours, nor TensorFlow.
"""

import re
import sys
from typing import NamedTuple


class Minor(NamedTuple):
    #: Those on PyPI, the newest last. The wheel has a hook for each.
    releases: tuple[str, ...]
    #: None where Keras 2 is TensorFlow's own.
    tf_keras: str | None
    #: The last that it has a wheel for.
    python: tuple[int, int]
    #: The simulator needs them.
    has_cudnn_headers: bool = True
    #: Whether a collective starts NCCL even if it then uses another implementation.
    always_starts_nccl: bool = False
    #: A release that sets no upper bound may fail to import with a later one.
    numpy: str = "numpy"


MINORS = {
    "2.14": Minor(
        ("2.14.0", "2.14.1"),
        None,
        (3, 11),
        has_cudnn_headers=False,
        always_starts_nccl=True,
        numpy="numpy<2",
    ),
    "2.15": Minor(
        ("2.15.0", "2.15.0.post1", "2.15.1"),
        None,
        (3, 11),
        has_cudnn_headers=False,
        always_starts_nccl=True,
    ),
    "2.16": Minor(("2.16.1", "2.16.2"), "2.16.0", (3, 12)),
    "2.17": Minor(("2.17.0", "2.17.1"), "2.17.0", (3, 12)),
    "2.18": Minor(("2.18.0", "2.18.1"), "2.18.0", (3, 12)),
    "2.19": Minor(("2.19.0", "2.19.1"), "2.19.0", (3, 12)),
    "2.20": Minor(("2.20.0",), "2.20.1", (3, 13), numpy="numpy<2.5"),
    "2.21": Minor(("2.21.0",), "2.21.0", (3, 13)),
    "2.22": Minor(("2.22.0", "2.22.1"), "2.22.0", (3, 14)),
}
OLDEST, *_, NEWEST = MINORS
REQUIREMENT = f"tensorflow>={OLDEST},<2.{int(NEWEST.split('.')[1]) + 1}"
#: The release that `build.sh` develops against, and on which the recorded results were made.
USUAL = "2.22.0"
#: The release that the patches are for.
OF_PATCHES = "2.14.1"
#: The version of the patched TensorFlow, whether Bazel has built it or it is assembled.
PATCHED = f"{OF_PATCHES}+int64"
#: The line in its WHEEL file by which the assembled one is known, and its library of kernels.
ASSEMBLED, OVERLAY = "Generator: tf-int64", "tensorflow/liboverlay.so"
#: The releases on which the corrections to Keras's Python have been tested, the newest last.
TESTED_KERAS = {
    "keras": (
        *("2.14.0", "2.15.0", "3.0.0", "3.0.1", "3.0.2", "3.0.3", "3.0.4", "3.0.5", "3.1.0"),
        *("3.1.1", "3.2.0", "3.2.1", "3.3.0", "3.3.1", "3.3.2", "3.3.3", "3.4.0", "3.4.1"),
        *("3.5.0", "3.6.0", "3.7.0", "3.8.0", "3.9.0", "3.9.1", "3.9.2", "3.10.0", "3.11.0"),
        *("3.11.1", "3.11.2", "3.11.3", "3.12.0", "3.12.1", "3.12.2", "3.12.3", "3.12.4"),
        *("3.13.0", "3.13.1", "3.13.2", "3.14.0", "3.14.1", "3.15.0", "3.15.1", "3.16.0"),
    ),
    "tf_keras": (
        *("2.14.1", "2.15.0", "2.15.1", "2.16.0", "2.17.0", "2.18.0", "2.19.0"),
        *("2.20.1", "2.21.0", "2.22.0"),
    ),
}


def minor_of(version: str) -> str:
    """ "2.17" for "2.17.0+nv24.12"."""
    return ".".join(re.findall(r"\d+", version)[:2])


def for_this_python() -> list[str]:
    """The releases that PyPI has for it."""
    served = (minor for minor in MINORS.values() if sys.version_info[:2] <= minor.python)
    return [release for minor in served for release in minor.releases]


def installed() -> str | None:
    """The `tensorflow` distribution's version. Unlike `tf.__version__`, it has the local part."""
    import importlib.metadata  # Slow to load, and seldom needed.

    try:
        return importlib.metadata.version("tensorflow")
    except importlib.metadata.PackageNotFoundError:
        return None


def public_version() -> str | None:
    """The same without its local part."""
    return version.partition("+")[0] if (version := installed()) else None


def tf_keras_for(version: str) -> str | None:
    """The requirement for the tf-keras that leaves this TensorFlow in place."""
    minor = minor_of(version)
    return f"tf-keras~={minor}.0" if MINORS[minor].tf_keras else None


def has_own_keras_2() -> bool:
    """Whether `keras` is Keras 2, so that there is no Keras 3."""
    minor = MINORS.get(minor_of(installed() or ""))
    return minor is not None and minor.tf_keras is None


def keras_to_install(library: str) -> str:
    """The requirement for the best tested release of "keras" or "tf_keras"."""
    minor = minor_of(installed() or USUAL)
    if library == "tf_keras" or has_own_keras_2():
        return f"{library.replace('_', '-')}~={minor}.0"
    return f"keras<={TESTED_KERAS['keras'][-1]}"  # The newest may need a later Python.


def mismatch(version: str) -> tuple[str, str] | None:
    """Why the package does not fit that release, and what to do about it."""
    if minor_of(version) in MINORS:
        return None
    return (
        f"tf_int64 works with TensorFlow {OLDEST} to {NEWEST}, but this is TensorFlow {version}",
        f'Run `pip install "{REQUIREMENT}"`',
    )
