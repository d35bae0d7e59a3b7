"""What the package asks pip for. None of it may replace the installed TensorFlow."""

import importlib.metadata
import json

import pytest
from packaging.requirements import Requirement

from children import TESTS
from tf_int64 import _release
from tools import package_metadata, release_table, releases

OF_2_14 = [
    "numpy (>=1.23.5)",
    "nvidia-cudnn-cu11 (==8.7.0.84) ; extra == 'and-cuda'",
    "tensorrt (==8.5.3.1) ; extra == 'and-cuda'",
]


def test_every_release_meets_the_installed_packages_range():
    required = map(Requirement, importlib.metadata.requires("tf-int64"))
    (allowed,) = (x.specifier for x in required if x.name == "tensorflow" and not x.marker)
    assert all(version in allowed for version in [*releases.ALL, "2.22.7", "2.17.0+nv25.2"])
    assert "2.13.1" not in allowed and "2.23.0" not in allowed


def test_a_build_from_source_follows_the_installed_release():
    fields = package_metadata.requirements("2.14.0", OF_2_14)
    assert fields["optional-dependencies"] == {
        "cuda": ["nvidia-cudnn-cu11 (==8.7.0.84)"],
        "keras2": [],
        "sim": ["nvidia-cudnn-cu11 (==8.7.0.84)"],
    }
    assert "numpy<2" in fields["dependencies"]
    extras = package_metadata.requirements("2.17.0+nv25.2")["optional-dependencies"]
    assert extras["keras2"] == ["tf-keras~=2.17.0"]


def test_the_build_sees_the_release_that_pips_isolation_hides(tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(
        "import sys; sys.path[:] = [x for x in sys.path if 'site-packages' not in x]"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    assert package_metadata.get_requires_for_dynamic_metadata({}) == []
    extras = package_metadata.dynamic_metadata({}, {})["optional-dependencies"]
    assert any(line.startswith("nvidia-cudnn") for line in extras["cuda"])


def test_a_release_outside_the_range_stops_the_build():
    with pytest.raises(SystemExit, match=r"this is TensorFlow 2\.13\.1, and leaves it as it is"):
        package_metadata.requirements("2.13.1")


def test_the_wheel_for_all_releases_does_not_ask_for_the_newest_tf_keras(monkeypatch):
    monkeypatch.setenv(package_metadata.FOR_ANY_RELEASE, "1")
    assert "keras2" not in package_metadata.dynamic_metadata({}, {})["optional-dependencies"]


def test_the_patches_source_is_that_of_the_table():
    source = json.loads((TESTS.parent / "third_party/tensorflow/source.json").read_text())
    assert source["release"] == _release.OF_PATCHES


def test_the_install_page_shows_the_record():
    assert release_table.page() == release_table.PAGE.read_text(), "./build.sh releases --no-run"
