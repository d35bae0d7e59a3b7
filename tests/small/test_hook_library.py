"""Which hook the import loads, and how it compiles one for a build that the package has not met.

A script stands in for the compiler here. tests/series/test_hook.py has a real one at work.
"""

import dataclasses
import os
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import tensorflow as tf

from _tf_int64_hook import BuildError, installation
from tf_int64 import _hook_library, _runtime

RUNNING = installation.Installation.at(Path(tf.__file__).parent, tf.__version__)
UNKNOWN = dataclasses.replace(RUNNING, build="unknown")
SIZE_OF_SECOND_SEGMENT = 64 + 56 + 32  # After the file's header, one segment's, and five fields.


@pytest.fixture
def calls(tmp_path, monkeypatch):
    """The file in which the compiler notes each call. It writes its output slowly."""
    compiler, log = tmp_path / "c++", tmp_path / "calls"
    compiler.write_text(
        f'#!/bin/sh\necho "$*" >>{log}\nwhile [ "$1" != -o ]; do shift; done\n'
        'printf half >"$2"; sleep 0.05; printf " and half" >>"$2"\n'
    )
    compiler.chmod(0o755)
    (tmp_path / "tmp").mkdir()
    monkeypatch.setenv("CXX", str(compiler))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "tmp"))
    return log


def test_another_build_of_the_same_release_has_another_name(tmp_path):
    """Only the size of one segment differs here, by a byte."""
    for name in installation.LIBRARIES:
        with (RUNNING.folder / name).open("rb") as library:
            (tmp_path / name).write_bytes(library.read(2**16))
    assert installation.Installation.at(tmp_path, tf.__version__).build == RUNNING.build
    for name in installation.LIBRARIES:
        original = (tmp_path / name).read_bytes()
        changed = bytearray(original)
        changed[SIZE_OF_SECOND_SEGMENT] ^= 1
        (tmp_path / name).write_bytes(changed)
        assert installation.Installation.at(tmp_path, tf.__version__).build != RUNNING.build
        (tmp_path / name).write_bytes(original)


def test_of_many_that_ask_at_once_one_compiles_and_all_get_the_whole_file(calls, capsys):
    with ThreadPoolExecutor(6) as pool:
        got = set(pool.map(lambda _: _hook_library.compiled_once(UNKNOWN).read_text(), range(6)))
    assert got == {"half and half"}
    assert calls.read_text().count("-soname,libtf_int64_hook.so") == 1
    said = capsys.readouterr().err
    assert said.count("compiling the hook") == 1 and "built the corrections to XLA" in said
    other = _hook_library.compiled_once(dataclasses.replace(UNKNOWN, build="another"))
    assert other != _hook_library.compiled_once(UNKNOWN)


def test_without_a_home_to_write_it_takes_a_private_folder_and_no_shared_one(calls, tmp_path):
    (tmp_path / "cache").write_text("a file, which stops root too")
    private = tmp_path / f"tmp/tf-int64-{os.getuid()}"
    assert _hook_library.compiled_once(UNKNOWN).parent == private
    private.chmod(0o777)
    with pytest.raises(BuildError, match="Set XDG_CACHE_HOME"):
        _hook_library.compiled_once(UNKNOWN)


@pytest.mark.parametrize(
    ("compiler", "cause"), [("no-such-compiler", "is not on PATH"), ("false", "`false` failed")]
)
def test_an_unknown_build_without_a_compiler_loads_nothing(compiler, cause, calls, monkeypatch):
    monkeypatch.setenv("CXX", compiler)
    monkeypatch.setattr(installation, "name_of_build", lambda _: "unknown")
    monkeypatch.setattr(_hook_library.ctypes, "CDLL", None)
    with pytest.raises(ImportError, match=f"(?s){cause}.*build.sh wheel"):
        _hook_library.load()
    assert not list(calls.parent.glob("cache/**/*.so"))


def test_a_build_without_headers_is_named(calls, tmp_path):
    with pytest.raises(BuildError, match=f"headers, which are not in {tmp_path}"):
        _hook_library.compiled_once(dataclasses.replace(UNKNOWN, folder=tmp_path))


def test_every_slot_passes_its_self_test_and_fails_it_without_its_hook():
    results = _runtime.self_test()
    assert all(passed for _, passed in results)
    names = " ".join(name for name, _ in results)
    hooked = "GPUDevice::Compute ComputeAsync MakeTensorFromProto Memcpy allocate_output"
    hooked += " allocate_temp XlaCompilationDevice RunHloPasses Mul's Shape's"
    assert [name for name in hooked.split() if name not in names] == []
    _runtime.set_hooked(False)
    try:
        assert not any(passed for _, passed in _runtime.self_test())
    finally:
        _runtime.set_hooked(True)
