"""Stands in for bazelisk where it would compile TensorFlow, and for the packager that it builds.

REAL_BAZEL answers the query that unpacks and patches the source. If it is not set, the source is
an empty configure.py and a setup.py that prints SETUP_VERSION.
"""

import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

arguments = sys.argv[1:]


def query():
    if bazel := os.environ.get("REAL_BAZEL"):
        os.execv(bazel, [bazel, *arguments])
    base = next(word for word in arguments if word.startswith("--output_base="))
    tree = Path(base.partition("=")[2], "external/org_tensorflow")
    (tree / "tensorflow/tools/pip_package").mkdir(parents=True, exist_ok=True)
    (tree / "configure.py").touch()
    setup = f"print({os.environ['SETUP_VERSION']!r})"
    (tree / "tensorflow/tools/pip_package/setup.py").write_text(setup)


def build():
    if os.environ.get("FAIL_TO_COMPILE"):
        sys.exit(7)
    Path("build-arguments.json").write_text(json.dumps(arguments))
    packager = Path("bazel-bin", arguments[-1].removeprefix("//").replace(":", "/"))
    packager.parent.mkdir(parents=True)
    packager.write_text(f'#!/bin/sh\nexec "{sys.executable}" "{__file__}" "$@"\n')
    packager.chmod(0o755)


def pack():
    source, out = (Path(arguments[arguments.index(name) + 1]) for name in ("--src", "--dst"))
    source.mkdir()
    out.mkdir()
    setup = Path("tensorflow/tools/pip_package/setup.py").resolve()
    printed = subprocess.check_output([sys.executable, setup, "--version"], cwd=source, text=True)
    version = printed.split()[-1]
    with zipfile.ZipFile(out / f"tensorflow-{version}-py3-none-any.whl", "w") as wheel:
        wheel.writestr(f"tensorflow-{version}.dist-info/METADATA", f"Version: {version}\n")


if arguments == ["--version"]:
    print("bazel " + Path(".bazelversion").read_text().split()[0])
elif "query" in arguments:
    query()
elif "build" in arguments:
    build()
else:
    pack()
