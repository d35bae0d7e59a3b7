"""Where the archive comes from, and that its checksum always counts."""

import json
import os
import shutil
from pathlib import Path

import pytest


def test_a_local_archive_needs_no_download(empty_toy):
    empty_toy.archive.rename(empty_toy.folder / "moved")
    assert "can't fetch TensorFlow 1.0" in empty_toy.run("tree", status=1)
    tree = empty_toy.tree("--archive", "moved")
    assert (tree / empty_toy.KERNEL).read_text() == empty_toy.STOCK
    empty_toy.env["TF_INT64_SOURCE"] = "moved"
    assert empty_toy.tree() == tree
    assert "can't read the archive" in empty_toy.run("tree", "--archive", "absent", status=1)


def test_a_download_is_cached(empty_toy):
    tree = empty_toy.tree()
    empty_toy.archive.unlink()
    assert empty_toy.tree() == tree


def test_a_wrong_archive_is_refused_wherever_it_is_from(empty_toy):
    empty_toy.tree()
    cached = next(empty_toy.folder.glob("cache/tf-int64/source/*.archive"))
    for path in (cached, empty_toy.archive):
        path.write_bytes(path.read_bytes() + b"\0")
    assert "is not the pinned" in empty_toy.run("tree", "--archive", empty_toy.archive, status=1)
    assert "Delete it" in empty_toy.run("tree", status=1)
    cached.unlink()
    assert "is not the pinned" in empty_toy.run("tree", status=1)
    assert not cached.exists()


@pytest.mark.skipif(not Path("/usr/lib/apt/apt-helper").exists(), reason="needs apt")
def test_the_mirror_is_the_one_that_apt_uses(empty_toy):
    pool = empty_toy.folder / "mirror/debian/pool/main/t/tensorflow"
    pool.mkdir(parents=True)
    shutil.move(empty_toy.archive, pool / "toy+dfsg.orig.tar.gz")
    pin = json.loads(empty_toy.pin.read_text())
    pin["debian"] = pin["upstream"] | {"file": "toy+dfsg.orig.tar.gz", "suites": []}
    empty_toy.pin.write_text(json.dumps(pin))
    sources = f"deb copy:{empty_toy.folder}/mirror/debian stable main\n"
    settings = (
        f'Dir::Etc::SourceList "{empty_toy.folder}/sources.list";\n'
        f'Dir::Etc::SourceParts "{os.devnull}";\nAPT::Sandbox::User "root";\n'
    )
    empty_toy.write(".", {"sources.list": sources, "apt.conf": settings})
    empty_toy.env["APT_CONFIG"] = str(empty_toy.folder / "apt.conf")
    assert (empty_toy.tree() / empty_toy.KERNEL).read_text() == empty_toy.STOCK
