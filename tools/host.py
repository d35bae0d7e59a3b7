"""The cache folder, and other programs."""

import argparse
import contextlib
import fcntl
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from . import ToolError


def cache() -> Path:
    """Returns the cache folder for sources and builds, which may not exist yet."""
    return (Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tf-int64").resolve()


@contextlib.contextmanager
def locked(path: Path) -> Iterator[None]:
    """Keeps other processes that lock `path` waiting."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with Path(f"{path}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


@contextlib.contextmanager
def producing(target: Path) -> Iterator[Path | None]:
    """Makes a cached file or folder once, and all at once, however many processes want it.

    Yields None if the target exists. Otherwise it yields a path to create, which becomes the
    target if the block succeeds.
    """
    if target.exists():
        yield None
        return
    with locked(target.with_name(f".{target.name}")):
        if target.exists():
            yield None
            return
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".partial-") as folder:
            yield Path(folder) / target.name
            (Path(folder) / target.name).rename(target)


def say(message: str) -> None:
    """Reports progress. Standard output is kept for results."""
    print(message, file=sys.stderr, flush=True)


class Failed(Exception):
    """A program has ended with this status, and has said why itself."""

    def __init__(self, status: int) -> None:
        super().__init__(f"exit status {status}")
        self.status = status if status > 0 else 128 - status


def run(*command: str | Path, cwd: Path | None = None, env: dict[str, str] | None = None) -> None:
    """Runs a program on this process's own streams. `env` is its whole environment."""
    sys.stdout.flush()
    if status := subprocess.run(command, cwd=cwd, env=env).returncode:
        raise Failed(status)


def succeeds(*command: str | Path, env: dict[str, str] | None = None) -> bool:
    try:
        done = subprocess.run(command, env=env, stdin=subprocess.DEVNULL, capture_output=True)
    except OSError:
        return False
    return done.returncode == 0


def jobs(text: str) -> int:
    """The type of an option that gives the number of programs to run at once."""
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"'{text}' is not a number of 1 or more")
    return int(text)


def has_gpu() -> bool:
    return succeeds("nvidia-smi")


class CommandError(ToolError):
    def __init__(self, program: str, output: str) -> None:
        super().__init__(f"{program} failed:\n{output}")
        self.output = output


def output(*command: str | Path, cwd: Path | None = None, env: dict[str, str] | None = None) -> str:
    """Runs a program and returns what it printed, in English, with its line ends as they are."""
    try:
        result = subprocess.run(
            command,
            cwd=cwd,
            env={**os.environ, "LC_ALL": "C", **(env or {})},
            stdin=subprocess.DEVNULL,
            capture_output=True,
        )
    except FileNotFoundError:
        raise ToolError(f"this needs the program {command[0]}, which is not installed") from None
    if result.returncode:
        printed = (result.stdout + result.stderr).decode(errors="replace").strip()
        raise CommandError(str(command[0]), printed)
    return result.stdout.decode(errors="surrogateescape")
