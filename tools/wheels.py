"""`./build.sh wheel`: our wheel for one release of TensorFlow."""

import contextlib
import json
import re
import shutil
import sys
import tempfile
import tomllib
import zipfile
from collections.abc import Iterator
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

from . import ROOT, ToolError, host, releases
from .environment import SOURCES, Environment, in_checkout, module

#: The patches' TensorFlow lacks cuDNN's headers, which the overlay and the simulator need.
_CUDNN_FOR_PATCHES = "nvidia-cudnn-cu11==8.7.0.84"
Project = dict[str, Any]


def can_run_patches(python: str | Path) -> bool:
    return host.succeeds(python, "-c", "import sys; sys.exit(sys.version_info >= (3, 12))")


@contextlib.contextmanager
def for_patches(python: str | Path = sys.executable) -> Iterator[Environment]:
    """The environment with the patches' release and the overlay's toolchain."""
    release, listed = releases.OF_PATCHES, ROOT / "tools/overlay/requirements.txt"
    if not can_run_patches(python):
        raise ToolError(f"TensorFlow {release} needs Python 3.11; set PYTHON to it")
    with Environment(release, python).held() as environment:
        if environment.installed() != listed.read_text():
            host.say(f"Installing TensorFlow {release} in {environment.folder}.")
            environment.pip("install", f"tensorflow=={release}", "-r", listed)
            environment.pip("install", "--no-deps", _CUDNN_FOR_PATCHES)
            environment.note_installed(listed.read_text())
        yield environment


def run_tool(environment: Environment, name: str, *arguments: str | Path) -> None:
    command = module(environment.python, f"tools.{name}")
    host.run(*command, *arguments, env=in_checkout(environment.variables()))


def project_for(release: str) -> Project:
    """`pyproject.toml`, with this release in its pins and in its version."""
    text = (ROOT / "pyproject.toml").read_text()
    described = tomllib.loads(text)
    project = described["project"]

    def pinned(requirements: list[str]) -> list[str]:
        pin = re.compile(r"^(tensorflow(\[.*\])?)==.*")
        return [pin.sub(rf"\1=={release}", requirement) for requirement in requirements]

    extras, building = project["optional-dependencies"], described["build-system"]
    building["requires"] = pinned(building["requires"])
    project["dependencies"] = pinned(project["dependencies"])
    extras["cuda"] = pinned(extras["cuda"])
    # An older TensorFlow has Keras 2 for its own.
    extras["keras2"] = (
        [f"tf-keras=={releases.OF_HOOK[release]}"] if release in releases.OF_HOOK else []
    )
    if release != releases.USUAL:
        project["version"] += f"+tf{release}"
    return described | {"tool": {"scikit-build": described["tool"]["scikit-build"]}}


def _inline(value: Any) -> str:
    """In TOML, whose other values are written as JSON's are."""
    if not isinstance(value, dict):
        return json.dumps(value)
    return "{" + ", ".join(f"{json.dumps(key)} = {_inline(x)}" for key, x in value.items()) + "}"


def as_toml(project: Project) -> str:
    return "".join(f"{key} = {_inline(value)}\n" for key, value in project.items())


def _copy_sources(environment: Environment, project: Project) -> Path:
    copy = environment.build / "source"
    shutil.rmtree(copy, ignore_errors=True)
    copy.mkdir()
    for name in *SOURCES, "LICENSE", "NOTICE", "README.md":
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy2)(ROOT / name, copy / name)
    (copy / "pyproject.toml").write_text(as_toml(project))
    return copy


def _build(environment: Environment, source: Path, out: Path, *options: str) -> Path:
    build = f"-Cbuild-dir={environment.build}/wheel"
    environment.pip(
        "wheel", "--no-deps", "--no-build-isolation", build, *options, "-w", out, source
    )
    (made,) = out.glob("*.whl")
    return made


def build_for_patches(environment: Environment, out: Path, overlay: Path | None) -> Path:
    """`out` holds no other wheel."""
    (site,) = environment.folder.glob("lib/*/site-packages")
    (tensorflow,) = distributions(name="tensorflow", path=[str(site)])
    described = project_for(releases.OF_PATCHES)
    project = described["project"]
    project["dependencies"] = [f"tensorflow=={releases.OF_PATCHES}", "numpy<2"]
    extras = project["optional-dependencies"]
    extras["sim"].append(_CUDNN_FOR_PATCHES)
    # The libraries of tensorflow[and-cuda], whose TensorRT can't be installed on Python 3.11.
    of_cuda = (re.match(r"(nvidia-\S+) \((.*)\).*and-cuda", x) for x in tensorflow.requires or ())
    extras["cuda"] = [found[1] + found[2] for found in of_cuda if found]
    source = _copy_sources(environment, described)
    if (
        overlay
    ):  # It is compiled from TensorFlow's source, and the libraries whose headers that uses.
        with (source / "NOTICE").open("ab") as notice:
            notice.write((site / "tensorflow/THIRD_PARTY_NOTICES.txt").read_bytes())
    return _build(environment, source, out, f"-Ccmake.define.TF_INT64_OVERLAY={overlay or ''}")


def _audit(environment: Environment, wheel: Path, out: Path) -> Path:
    """Checks that it needs no library but the system's and TensorFlow's; CUDA's are opened by name.

    The copy in `out` has the manylinux tag that this host's libraries allow.
    """
    environment.pip("install", "auditwheel", "patchelf")
    excluded = "--exclude=libtensorflow_*", "--exclude=_pywrap_*"
    host.output("auditwheel", "repair", *excluded, "-w", out, wheel, env=environment.variables())
    (audited,) = out.glob("*.whl")
    with zipfile.ZipFile(audited) as archive:
        if added := [name for name in archive.namelist() if re.search(r"\.libs/.", name)]:
            raise ToolError(f"auditwheel added these libraries: {', '.join(added)}")
    return audited


def build(release: str, out: Path, with_overlay: bool = True) -> Path:
    out.mkdir(parents=True, exist_ok=True)
    is_patched = release == releases.OF_PATCHES
    with (
        for_patches() if is_patched else Environment(release).held() as environment,
        tempfile.TemporaryDirectory() as scratch,
    ):
        if is_patched:
            overlay = environment.build / "liboverlay.so" if with_overlay else None
            if overlay:
                run_tool(environment, "overlay", "build", "--out", overlay)
            made = build_for_patches(environment, Path(scratch), overlay)
        else:
            source = _copy_sources(environment, project_for(release))
            environment.install_build_requirements(source)
            made = _build(environment, source, Path(scratch))
        audited = _audit(environment, made, Path(scratch, "audited"))
        shutil.move(audited, out / audited.name)
    print(f"Built {out / audited.name}")
    return out / audited.name
