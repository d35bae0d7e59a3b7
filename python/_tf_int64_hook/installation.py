"""An installed TensorFlow, as far as it can be known without importing it."""

import hashlib
import importlib.metadata
import importlib.util
import json
import os
import subprocess
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import IO

LIBRARIES = "libtensorflow_framework.so.2", "libtensorflow_cc.so.2"
#: A library starts with the exact size of each segment, its build ID if it has one, and the address
#: and size of its first 2,000 symbols. Reading all of both would take each import seconds.
_HEAD_BYTES = 2**16


def name_of_build(libraries: Iterable[IO[bytes]]) -> str:
    """Tells builds apart, even those of one release."""
    return hashlib.sha256(b"".join(file.read(_HEAD_BYTES) for file in libraries)).hexdigest()[:16]


@dataclass(frozen=True)
class Installation:
    version: str
    #: The package's, which has the headers.
    folder: Path
    #: By `name_of_build`.
    build: str

    @classmethod
    def at(cls, folder: Path, version: str) -> "Installation":
        # conda has a library in the environment's own folder.
        places = folder, Path(sys.prefix, "lib")
        paths = [
            next((x / name for x in places if (x / name).exists()), folder / name)
            for name in LIBRARIES
        ]
        with paths[0].open("rb") as framework, paths[1].open("rb") as kernels:
            return cls(version, folder, name_of_build([framework, kernels]))


def of_this_process() -> Installation | None:
    """None if there is no `tensorflow` distribution on the path."""
    spec = importlib.util.find_spec("tensorflow")
    try:
        version = importlib.metadata.version("tensorflow")
        return Installation.at(Path(spec.origin).parent, version) if spec and spec.origin else None
    except importlib.metadata.PackageNotFoundError:
        return None


def of_target() -> tuple[str, Path, list[str]] | None:
    """The version, folder and requirements of the TensorFlow beside which pip is installing.

    pip runs a build on the target's interpreter, and hides its packages by two variables.
    """
    script = (
        "import importlib.metadata as m, json; d = m.distribution('tensorflow');"
        "print(json.dumps([d.version, str(d.locate_file('tensorflow')), d.requires or []]))"
    )
    hiding = "PYTHONPATH", "PYTHONNOUSERSITE"
    variables = {name: value for name, value in os.environ.items() if name not in hiding}
    child = subprocess.run([sys.executable, "-c", script], env=variables, capture_output=True)
    if child.returncode:
        return None
    version, folder, requirements = json.loads(child.stdout.splitlines()[-1])
    return version, Path(folder), requirements
