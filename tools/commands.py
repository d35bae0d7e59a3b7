"""The commands of `build.sh`. All that they install or build goes into the cache."""

import argparse
import os
import signal
import sys
from collections.abc import Callable
from pathlib import Path

from . import (
    ROOT,
    ToolError,
    assembled,
    host,
    images,
    kernels,
    lint,
    measuring,
    overlay_tests,
    release_tests,
    releases,
    suite,
    wheels,
)
from .environment import become, in_checkout, module, set_up

_USAGE = """\
usage: ./build.sh COMMAND [ARGUMENTS...]

  demo [OPTIONS]     train and check one GAN step above 2^31 elements (tf-int64 demo)
  sim -- COMMAND     run a command on a simulated A100, with the package installed (tf-int64 sim)
  test [ARGUMENTS]   lint, then run all tests; with arguments, run just pytest with them
  lint               ruff, mypy, clang-format and clang-tidy
  ops [--patched] [--no-run] [OP...]
                     make the runs that are missing or stale, then write docs/ops.md
  conformance [--patched] [OPTIONS] [FILE...]
                     run TensorFlow's own kernel tests with the package, at lowered thresholds
  kernels [OPTIONS]  check our CUDA kernels above 2^32, without TensorFlow or a network
  bench [PART...]    time and count, and write a table and a plot; the part `kernels` alone
                     needs neither TensorFlow nor a network
  evidence pack|run|report [OPTIONS]
                     pack a bundle without a GPU, run it on one without TensorFlow or a network,
                     and write the results into docs/gpu.md
  wheel [--tensorflow X.Y]... [--out DIR]
                     build our wheel into dist/, with a hook for each release, or for these
  releases [X.Y...] [--part NAME]... [-- ARGUMENTS]
                     test the wheel on each release, or on these, and write the table in
                     docs/install.md; with arguments, run just pytest with them
  image [--target current|patched|source] [--base IMAGE] [--tag TAG] [--test] [-- OPTIONS]
                     build the container image; OPTIONS go to docker or buildah

The patch series (with --patched, `ops` and `conformance` run on the assembled wheel):
  patches COMMAND    import, export, check or audit it
  overlay [--sample] [ARGUMENTS]
                     apply and compile all of it, or a sample, and test it on the stock wheel;
                     with arguments, run just pytest with them
  tensorflow --assemble [--out DIR] [--jobs N]
                     make the patched TensorFlow's wheel from the stock one and the compiled series
  tensorflow [OPTIONS]
                     build that wheel from source, with Bazel

PYTHON names the interpreter to use (default: python3)."""


def _installed_command(name: str) -> Callable[[list[str]], None]:
    return lambda arguments: become(["tf-int64", name, *arguments], set_up().variables())


def _with_package(name: str, **more: str) -> Callable[[list[str]], None]:
    """A module of the checkout that imports the package switched off, and starts children."""

    def run(arguments: list[str]) -> None:
        variables = in_checkout(set_up().variables(TF_INT64_DISABLE="1", **more))
        become([*module("python", name), *arguments], variables)

    return run


def _on_patched(name: str, arguments: list[str], **more: str) -> None:
    """A module of the checkout, beside the assembled TensorFlow."""
    arguments = [x for x in arguments if x != "--patched"]
    with assembled.for_patches() as environment:
        overlay_tests.install(environment, sample=False)
        variables = in_checkout(environment.variables(**more))
        host.run(*module(environment.python, name), *arguments, env=variables)


def _ops(arguments: list[str]) -> None:
    write_page = _with_package("tools.op_table", TF_CPP_MIN_LOG_LEVEL="2")
    if "--patched" not in arguments or "--no-run" in arguments:
        return write_page([x for x in arguments if x != "--patched"])
    _on_patched("tools.patched_runs", arguments, TF_INT64_DISABLE="1")
    write_page(["--no-run"])


def _conformance(arguments: list[str]) -> None:
    if "--patched" not in arguments:
        return _with_package("conformance")(arguments)
    _on_patched("conformance", arguments, TF_INT64_DISABLE="1")


def _patches(arguments: list[str]) -> None:
    become([*module(sys.executable, "tools.patches"), *arguments], in_checkout(dict(os.environ)))


def _value(text: str) -> str:
    if not text:
        raise argparse.ArgumentTypeError("it needs a value")
    return text


def _wheel(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="./build.sh wheel", allow_abbrev=False)
    parser.add_argument("--tensorflow", metavar="X.Y", action="append", default=[])
    parser.add_argument("--out", metavar="DIR", type=_value, default=str(ROOT / "dist"))
    options = parser.parse_args(arguments)
    chosen = list(map(releases.resolve, options.tensorflow))
    print(f"Built {wheels.build(chosen or releases.FOR_THIS_PYTHON, Path(options.out))}")


def _tensorflow(arguments: list[str]) -> None:
    if "--assemble" not in arguments:
        return _patches(["tensorflow", *arguments])
    parser = argparse.ArgumentParser(prog="./build.sh tensorflow", allow_abbrev=False)
    parser.add_argument("--assemble", action="store_true", required=True)
    parser.add_argument("--out", metavar="DIR", type=_value, default="dist")
    parser.add_argument("--jobs", metavar="N", type=host.jobs, help="compilers to run at once")
    options = parser.parse_args(arguments)
    jobs = [f"--jobs={options.jobs}"] if options.jobs else []
    assembled.build(Path(options.out).resolve(), *jobs)


def _image(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="./build.sh image", allow_abbrev=False)
    parser.add_argument("--target", choices=images.TARGETS, default=images.TARGETS[0])
    parser.add_argument("--base", metavar="IMAGE", type=_value)
    parser.add_argument("--tag", type=_value)
    parser.add_argument("--test", action="store_true")
    end = arguments.index("--") if "--" in arguments else len(arguments)
    options = parser.parse_args(arguments[:end])
    images.build(options.target, options.base, options.tag, options.test, arguments[end + 1 :])


_COMMANDS: dict[str, Callable[[list[str]], None]] = {
    "demo": _installed_command("demo"),
    "sim": _installed_command("sim"),
    "test": suite.run,
    "lint": lambda _: lint.run(set_up()),
    "ops": _ops,
    "conformance": _conformance,
    "kernels": kernels.verify,
    "bench": measuring.bench,
    "evidence": measuring.evidence,
    "wheel": _wheel,
    "releases": release_tests.run,
    "image": _image,
    "patches": _patches,
    "overlay": overlay_tests.run,
    "tensorflow": _tensorflow,
    **dict.fromkeys(["-h", "--help"], lambda _: print(_USAGE)),
}


def main(arguments: list[str]) -> int:
    if not arguments or arguments[0] not in _COMMANDS:
        host.say(_USAGE)
        return 2
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that children are stopped too.
    try:
        _COMMANDS[arguments[0]](arguments[1:])
    except host.Failed as failure:
        return failure.status
    except (ToolError, OSError) as error:
        host.say(f"build.sh: {error}")
        return 1
    except KeyboardInterrupt:
        return 130
    return 0
