"""Finds or fetches the pinned TensorFlow archive. Bazel reads the same pin."""

import hashlib
import http.client
import json
import os
import shutil
import tempfile
import urllib.request
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from .. import ROOT, ToolError, host

_PIN = ROOT / "third_party/tensorflow/source.json"
_APT_HELPER = "/usr/lib/apt/apt-helper"
_KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"


@dataclass(frozen=True)
class Archive:
    """A file whose checksum is one of the pinned ones."""

    path: Path
    sha256: str


def _pin() -> Any:
    return json.loads(_PIN.read_text())


def release() -> str:
    return str(_pin()["release"])


def _origins() -> dict[str, Any]:
    return {name: origin for name, origin in _pin().items() if name in ("upstream", "debian")}


def verified(path: Path) -> Archive:
    try:
        with path.open("rb") as file:
            sha256 = hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise ToolError(f"can't read the archive {path}: {error.strerror}") from None
    if all(origin["sha256"] != sha256 for origin in _origins().values()):
        pinned = "".join(f"\n  {item['sha256']} ({name})" for name, item in _origins().items())
        raise ToolError(
            f"{path} is not the pinned TensorFlow {release()}. Its sha256 is\n  {sha256}\n"
            f"and {_PIN.relative_to(ROOT)} allows only{pinned}"
        )
    return Archive(path.resolve(), sha256)


def _debian_mirrors() -> list[str]:
    """Returns those that this machine's apt uses."""
    if not shutil.which("apt-get"):
        return []
    listed = host.output("apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)")
    uris = dict.fromkeys(uri.rstrip("/") for uri in listed.split())
    return [uri for uri in uris if uri.endswith(("/debian", "/debian.list"))]


def _from_pool(mirror: str, name: str, target: Path) -> None:
    # apt's own downloader, because it knows the machine's proxy and credentials.
    host.output(_APT_HELPER, "download-file", f"{mirror}/pool/main/t/tensorflow/{name}", target)


def _from_suite(mirror: str, suite: str, name: str, target: Path) -> None:
    """Asks for the source package, in a private apt state that leaves the machine's alone."""
    with tempfile.TemporaryDirectory(dir=target.parent) as folder:
        state = Path(folder)
        (state / "lists/partial").mkdir(parents=True)
        (state / "cache/archives/partial").mkdir(parents=True)
        (state / "sources.list").write_text(
            f"deb-src [signed-by={_KEYRING}] {mirror} {suite} main\n"
        )
        apt = [
            "apt-get",
            f"-oDir::Etc::SourceList={state}/sources.list",
            "-oDir::Etc::SourceParts=/dev/null",
            f"-oDir::State::Lists={state}/lists",
            f"-oDir::Cache={state}/cache",
        ]
        host.output(*apt, "update")
        host.output(*apt, "source", "--tar-only", "--download-only", "tensorflow", cwd=state)
        if not (state / name).exists():
            raise ToolError("it has another release")
        shutil.copyfile(state / name, target)


def _from_url(url: str, target: Path) -> None:
    with urllib.request.urlopen(url, timeout=60) as response, target.open("wb") as file:
        shutil.copyfileobj(response, file)


def _downloads() -> Iterator[tuple[str, Callable[[Path], None]]]:
    origins = _origins()
    if debian := origins.get("debian"):
        for mirror in _debian_mirrors():
            yield f"Debian's pool at {mirror}", partial(_from_pool, mirror, debian["file"])
            for suite in debian["suites"]:
                yield f"Debian {suite}", partial(_from_suite, mirror, suite, debian["file"])
    yield origins["upstream"]["url"], partial(_from_url, origins["upstream"]["url"])


def _download(target: Path) -> None:
    failures = ""
    for place, fetch in _downloads():
        host.say(f"Fetching TensorFlow {release()} from {place}")
        try:
            fetch(target)
            verified(target)
            return
        except (ToolError, OSError, http.client.HTTPException) as error:
            failures += f"\n  {place}: {' '.join(str(error).split())[:300]}"
            target.unlink(missing_ok=True)
    raise ToolError(
        f"can't fetch TensorFlow {release()}:{failures}\n"
        "Download the last of these elsewhere, and name it with --archive or TF_INT64_SOURCE."
    )


def named(archive: Path | None = None) -> Path | None:
    """Returns the archive that the user chose, by argument or in the environment."""
    return archive or (Path(name) if (name := os.environ.get("TF_INT64_SOURCE")) else None)


def cached_path() -> Path:
    return host.cache() / "source" / f"tensorflow-{release()}.archive"


def find(archive: Path | None = None) -> Archive:
    """Returns the archive that the user chose, or else the cached one, which it may download."""
    if chosen := named(archive):
        return verified(chosen)
    with host.producing(cached_path()) as partial_file:
        if partial_file:
            _download(partial_file)
    try:
        return verified(cached_path())
    except ToolError as error:
        raise ToolError(f"{error}\nDelete it, and it will be fetched again.") from None


def unpack(archive: Archive, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    host.output("tar", "-xf", archive.path, "-C", folder, "--strip-components=1", "--no-same-owner")
