"""The tools are run as a user runs them: in a process of their own, from another folder."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from tools.offline_bazel import program

ROOT = Path(__file__).resolve().parents[2]
STOCK_HEADERS = {
    "tensorflow/core/util/gpu_launch_config.h": """
struct GpuLaunchConfig {
  int virtual_thread_count = -1;
};
inline GpuLaunchConfig GetGpuLaunchConfig(int work_element_count, const Device& d) {}
inline GpuLaunchConfig64 GetGpuLaunchConfig64(int64_t work_element_count, const Device& d) {}
""",
    "tensorflow/core/util/gpu_kernel_helper.h": """
#define GPU_1D_KERNEL_LOOP(i, n) \\
  for (int i : ::tensorflow::GpuGridRangeX<int>(n))
#define CUDA_1D_KERNEL_LOOP(i, n) GPU_1D_KERNEL_LOOP(i, n)
""",
}


class Project:
    """A copy of the tools, with a series and a pin that a test may change."""

    def __init__(self, folder):
        self.folder = folder
        self.root = folder / "project"
        self.patches = self.root / "patches"
        self.pin = self.root / "third_party/tensorflow/source.json"
        skipped = shutil.ignore_patterns("__pycache__", "overlay")
        for name in ("patches", "third_party", "tools"):
            shutil.copytree(ROOT / name, self.root / name, ignore=skipped)
        for name in ("WORKSPACE", ".bazelversion"):
            shutil.copy(ROOT / name, self.root)
        self.env = {**os.environ, "PYTHONPATH": str(self.root)}
        self.env |= {"GIT_CONFIG_GLOBAL": str(folder / "gitconfig"), "GIT_CONFIG_NOSYSTEM": "1"}

    def python(self, *arguments, status=0):
        result = subprocess.run(
            [sys.executable, *map(str, arguments)],
            cwd=self.folder,
            env=self.env,
            capture_output=True,
            text=True,
        )
        assert result.returncode == status, result.stdout + result.stderr
        assert "Traceback" not in result.stderr, result.stderr
        return result

    def run(self, *arguments, status=0):
        """Returns the command's result, or everything that it printed if it is meant to fail."""
        result = self.python("-m", "tools.patches", *arguments, status=status)
        return result.stdout + result.stderr if status else result.stdout

    def tree(self, *arguments):
        return Path(self.run("tree", *arguments).strip())

    def git(self, folder, *arguments):
        command = ["git", "-c", "user.name=Ada", "-c", "user.email=ada@example.org", *arguments]
        return subprocess.check_output(command, cwd=self.folder / folder, env=self.env, text=True)

    def write(self, folder, files):
        for name, text in files.items():
            (self.folder / folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / folder / name).write_text(text)

    def commit(self, folder, message, files):
        self.write(folder, files)
        self.git(folder, "add", "--all")
        self.git(folder, "commit", "--allow-empty", "--message", message)

    def series_files(self):
        paths = [self.patches / "series", *self.patches.glob("*.patch")]
        return {path.name: path.read_text() for path in paths}


class Toy(Project):
    """Pins a source of a few files, and has a series of two patches for it."""

    KERNEL = "tensorflow/core/kernels/toy.cc"
    STOCK = "".join(f"// line {number}\n" for number in range(1, 31))
    FIRST = STOCK.replace("line 10\n", "ten\n")
    SECOND = FIRST.replace("line 20\n", "twenty\n")

    def __init__(self, folder):
        super().__init__(folder)
        for path in [*self.patches.glob("*.patch"), *self.patches.glob("notes/*.toml")]:
            path.unlink()
        (self.patches / "series").write_text("")
        files = {self.KERNEL: self.STOCK, "BUILD": 'exports_files(["LICENSE"])\n', "LICENSE": ""}
        self.write("tensorflow-1.0", files | STOCK_HEADERS)
        self.archive = folder / "toy.tar.gz"
        with tarfile.open(self.archive, "w:gz") as archive:
            archive.add(folder / "tensorflow-1.0", "tensorflow-1.0")
        sha256 = hashlib.sha256(self.archive.read_bytes()).hexdigest()
        upstream = {"url": self.archive.as_uri(), "type": "tar.gz", "sha256": sha256}
        self.pin.write_text(json.dumps({"release": "1.0", "upstream": upstream}))
        self.env["XDG_CACHE_HOME"] = str(folder / "cache")
        self.env.pop("TF_INT64_SOURCE", None)

    def with_series(self):
        self.run("import", "tf")
        self.commit("tf", "Spell out ten\n\nFrom 10 on, digits wrap.", {self.KERNEL: self.FIRST})
        files = {self.KERNEL: self.SECOND, "tensorflow/core/new.h": "// new\n"}
        self.commit("tf", "[gpu] Spell out 20, à la Zoe\n\nSo do these.\n\n- A list.", files)
        self.run("export", "tf")
        return self


@pytest.fixture
def project(tmp_path):
    """The real series and the real source, which stays in the user's cache."""
    return Project(tmp_path)


@pytest.fixture
def empty_toy(tmp_path):
    return Toy(tmp_path)


@pytest.fixture
def toy(empty_toy):
    return empty_toy.with_series()


@pytest.fixture(scope="module")
def shared_toy(tmp_path_factory):
    return Toy(tmp_path_factory.mktemp("toy"))


@pytest.fixture(scope="session")
def stock_headers():
    return STOCK_HEADERS


@pytest.fixture(scope="session")
def bazel():
    return str(program.find())
