"""Finds the hook's library for the running build of TensorFlow, or compiles it, and loads it."""

import ctypes
import fcntl
import hashlib
import os
import stat
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from _tf_int64_hook import BuildError, compiler
from _tf_int64_hook.installation import Installation

_HERE = Path(__file__).parent
_SHIPPED, _SOURCES = _HERE / "hooks", _HERE / "sources"


def load() -> None:
    """Raises ImportError if that can't be done. A library is never loaded into another build."""
    import tensorflow as tf

    try:
        tensorflow = Installation.at(Path(tf.__file__).parent, tf.__version__)
        shipped = _SHIPPED / f"{tensorflow.build}.so"
        library = shipped if shipped.exists() else compiled_once(tensorflow)
        for path in *(_HERE / name for name in compiler.OURS), library:
            ctypes.CDLL(str(path))
    except (BuildError, OSError) as error:
        raise ImportError(str(error)) from error


def _cache_folders() -> Iterator[Path]:
    """The user's cache, and for a read-only home one in the temporary folder."""
    cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    yield Path(cache, "tf-int64", "hooks").absolute()
    private = Path(tempfile.gettempdir(), f"tf-int64-{os.getuid()}")
    private.mkdir(mode=0o700, exist_ok=True)
    # Another user who could write there would choose the code that this process runs.
    found = private.lstat()
    if stat.S_ISDIR(found.st_mode) and found.st_uid == os.getuid() and not found.st_mode & 0o022:
        yield private


def _say(step: str) -> None:
    print(f"tf-int64: {step}.", file=sys.stderr, flush=True)


def compiled_once(tensorflow: Installation) -> Path:
    """However many processes ask at once, one compiles, and none sees an unfinished file."""
    sources = sorted(path for path in _SOURCES.rglob("*") if path.is_file())
    version = hashlib.sha256(b"".join(map(Path.read_bytes, [*sources, Path(compiler.__file__)])))
    faults = []
    for folder in _cache_folders():
        library = folder / f"{tensorflow.build}-{version.hexdigest()[:16]}.so"
        try:
            if not library.exists():
                folder.mkdir(parents=True, exist_ok=True)
                with library.with_suffix(".lock").open("w") as lock:
                    fcntl.flock(lock, fcntl.LOCK_EX)
                    if not library.exists():  # Or else another process was first.
                        _compile(tensorflow, library)
            return library
        except OSError as error:
            faults.append(str(error))
    raise BuildError(
        f"its hook has to be compiled, and no cache can be written ({'; '.join(faults)}). "
        "Set XDG_CACHE_HOME to a folder of your own"
    )


def _compile(tensorflow: Installation, library: Path) -> None:
    _say(
        f"compiling the hook for this build of TensorFlow {tensorflow.version}, which takes about "
        f"two minutes. It is kept in {library.parent}"
    )
    with tempfile.TemporaryDirectory(dir=library.parent) as scratch:
        unfinished = Path(scratch, library.name)
        try:
            command = compiler.default_compiler()
            compiler.HookCompiler(_SOURCES, command, _say).build(tensorflow, unfinished)
        except BuildError as error:
            raise BuildError(
                f"its hook has to be compiled, but {error}\nUse g++ 9 or later, which CXX may "
                "name, or TensorFlow from PyPI with the wheel from `./build.sh wheel`"
            ) from None
        unfinished.replace(library)
