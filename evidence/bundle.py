"""What a bundle holds, as a folder. It travels as a zip file."""

import hashlib
import json
import shutil
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from tf_int64_verify.check import Expected

from .results import Unusable

ROOT = Path(__file__).parents[1]
LIBRARY = "libtf_int64_kernels.so"
#: The builds of our kernels.
SHIPPED, OTHER_TILES = "shipped", ("smaller", "larger")

#: A step of `sim/native/recording.h`, with its `kind`. An address is a buffer and an offset.
Step = dict[str, Any]


def digest() -> str:
    """Of the sources that a bundle's contents, and the code that reads them, come from."""
    folders = "tf_int64_ops", "evidence", "benchmarks", "python/tf_int64_verify"
    suffixes = ".cc", ".h", ".cu", ".cuh", ".py"
    found = (path for name in folders for path in (ROOT / name).rglob("*"))
    sources = sorted(path for path in found if path.suffix in suffixes)
    return hashlib.sha256(b"".join(map(Path.read_bytes, sources))).hexdigest()[:12]


@dataclass
class Recording:
    """What one call of an op asked of the simulator."""

    #: The bytes of each buffer, by its name.
    buffers: dict[str, int]
    steps: list[Step]
    #: Where the result is, and its type, if it is checked.
    result: tuple[str, int] | None = None
    dtype: str = ""
    #: The bytes of the result and of the inputs that it uses, if it is timed.
    moved: int = 0

    def kernels(self) -> set[str]:
        return {step["kernel"] for step in self.steps if step["kind"] == "launch"}


@dataclass(frozen=True)
class Bundle:
    folder: Path

    @staticmethod
    def unpack(archive: Path, folder: Path) -> "Bundle":
        if not archive.exists():
            raise Unusable(f"there is no {archive}: make it with `./build.sh evidence pack`")
        bundle = Bundle(folder)
        try:
            with zipfile.ZipFile(archive) as file:
                file.extractall(folder)
            packed = bundle.about()["digest"]
        except (zipfile.BadZipFile, FileNotFoundError):
            raise Unusable(f"{archive} is not a whole bundle") from None
        if packed != digest():
            raise Unusable(
                f"{archive} is from sources {packed}, and these are {digest()}: pack again"
            )
        return bundle

    def about(self) -> Any:
        return self.read("about")

    def read(self, name: str) -> Any:
        return json.loads((self.folder / f"{name}.json").read_text())

    def write(self, name: str, value: Any) -> None:
        self._new(f"{name}.json").write_text(json.dumps(value))

    def library(self, build: str) -> Path:
        return self.folder / "builds" / build / LIBRARY

    def add_image(self, image: Path) -> None:
        """The simulator names an image by its contents, and many launches share one."""
        if not (copy := self._new(f"images/{image.name}")).exists():
            shutil.copyfile(image, copy)

    def image(self, name: str) -> bytes:
        return (self.folder / "images" / name).read_bytes()

    def add(self, group: str, name: str, recording: Recording, expected: Expected | None) -> None:
        names = self.names(group)
        self.write(f"{group}/{len(names)}", vars(recording))
        self.write(f"{group}/names", [*names, name])
        if expected:
            steps = np.diff(expected.indices, prepend=0)  # These compress far better.
            arrays = steps, expected.values, expected.allowed
            np.savez(self.folder / group / f"{len(names)}.npz", *arrays)

    def replace(self, group: str, name: str, recording: Recording) -> None:
        self.write(f"{group}/{self.names(group).index(name)}", vars(recording))

    def names(self, group: str) -> list[str]:
        return self.read(f"{group}/names") if (self.folder / group).exists() else []

    def names_by_size(self, group: str, small: bool) -> list[str]:
        return [name for name in self.names(group) if name.endswith("small") == small]

    def recording(self, group: str, name: str) -> Recording:
        return Recording(**self.read(f"{group}/{self.names(group).index(name)}"))

    def expected(self, group: str, name: str) -> Expected:
        with np.load(self.folder / group / f"{self.names(group).index(name)}.npz") as arrays:
            steps, values, allowed = arrays.values()
        return Expected(np.cumsum(steps), values, allowed)

    def _new(self, name: str) -> Path:
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        return path
