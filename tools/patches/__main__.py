"""The command line behind `./build.sh patches` and `./build.sh tensorflow`."""

import argparse
import signal
import sys
from collections.abc import Callable
from pathlib import Path

from .. import ToolError, host
from . import PATCHES, audit, checkout, requirements, source, trees, wheel

_Command = Callable[[argparse.Namespace], int | None]


def _path(text: str) -> Path:
    return Path(text).resolve()


def _add_archive(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--archive",
        type=_path,
        metavar="FILE",
        help="a local copy of the pinned source (default: TF_INT64_SOURCE, or a cached download)",
    )


def _audit(options: argparse.Namespace) -> int:
    words = options.words
    # A first word that is not a tree is a substring, unless it is spelled like a place on disk.
    if words and (Path(words[0], "tensorflow/core").is_dir() or words[0].startswith(("/", "."))):
        tree, words = _path(words[0]), words[1:]
    else:
        tree = trees.patched(options.archive)
    return 0 if audit.run(tree, words, PATCHES / "notes", options.all) else 1


def _tree(options: argparse.Namespace) -> None:
    archive = options.archive
    print(trees.stock(archive) if options.stock else trees.patched(archive, options.through))


def _patches_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="./build.sh patches", description="Keeps the patch series. See docs/patches.md."
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def add(name: str, run: _Command, text: str) -> argparse.ArgumentParser:
        command = commands.add_parser(name, help=text, description=text)
        command.set_defaults(run=run)
        if name != "export":
            _add_archive(command)
        return command

    add(
        "import",
        lambda options: checkout.import_series(options.folder, options.archive),
        "commit the patches in DIR: a new folder, which gets the pinned source, or any release",
    ).add_argument("folder", type=_path, metavar="DIR")
    add(
        "export",
        lambda options: checkout.export_series(options.folder),
        "rewrite patches/ from the commits after the tag `stock` in DIR",
    ).add_argument("folder", type=_path, metavar="DIR")
    add(
        "check",
        lambda options: checkout.check_series(options.archive),
        "check that the series applies exactly, and is as export writes it",
    )
    command = add("audit", _audit, "list the 32-bit launch sites that have no recorded reason")
    command.usage = "%(prog)s [-h] [--archive FILE] [--all] [TREE] [PATH-SUBSTRING ...]"
    command.add_argument(
        "words",
        nargs="*",
        metavar="TREE, PATH-SUBSTRING",
        help="a TensorFlow tree (default: the patched one), and the files to keep to",
    )
    command.add_argument("--all", action="store_true", help="list the explained sites too")
    command = add("tree", _tree, "print the path of a cached, read-only patched tree")
    choice = command.add_mutually_exclusive_group()
    choice.add_argument("--through", metavar="PATCH", help="stop after this patch")
    choice.add_argument("--stock", action="store_true", help="apply no patch")
    return parser


def _tensorflow(options: argparse.Namespace) -> None:
    settings = wheel.Options(
        archive=options.archive,
        out=options.out,
        work=options.work,
        bazelisk=options.bazelisk,
        clang=options.clang,
        cuda=options.cuda,
        cudnn=options.cudnn or requirements.default_cudnn(options.cuda),
        python=options.python,
        jobs=options.jobs,
        bazel_options=options.bazel_options,
    )
    wheel.build(settings, options.dry_run)


def _tensorflow_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="./build.sh tensorflow",
        description=f"Builds a wheel of TensorFlow {source.release()} with the series applied, for "
        "sm_80 and sm_90, with Bazel. `--assemble` makes one without. See docs/build.md.",
    )
    parser.set_defaults(run=_tensorflow)
    parser.add_argument(
        "--dry-run", action="store_true", help="check the machine and print the commands"
    )
    _add_archive(parser)
    work = host.cache() / "tensorflow-build"
    for name, metavar, kind, default, text in (
        ("--out", "DIR", _path, "dist", "where the wheel goes"),
        ("--work", "DIR", _path, work, "where the build happens"),
        ("--jobs", "N", host.jobs, requirements.default_jobs(), "compilers to run at once"),
        ("--bazelisk", "PROGRAM", str, "bazelisk", "bazelisk, or Bazel itself"),
        ("--clang", "PROGRAM", str, requirements.default_clang(), f"Clang {requirements.CLANG}"),
        ("--cuda", "DIR", _path, requirements.default_cuda(), f"CUDA {requirements.CUDA}"),
    ):
        text += " (default: %(default)s)"
        parser.add_argument(name, metavar=metavar, type=kind, default=default, help=text)
    parser.add_argument(
        "--cudnn", type=_path, metavar="DIR", help="cuDNN (default: in the toolkit, or in /usr)"
    )
    parser.add_argument(
        "--python",
        choices=requirements.PYTHONS,
        default=requirements.PYTHONS[-1],
        help="the Python that the wheel is for (default: %(default)s)",
    )
    parser.add_argument(
        "bazel_options", nargs="*", metavar="BAZEL-OPTION", help="after --, options for bazel build"
    )
    return parser


def main(arguments: list[str]) -> int:
    if arguments[:1] == ["tensorflow"]:
        parser, arguments = _tensorflow_parser(), arguments[1:]
    else:
        parser = _patches_parser()
    options = parser.parse_args(arguments)
    try:
        return options.run(options) or 0
    except (ToolError, OSError) as error:
        print(f"{parser.prog}: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # A report is often piped into head.
    sys.exit(main(sys.argv[1:]))
