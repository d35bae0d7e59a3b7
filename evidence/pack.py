"""Makes a bundle, on a machine that has TensorFlow and needs no GPU."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import tf_int64

from . import images, steps
from .bundle import LIBRARY, OTHER_TILES, SHIPPED, Bundle, digest
from .results import Unusable

# With the checkout, that is under 64 MiB.
_MOST_BYTES = 56 * 2**20


def _record(bundle: Bundle, python: str, group: str, size: str) -> None:
    print(f"Recording {group} at size {size}.", flush=True)
    command = [python, "-B", "-P", "-m", "evidence.recorder", str(bundle.folder), group, size]
    if subprocess.run(command).returncode:
        raise Unusable(f"recording {group} at size {size} failed")


def _check_coverage(bundle: Bundle, is_small: bool) -> None:
    kernels = images.modules_of_kernels(images.images_in(bundle.library(SHIPPED))).keys()
    for small in {True, is_small}:
        names = bundle.names_by_size("ours", small)
        launched = {x for name in names for x in bundle.recording("ours", name).kernels()}
        if missing := sorted(kernels - launched):
            sizes = "small" if small else "large"
            raise Unusable(f"no {sizes} case of evidence/cases.py launches {', '.join(missing)}")


def _correct_pointers(bundle: Bundle) -> None:
    places = [(group, name) for group in ("ours", "rows", "cut") for name in bundle.names(group)]
    recordings = {place: bundle.recording(*place) for place in places}
    steps.drop_false_pointers(recordings.values())
    for place, recording in recordings.items():
        bundle.replace(*place, recording)


def pack(archive: Path, is_small: bool, tiles: list[Path], patched_python: str | None) -> None:
    archive.parent.mkdir(parents=True, exist_ok=True)
    large = [] if is_small else ["2^32", "2^31"]
    with tempfile.TemporaryDirectory() as folder:
        bundle = Bundle(Path(folder, "bundle"))
        bundle.write("about", {"digest": digest(), "is_small": is_small})
        bundle.write("calls", [])
        builds = {SHIPPED: Path(tf_int64.__file__).with_name(LIBRARY)}
        for build, library in (builds | dict(zip(OTHER_TILES, tiles, strict=False))).items():
            bundle.library(build).parent.mkdir(parents=True)
            shutil.copy(library, bundle.library(build))
        for size in "small", *large:
            _record(bundle, sys.executable, "ours", size)
        _check_coverage(bundle, is_small)
        for size in "small", *large[1:]:
            _record(bundle, sys.executable, "stock", size)
        for size in ["small", *large] if patched_python else []:
            _record(bundle, str(patched_python), "patched", size)
        for size in large or ["small"]:
            _record(bundle, sys.executable, "calls", size)
        _record(bundle, sys.executable, "workspaces", "small")
        for group in "rows", "cuts":
            _record(bundle, sys.executable, group, "small" if is_small else "2^32")
        _correct_pointers(bundle)
        made = Path(shutil.make_archive(f"{folder}/bundle", "zip", bundle.folder))
        if (packed := made.stat().st_size) > _MOST_BYTES:
            raise Unusable(f"the bundle takes {packed / 2**20:.0f} MiB, too much to carry")
        shutil.move(made, archive)
    print(f"Wrote {archive}, {packed / 2**20:.1f} MiB, from sources {digest()}.")
