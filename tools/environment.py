"""The virtual environments in the cache, and the checkout's installation in them."""

import contextlib
import functools
import hashlib
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NoReturn

from . import ROOT, ToolError, host, releases

#: What an installation is made from.
SOURCES = "pyproject.toml", "CMakeLists.txt", "python", "tf_int64_ops", "tools/package_metadata.py"
_STEP = re.compile(
    r" *(tf-int64: |Downloading .*[0-9] MB\)|Installing collected|Building wheel for)"
)
# As `python -P -m`, which Python 3.10 lacks.
_RUN_MODULE = """import sys
sys.path[:] = filter(None, sys.path)
import runpy
runpy.run_module(sys.argv.pop(1), run_name="__main__", alter_sys=True)"""
_DESCRIBE = """import sys, sysconfig
print(sys.base_prefix, sys.version)
print(sysconfig.get_path("include"))"""
_LIST_BUILD_REQUIREMENTS = """import sys, tomli
print(*tomli.load(open(sys.argv[1], "rb"))["build-system"]["requires"], sep="\\n")"""


def _digest(*parts: bytes) -> str:
    return hashlib.sha256(b"".join(parts)).hexdigest()[:12]


def with_path(variables: dict[str, str], name: str, folder: Path) -> dict[str, str]:
    """With `folder` first in the search path of this name."""
    return variables | {name: os.pathsep.join(filter(None, [str(folder), variables.get(name)]))}


def require_compiler() -> None:
    named = shlex.split(os.environ.get("CXX", ""))
    if not named:
        os.environ.pop("CXX", None)  # CMake would take a blank one for a program's name.
    if not shutil.which(named[0] if named else "c++"):
        raise ToolError("a C++ compiler is needed (Debian: apt install g++)")


@functools.cache
def _key_of(python: str | Path) -> str:
    """Names an interpreter, whichever virtual environment it is run from."""
    *identity, headers = host.output(python, "-c", _DESCRIBE).splitlines(keepends=True)
    if not Path(headers.strip(), "Python.h").exists():
        raise ToolError("Python's headers are needed (Debian: apt install python3-dev)")
    return _digest("".join(identity).encode())


def build_folder(python: str | Path = sys.executable) -> Path:
    """CMake's build folders are tied to one checkout and one interpreter."""
    return host.cache() / f"build-{_digest(f'{ROOT} {_key_of(python)}{os.linesep}'.encode())}"


class Environment:
    """For one interpreter. Its name is a release of TensorFlow, a job, or none for the usual."""

    def __init__(self, name: str = "", python: str | Path = sys.executable) -> None:
        require_compiler()
        self._base = python
        self.key = _key_of(python)
        self.folder = host.cache() / "-".join(filter(None, ["venv", name, self.key]))
        self.build = build_folder(python) / name
        self.python = self.folder / "bin/python"
        self._record = self.folder / "installed"

    @contextlib.contextmanager
    def held(self) -> Iterator["Environment"]:
        """Creates it if need be. Two processes at once would break each other's build."""
        with host.locked(self.folder):
            self.build.mkdir(parents=True, exist_ok=True)
            if not (self.folder / "bin/pip").exists():
                host.run(self._base, "-m", "venv", self.folder)
            yield self

    def installed(self) -> str:
        """What was last given to `note_installed`."""
        return self._record.read_text() if self._record.exists() else ""

    def note_installed(self, what: str) -> None:
        self._record.write_text(what)

    def variables(self, **more: str) -> dict[str, str]:
        return with_path(os.environ | more, "PATH", self.folder / "bin")

    def run(self, *command: str | Path, cwd: Path | None = None, **variables: str) -> None:
        host.run(*command, cwd=cwd, env=self.variables(**variables))

    def pip(self, command: str, *arguments: str | Path, **variables: str) -> None:
        """Shows only its downloads, its steps and the build's. If it fails, shows the rest too."""
        line: list[str | Path] = [self.python, "-u", "-m", "pip", command]
        line += ["--verbose", "--disable-pip-version-check"]
        printed = []
        with subprocess.Popen(
            [*line, *arguments],
            env=self.variables(**variables),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        ) as pip:
            for text in pip.stdout or ():
                printed.append(text)
                if _STEP.match(text):
                    host.say("  " + re.sub(r"^(.{96}).{4,}", r"\1...", text.strip()))
        if pip.returncode:
            with tempfile.NamedTemporaryFile("w", suffix=".log", delete=False) as log:
                log.writelines(printed)
            host.say("".join(printed[-60:]))
            raise ToolError(f"pip failed; all of its output is in {log.name}")

    def download_tensorflow(self, release: str, folder: str | Path) -> None:
        """Its wheel alone. With `==`, pip could take a post-release in its place."""
        wanted = "--no-deps", "--no-cache-dir", f"tensorflow==={release}"
        self.pip("download", "--dest", folder, *wanted)

    def wheel_of_patches(self) -> Path:
        """The stock wheel that the patched one is assembled from. It stays in the cache."""
        folder = host.cache() / f"stock-wheel-{releases.OF_PATCHES}-{self.key}"
        with host.producing(folder) as unfinished:
            if unfinished:
                self.download_tensorflow(releases.OF_PATCHES, unfinished)
        (wheel,) = folder.glob("*.whl")
        return wheel

    def build_options(self) -> list[str]:
        """With these, pip builds the package here, and compiles only what has changed."""
        cache = f"-Ccmake.define.TF_INT64_CACHE={host.cache()}"
        return ["--no-build-isolation", f"-Cbuild-dir={self.build}/wheel", cache]

    def install_build_requirements(self, *more: str) -> None:
        self.pip("install", "cmake", "ninja", "pip>=23.1", "tomli")
        listed = host.output(self.python, "-c", _LIST_BUILD_REQUIREMENTS, ROOT / "pyproject.toml")
        self.pip("install", *listed.splitlines(), *more)


def module(python: str | Path, name: str) -> list[str | Path]:
    """The command for a module of the checkout, which needs the variables of `in_checkout`."""
    return [python, "-B", "-c", _RUN_MODULE, name]


def in_checkout(variables: dict[str, str]) -> dict[str, str]:
    return with_path(variables, "PYTHONPATH", ROOT)


def become(command: list[str | Path], variables: dict[str, str]) -> NoReturn:
    """Replaces this process, so that the command gets its signals."""
    for ignored_by_python in signal.SIGPIPE, signal.SIGXFSZ:
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execvpe(command[0], tuple(command), variables)


def _files(names: Iterable[str]) -> list[Path]:
    found = (path for name in names for path in [ROOT / name, *(ROOT / name).rglob("*")])
    return sorted(x for x in found if x.is_file() and x.suffix not in (".pyc", ".jsonl"))


def set_up() -> Environment:
    """The environment with the checkout installed in it."""
    sources = _digest(*(bytes(x.relative_to(ROOT)) + x.read_bytes() for x in _files(SOURCES)))
    wanted = sources + os.environ.get("TF_INT64_WERROR", "")  # A strict build serves any use.
    with Environment().held() as environment:
        if not environment.installed().startswith(wanted):
            folder = environment.folder
            host.say(f"Setting up tf-int64 in {folder}. The first time, that downloads TensorFlow.")
            environment.note_installed("")
            extra = "[and-cuda]" * host.has_gpu()
            environment.install_build_requirements(f"tensorflow{extra}=={releases.USUAL}")
            environment.pip("install", *environment.build_options(), f"{ROOT}[sim,keras2,dev]")
            environment.note_installed(wanted)
    return environment
