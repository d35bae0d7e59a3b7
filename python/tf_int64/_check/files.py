"""Reads a saved model's description, and never its weights. It imports no TensorFlow."""

import json
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .report import CheckError, first_line

_HDF5 = b"\x89HDF\r\n\x1a\n"
_PROTOCOL_BUFFER_LIMIT = 2**31
_FORMATS = "a .keras file, an .h5 file or a SavedModel's folder"


@dataclass(frozen=True)
class KerasFile:
    config: dict[str, Any]
    #: The major version that wrote it.
    keras: int
    is_hdf5: bool


def _keras_file(config: str | bytes, version: object, is_hdf5: bool) -> KerasFile:
    parsed = json.loads(config)
    if not isinstance(parsed, dict) or "class_name" not in parsed:
        raise ValueError("its configuration names no model")
    return KerasFile(parsed, 3 if str(version).startswith("3") else 2, is_hdf5)


def _read_archive(folder: Path | zipfile.Path) -> KerasFile:
    version = json.loads((folder / "metadata.json").read_bytes())["keras_version"]
    return _keras_file((folder / "config.json").read_bytes(), version, False)


def _read_hdf5(path: Path) -> KerasFile:
    import h5py

    with h5py.File(path, "r") as file:
        if "model_config" not in file.attrs:
            raise CheckError("it holds weights but no model; save with `model.save`")
        return _keras_file(file.attrs["model_config"], file.attrs.get("keras_version"), True)


def _read_graph(path: Path) -> bytes:
    if path.stat().st_size >= _PROTOCOL_BUFFER_LIMIT or not path.is_file():
        raise CheckError(f"{path.name} is not a regular file of under 2 GiB")
    return path.read_bytes()


def read(path: Path) -> KerasFile | bytes:
    """The bytes are a SavedModel's protocol buffer."""
    try:
        if path.is_fifo():  # Opening it could wait for ever, and it can be read only once.
            raise CheckError(f"it is a pipe, not {_FORMATS}")
        if path.is_dir() and (path / "config.json").exists():
            return _read_archive(path)
        if path.is_dir() and not (path / "saved_model.pb").exists():
            raise CheckError(f"this folder has no saved_model.pb; give {_FORMATS}")
        if path.is_dir() or path.name == "saved_model.pb":
            return _read_graph(path / "saved_model.pb" if path.is_dir() else path)
        with path.open("rb") as file:
            start = file.read(len(_HDF5))
        if start == _HDF5:
            return _read_hdf5(path)
        if not start.startswith(b"PK"):
            raise CheckError(f"it is not {_FORMATS}")
        with zipfile.ZipFile(path) as archive:
            return _read_archive(zipfile.Path(archive))
    except CheckError:
        raise
    except OSError as error:
        raise CheckError(error.strerror or f"it is damaged: {first_line(error)}") from None
    except (
        ValueError,
        LookupError,
        TypeError,
        RuntimeError,
        EOFError,
        zipfile.BadZipFile,
        zlib.error,
    ) as error:
        raise CheckError(f"it is damaged: {first_line(error)}") from None
