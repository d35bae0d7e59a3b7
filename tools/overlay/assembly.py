"""Writes the patched TensorFlow's wheel: the stock one, with the overlay and the patched files.

assembly.py STOCK-WHEEL OVERLAY FOLDER

The wheel is neither compressed nor tagged for manylinux. auditwheel does both.
"""

import re
import stat
import sys
import sysconfig
import zipfile
from pathlib import Path

from wheel.wheelfile import WheelFile

from .. import ROOT, ToolError, releases
from ..patches import series, trees

_STOCK_INFO, _INFO = (f"tensorflow-{x}.dist-info" for x in (releases.OF_PATCHES, releases.PATCHED))
_PYTHON = f"cp{sysconfig.get_config_var('py_version_nodot')}"
_TAG = f"{_PYTHON}-{_PYTHON}-linux_x86_64"
_WHEEL = f"Wheel-Version: 1.0\n{releases.ASSEMBLED}\nRoot-Is-Purelib: false\nTag: {_TAG}\n"
#: Bazel generates `tensorflow/__init__.py` from it.
_TEMPLATE = "tensorflow/api_template.__init__.py"
_SUMMARY = "A modified build of TensorFlow, whose GPU kernels count in 64 bits."
_DESCRIPTION = f"""\
**{_SUMMARY}** The TensorFlow Authors have neither made nor
endorsed it. It is their {releases.OF_PATCHES} wheel with these changes by tf-int64:

- `{releases.OVERLAY}` has GPU kernels that are compiled from their source with its patches.
- The headers in `tensorflow/include` and the modules in `tensorflow/python` have the same patches.
- `tensorflow/__init__.py` ends by importing `tf_int64`, which loads those kernels.

The stock wheel's description follows.
"""


def _metadata(stock: str) -> str:
    """With the changes that the series makes to setup.py."""
    fields, _, description = stock.partition("\n\n")
    changes = {
        "Version: .*\n": f"Version: {releases.PATCHED}\n",
        "Summary: .*\n": f"Summary: {_SUMMARY}\n",
        # An earlier tf-int64 would take this for a build from source, and load no kernels.
        "Requires-Python: .*\n": "Requires-Python: >=3.10\nRequires-Dist: tf-int64 >= 0.2\n",
        "Classifier: .* 3.9\n": "",
        "Requires-Dist: tensorrt .*\n": "",
        "License-File: .*\n": "License-File: LICENSE\nLicense-File: NOTICE\n",
    }
    fields += "\n"
    for line, replacement in changes.items():
        fields = re.sub(f"(?m)^{line}", replacement, fields)
    return f"{fields}\n{_DESCRIPTION}\n{description}"


def _end_of_init(unpatched: Path, patched: Path) -> bytes:
    before, after = ((tree / _TEMPLATE).read_bytes() for tree in (unpatched, patched))
    if not after.startswith(before):
        raise ToolError(f"the series may only add to the end of {_TEMPLATE}")
    return after.removeprefix(before)


def _modules(stock: WheelFile, unpatched: Path, patched: Path) -> dict[str, bytes]:
    names = [x for x in series.changed_files() if re.fullmatch(r"tensorflow/python/.*\.py", x)]
    for name in names:
        if stock.read(name) != (unpatched / name).read_bytes():
            raise ToolError(f"the wheel's {name} is not that of the pinned source")
    return {name: (patched / name).read_bytes() for name in names}


def _changed_files(stock: WheelFile, overlay: Path) -> dict[str, bytes]:
    unpatched, patched = trees.stock(), trees.patched()
    init = stock.read("tensorflow/__init__.py") + _end_of_init(unpatched, patched)
    headers = (name for name in series.changed_files() if name.endswith(".h"))
    return {
        **_modules(stock, unpatched, patched),
        **{f"tensorflow/include/{name}": (patched / name).read_bytes() for name in headers},
        releases.OVERLAY: overlay.read_bytes(),
        "tensorflow/__init__.py": init,
        f"{_INFO}/METADATA": _metadata(stock.read(f"{_STOCK_INFO}/METADATA").decode()).encode(),
        f"{_INFO}/NOTICE": (ROOT / "NOTICE").read_bytes(),
        f"{_INFO}/WHEEL": _WHEEL.encode(),
    }


def assemble(stock_wheel: Path, overlay: Path, folder: Path) -> None:
    """WheelFile checks each file that it reads against its RECORD, and writes the new RECORD."""
    path = folder / f"tensorflow-{releases.PATCHED}-{_TAG}.whl"
    with WheelFile(stock_wheel) as stock, WheelFile(path, "w", zipfile.ZIP_STORED) as made:

        def add(name: str, contents: bytes, attributes: int = (stat.S_IFREG | 0o644) << 16) -> None:
            entry = zipfile.ZipInfo(name)
            entry.external_attr = attributes
            made.writestr(entry, contents)

        changed = _changed_files(stock, overlay)
        for entry in stock.infolist():
            name = entry.filename.replace(_STOCK_INFO, _INFO)
            if not entry.is_dir() and name not in (*changed, made.record_path):
                add(name, stock.read(entry), entry.external_attr)
        for name, contents in changed.items():
            add(name, contents)


if __name__ == "__main__":
    assemble(*map(Path, sys.argv[1:]))
