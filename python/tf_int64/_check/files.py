"""Reads a saved model's description, and never its weights. It imports no TensorFlow."""

import errno
import json
import os
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .report import CheckError, first_line

_HDF5 = b"\x89HDF\r\n\x1a\n"
#: In bytes. A graph's limit is that of protocol buffers. ResNet152's configuration has under 1 MiB.
_GRAPH_LIMIT, _CONFIGURATION_LIMIT, _DIRECTORY_LIMIT = 2**31 - 1, 2**25, 2**24
#: The first byte of each field of a SavedModel.
_GRAPH_STARTS = b"\x08", b"\x12"
_FORMATS = "a .keras file, an .h5 file, a SavedModel's folder or a .py script"


@dataclass(frozen=True)
class KerasFile:
    config: dict[str, Any]
    #: The major version that wrote it.
    keras: int
    is_hdf5: bool
    #: What it was compiled with, if it was.
    training: dict[str, Any] | None


def _require_within(name: str, size: int, limit: int) -> None:
    if size > limit:
        raise CheckError(f"its {name} has {size:,} bytes, and the limit is {limit:,}")


def _read(path: Path | zipfile.Path, limit: int = _CONFIGURATION_LIMIT) -> bytes:
    """A member of an archive gives no more than its stated size."""
    if isinstance(path, zipfile.Path):
        _require_within(path.name, path.root.getinfo(path.at).file_size, limit)
    elif path.exists() and not path.is_file():  # A pipe would be waited for.
        raise CheckError(f"its {path.name} is not a regular file")
    else:
        _require_within(path.name, path.stat().st_size, limit)
    with path.open("rb") as file:
        data: bytes = file.read(limit) if isinstance(path, zipfile.Path) else file.read()
        return data


def _keras_file(
    config: str | bytes, version: object, is_hdf5: bool, training: Any = None
) -> KerasFile:
    parsed = json.loads(config)
    if not isinstance(parsed, dict) or "class_name" not in parsed:
        raise ValueError("its configuration names no model")
    training = parsed.pop("compile_config", training)
    return KerasFile(
        parsed,
        3 if str(version).startswith("3") else 2,
        is_hdf5,
        training if isinstance(training, dict) else None,
    )


def _read_archive(folder: Path | zipfile.Path) -> KerasFile:
    version = json.loads(_read(folder / "metadata.json"))["keras_version"]
    return _keras_file(_read(folder / "config.json"), version, False)


def _read_hdf5(path: Path) -> KerasFile:
    import h5py

    with h5py.File(path, "r") as file:
        if "model_config" not in file.attrs:
            raise CheckError("it holds weights but no model; save with `model.save`")
        config, training = file.attrs["model_config"], file.attrs.get("training_config", "null")
        _require_within("configuration", len(config) + len(training), _CONFIGURATION_LIMIT)
        return _keras_file(config, file.attrs.get("keras_version"), True, json.loads(training))


def _read_graph(path: Path) -> bytes:
    if path.is_file():
        _require_within(path.name, path.stat().st_size, _GRAPH_LIMIT)
        with path.open("rb") as file:
            if file.read(1) not in _GRAPH_STARTS:
                raise ValueError("saved_model.pb holds no graph")
    return _read(path, _GRAPH_LIMIT)


def _read_zip(path: Path) -> KerasFile:
    with path.open("rb") as file:
        # The library reads the whole list of members, of which the end of the file has the size.
        end = zipfile._EndRecData(file)  # type: ignore[attr-defined]
        _require_within("list of members", end[zipfile._ECD_SIZE] if end else 0, _DIRECTORY_LIMIT)  # type: ignore[attr-defined]
        with zipfile.ZipFile(file) as archive:
            return _read_archive(zipfile.Path(archive))


def require_script(path: Path) -> None:
    if not path.is_file():
        raise CheckError("it is not a regular file" if path.exists() else os.strerror(errno.ENOENT))


def read(path: Path) -> KerasFile | bytes:
    """The bytes are a SavedModel's protocol buffer."""
    try:
        if path.exists() and not (path.is_file() or path.is_dir()):  # It could be read for ever.
            raise CheckError(f"it is a pipe or a device, not {_FORMATS}")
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
        return _read_zip(path)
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
