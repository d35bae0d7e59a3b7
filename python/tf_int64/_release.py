"""The one table of supported releases, and which of them this copy is built for.

CMake and `tools/` read this file too, so it imports nothing of ours, nor TensorFlow.
"""

from pathlib import Path

#: The release that the patches are for. A build for any other has the hook in their place.
OF_PATCHES = "2.14.1"
#: The version of the distribution that is built from the patched source.
PATCHED = f"{OF_PATCHES}+int64"
#: The releases that the hook is for, each with its tf-keras. `pyproject.toml` pins the first, and
#: `build.sh` takes X.Y for the first that starts so.
OF_HOOK = {"2.22.0": "2.22.0", "2.22.1": "2.22.0", "2.21.0": "2.21.0", "2.20.0": "2.20.1"}
SUPPORTED = (*OF_HOOK, OF_PATCHES)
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


def built_for() -> str | None:
    record = Path(__file__).with_name("tensorflow_release.txt")
    return record.read_text().strip() if record.exists() else None


def keras_to_install(library: str) -> str:
    """The requirement for the best tested release of "keras" or "tf_keras"."""
    if library == "keras":
        return f"keras=={TESTED_KERAS['keras'][-1]}"
    return f"tf-keras=={OF_HOOK[built_for() or '']}"


def uses_patches() -> bool:
    """Whether large tensors go to patched kernels, in an overlay or in TensorFlow itself."""
    return built_for() == OF_PATCHES


def installed() -> str | None:
    """The `tensorflow` distribution's version. Unlike `tf.__version__`, it has the local part."""
    import importlib.metadata  # Slow to load, and seldom needed.

    try:
        return importlib.metadata.version("tensorflow")
    except importlib.metadata.PackageNotFoundError:
        return None


def is_patched() -> bool:
    """Whether the installed TensorFlow is built from the patched source."""
    return installed() == PATCHED


def mismatch(running: str) -> tuple[str, str] | None:
    """Why this copy does not fit that release, and what to do about it."""
    built = built_for()
    if built is None:
        return "this copy of tf_int64 is not built", "Run `pip install .` in its clone"
    if running == built and running in SUPPORTED:
        return None
    fault = f"tf_int64 was built for TensorFlow {built}, but this is TensorFlow {running}"
    if running in SUPPORTED:
        wheel = f"Install the wheel from `./build.sh wheel --tensorflow {running}`"
        return fault, f"{wheel}, or run `pip install tensorflow=={built}`"
    working = f"It works with {', '.join(sorted(OF_HOOK, reverse=True))} and {OF_PATCHES}"
    if built not in SUPPORTED:
        wheel = "install one of those, and the wheel from `./build.sh wheel --tensorflow X.Y`"
        return f"tf_int64 does not support TensorFlow {running}", f"{working}: {wheel}"
    return fault, f"{working}, each with a wheel of its own. Run `pip install tensorflow=={built}`"
