"""A WORKSPACE that downloads nothing.

TensorFlow's own configure rules are real, and so are Debian's Starlark libraries and protobuf.
Every other repository is a stand-in. Each label that the tree names in one is a library of the
third-party headers in the stock wheel, and each macro that it loads makes an empty library and
empty files.
"""

import re
from collections import defaultdict
from pathlib import Path

_SHARED = Path("/usr/share/bazel")
_STARLARK = {
    "bazel_skylib": _SHARED / "tools/skylib",
    "platforms": _SHARED / "tools/platforms",
    **{f"rules_{name}": _SHARED / "rules" / name for name in ("cc", "java", "proto")},
}
#: A file of each Debian package that is needed.
PACKAGES = {
    **{f"bazel-{x.removeprefix('bazel_').replace('_', '-')}": at for x, at in _STARLARK.items()},
    "libprotobuf-dev": Path("/usr/include/google/protobuf"),
    "libprotoc-dev": Path("/usr/include/google/protobuf/compiler/plugin.h"),
    "protobuf-compiler": Path("/usr/bin/protoc"),
    "protobuf-compiler-grpc": Path("/usr/bin/grpc_cpp_plugin"),
}
_OWN = Path(__file__).with_name("WORKSPACE.in").read_text()
_BUILT_IN = {"bazel_tools", "local_config_cc", "local_config_platform", "local_jdk"}
_REAL = {*_BUILT_IN, *_STARLARK, *re.findall(r'\bname = "(\w+)"', _OWN)}

_LOAD = re.compile(r'load\(\s*"@([A-Za-z][\w.-]*)//([^":]*):([^"]+)"([^)]*)\)')
_LABEL = re.compile(r'"@([A-Za-z][\w.-]*)(?://([\w/.+-]*)(?::([\w/.+-]+))?)?"')
_PUBLIC = 'package(default_visibility = ["//visibility:public"])\n'
_MACRO = """def _stand_in(*arguments, name = None, tbl_outs = [], **others):
    for _, file in tbl_outs:  # What MLIR's TableGen would write.
        native.genrule(name = file + ".empty", outs = [file], cmd = "touch $@")
    if name:
        native.cc_library(name = name, visibility = ["//visibility:public"])
    return []
"""
#: Where the wheel has the headers that kernels include, and the folders in which those are found.
#: Its `tensorflow` folder is left out, so that an undeclared header of the tree can't be taken
#: from there.
_HEADERS = {
    "Eigen": ".",
    "absl": ".",
    "unsupported": ".",
    "external/com_googlesource_code_re2": "",
    "external/cudnn_frontend_archive": "_virtual_includes/cudnn_frontend",
    "external/farmhash_archive": "src",
    "external/farmhash_gpu_archive": "_virtual_includes/farmhash_gpu",
    "external/gemmlowp": "",
    "external/highwayhash": "",
    "external/ml_dtypes": "",
    "external/nsync": "public",
    "external/onednn": "include",
}


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def _write_headers(of_wheel: Path, repository: Path) -> None:
    (repository / "external").mkdir(parents=True)
    for name in _HEADERS:
        (repository / name).symlink_to(of_wheel / name)
    includes = sorted(
        {"." if x == "." else f"{name}/{x}".rstrip("/") for name, x in _HEADERS.items()}
    )
    library = f'cc_library(name = "headers", textual_hdrs = glob(["**"]), includes = {includes})'
    _write(repository / "BUILD", f"{_PUBLIC}{library}\n")


def write_stand_ins(tree: Path, headers_of_wheel: Path, folder: Path) -> None:
    """One repository in `folder` for each that the tree names."""
    targets: dict[Path, set[str]] = defaultdict(set)
    macros: dict[Path, set[str]] = defaultdict(set)
    for path in (x for name in ("BUILD*", "*.bzl", "*.tpl") for x in tree.rglob(name)):
        text = path.read_text(errors="replace")
        for repository, package, file, symbols in _LOAD.findall(text):
            if repository not in _REAL:
                macros[folder / repository / package / file] |= {*re.findall(r'"(\w+)"', symbols)}
                targets[folder / repository / package] |= set()
        for repository, package, name in _LABEL.findall(text):
            if repository not in _REAL and not name.endswith(".bzl"):
                at = folder / repository / package.strip("/")
                targets[at].add(name or at.name)
    for path, names in macros.items():
        _write(path, _MACRO + "".join(f"{name} = _stand_in\n" for name in sorted(names)))
    for path, names in targets.items():
        rule = 'cc_library(name = "{}", deps = ["@headers"])\n'
        _write(path / "BUILD", _PUBLIC + "".join(map(rule.format, sorted(names - {"BUILD"}))))
    _write_headers(headers_of_wheel, folder / "headers")
    for repository in folder.iterdir():
        (repository / "WORKSPACE").touch()


def text(stand_ins: Path) -> str:
    repositories = _STARLARK | {path.name: path for path in sorted(stand_ins.iterdir())}
    lines = (f'local_repository(name = "{x}", path = "{at}")\n' for x, at in repositories.items())
    return _OWN.replace("# The local repositories go here.\n", "".join(lines))
