"""Names for the versions of the code that a result depends on."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from tf_int64 import _host, _release

from . import ROOT, thresholds

_DIGITS = 12
_NOT_SOURCES = ".pyc", ".jsonl"
_PACKAGE = "CMakeLists.txt", "python/**/*", "tf_int64_ops/**/*"
# What a run on stock depends on too: the simulator, and the code that loads and runs a test.
_BENCH = "python/tf_int64_sim/**/*", "conformance/upstream.py", "conformance/worker.py"


def _of(*parts: bytes) -> str:
    whole = b"".join(hashlib.sha256(part).digest() for part in parts)
    return hashlib.sha256(whole).hexdigest()[:_DIGITS]


def _of_sources(root: Path, patterns: tuple[str, ...]) -> str:
    paths = {path for pattern in patterns for path in root.glob(pattern) if path.is_file()}
    names = sorted(str(path.relative_to(root)) for path in paths if path.suffix not in _NOT_SOURCES)
    return _of(*(name.encode() + b"\0" + (root / name).read_bytes() for name in names))


@dataclass(frozen=True)
class Digests:
    package: str
    bench: str

    def on_stock(self, tests: Path) -> str:
        return _of(self.bench.encode(), tests.read_bytes())

    def with_package(self, tests: Path) -> str:
        return _of(self.package.encode(), self.on_stock(tests).encode())


def current(root: Path = ROOT) -> Digests:
    setting = f"{_release.installed()} {_host.describe_target()} {_of_sources(root, _BENCH)}"
    sources = (*_PACKAGE, "patches/*.patch") if thresholds.are_for_patches() else _PACKAGE
    return Digests(_of_sources(root, sources), _of(setting.encode()))
