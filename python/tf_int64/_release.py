"""Which TensorFlow this copy is built for, and which is installed. It imports neither."""

from pathlib import Path

#: The release that the patches are for. A build for any other has the hook in their place.
OF_PATCHES = "2.14.1"
#: The version of the distribution that is built from the patched source.
PATCHED = f"{OF_PATCHES}+int64"


def built_for() -> str | None:
    record = Path(__file__).with_name("tensorflow_release.txt")
    return record.read_text().strip() if record.exists() else None


def uses_patches() -> bool:
    """Whether large tensors go to patched kernels, in an overlay or in TensorFlow itself."""
    return built_for() == OF_PATCHES


def installed() -> str | None:
    """The `tensorflow` distribution's version. Unlike `tf.__version__`, it has the local part."""
    import importlib.metadata  # Slow to load, and the simulator starts Python for each kernel.

    try:
        return importlib.metadata.version("tensorflow")
    except importlib.metadata.PackageNotFoundError:
        return None


def is_patched() -> bool:
    """Whether the installed TensorFlow is built from the patched source."""
    return installed() == PATCHED
