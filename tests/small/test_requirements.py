"""What the package asks pip for. None of it may replace the installed TensorFlow."""

import importlib.metadata
import json
import sys
import venv
import zipfile

import pytest
from packaging.requirements import Requirement

from children import TESTS, run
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


def write_wheel(folder, name, version, *fields):
    stem = f"{name.replace('-', '_')}-{version}"
    metadata = "Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}", *fields
    with zipfile.ZipFile(folder / f"{stem}-py3-none-any.whl", "w") as wheel:
        wheel.writestr(f"{stem}.dist-info/METADATA", "\n".join(metadata))
        wheel.writestr(f"{stem}.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr(f"{stem}.dist-info/RECORD", "")


def test_the_wheels_keras2_extra_leaves_tensorflow_in_place(tmp_path, monkeypatch):
    monkeypatch.setenv(package_metadata.FOR_ANY_RELEASE, "1")
    fields = package_metadata.dynamic_metadata({}, {})
    extra = [f'{line}; extra == "keras2"' for line in fields["optional-dependencies"]["keras2"]]
    required = [f"Requires-Dist: {line}" for line in [*fields["dependencies"], *extra]]
    write_wheel(tmp_path, "ours", "1", "Provides-Extra: keras2", *required)
    for minor in range(16, 23):
        write_wheel(tmp_path, "tensorflow", f"2.{minor}.0")
        write_wheel(tmp_path, "tf-keras", f"2.{minor}.0", f"Requires-Dist: tensorflow~=2.{minor}.0")
    venv.create(tmp_path / "venv")
    pip = sys.executable, "-m", "pip", "--python", tmp_path / "venv/bin/python"
    for wanted in "tensorflow==2.17.0", "ours[keras2]":
        run(*pip, "install", "--no-index", "--find-links", tmp_path, wanted)
    assert {"tensorflow==2.17.0", "tf-keras==2.17.0"} < set(run(*pip, "freeze").stdout.split())


def test_the_patches_source_is_that_of_the_table():
    source = json.loads((TESTS.parent / "third_party/tensorflow/source.json").read_text())
    assert source["release"] == _release.OF_PATCHES


def test_the_install_page_shows_the_record():
    assert release_table.page() == release_table.PAGE.read_text(), "./build.sh releases --no-run"
