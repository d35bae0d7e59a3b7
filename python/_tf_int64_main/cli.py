"""The `tf-int64` command line."""

import argparse
import itertools
import math
import os
import re
import signal
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from tf_int64 import _overlay, _release, _settings
from tf_int64_sim import Unavailable, launcher, settings

_LEAVES_A_THIRD = "what leaves a third free"
#: The options of `check` that may follow a script, and how many values each takes.
_AFTER_SCRIPT = {"--batch": 1, "--memory": 1, "--json": 0, "--strict": 0, "--xla": 0, "--no-xla": 0}


def _number(kind: Callable[[str], float], least: float, most: float) -> Callable[[str], float]:
    def parse(text: str) -> float:
        try:
            value = kind(text)
        except ValueError:
            value = math.nan
        if not least <= value <= most:
            noun = "a whole number" if kind is int else "a number"
            raise argparse.ArgumentTypeError(
                f"expected {noun} from {least} to {most}, not {text!r}"
            )
        return value

    return parse


def _add_host_memory(parser: argparse.ArgumentParser, default: str) -> None:
    parser.add_argument(
        "--host-memory",
        metavar="GiB",
        type=_number(float, 1, settings.MOST_HOST_MEMORY_GIB),
        help=f"the most of the host's memory that the simulator takes (default: {default})",
    )


def _add_sim(parser: argparse.ArgumentParser) -> None:
    default, add = launcher.Machine(), parser.add_argument
    add(
        "--gpus",
        metavar="N",
        type=_number(int, 1, launcher.MAX_GPUS),
        default=default.gpus,
        help="how many A100s (default: %(default)s)",
    )
    add(
        "--memory",
        metavar="GiB",
        type=_number(float, 2, 1024),
        default=default.memory_gib,
        help="the memory of each; the host holds only what is written (default: %(default)s)",
    )
    _add_host_memory(parser, _LEAVES_A_THIRD)
    add(
        "--disk",
        metavar="GiB",
        type=_number(float, 0, 2**20),
        help="how much more a program may write, which goes to disk, before it is out of memory "
        "(default: the rest of the host's available memory)",
    )
    add(
        "--poison",
        action="store_true",
        help="give each tensor an allocation of its own, filled with NaNs",
    )
    add("--reverse", action="store_true", help="run threads and blocks in reverse order")
    add(
        "--defer",
        action="store_true",
        help="run a stream's work only when something waits for it, and fault on host code that "
        "touches device memory",
    )
    add(
        "--registers",
        action="store_true",
        help="give each kernel its true register count, which limits its blocks and is logged",
    )
    add(
        "--cudnn-large",
        choices=["refuse", "accept"],
        default="refuse",
        help="what cuDNN 9 does with a convolution above 2^31 elements (default: %(default)s)",
    )
    add(
        "--cudnn-workspace",
        metavar="GiB",
        type=_number(float, 0, 1024),
        default=default.cudnn_workspace_gib,
        help="the workspace that cuDNN's fastest engine asks for (default: %(default)s)",
    )
    add("--log", metavar="FILE", type=Path, help="append a line to FILE for each launch")
    add("program", metavar="-- COMMAND", nargs=argparse.REMAINDER)
    parser.set_defaults(run=_sim)


def _sim(options: argparse.Namespace) -> int:
    program = options.program[1:] if options.program[:1] == ["--"] else options.program
    if not program or not program[0]:
        options.parser.error("give a command to run, as in: tf-int64 sim -- python train.py")
    if options.log:
        options.log.open("a").close()
    machine = launcher.Machine(
        gpus=options.gpus,
        memory_gib=options.memory,
        poison=options.poison,
        reverse=options.reverse,
        defer=options.defer,
        registers=options.registers,
        cudnn_takes_large=options.cudnn_large == "accept",
        cudnn_workspace_gib=options.cudnn_workspace,
        log=options.log,
        disk_gib=options.disk,
    )
    environment = launcher.environment(machine)
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):  # The program would inherit that.
        signal.signal(ignored_by_python, signal.SIG_DFL)
    try:
        os.execvpe(program[0], program, environment)
    except OSError as error:
        print(f"tf-int64 sim: can't run {program[0]!r}: {error.strerror}", file=sys.stderr)
        return 127 if isinstance(error, FileNotFoundError) else 126


def _add_demo(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--batch",
        metavar="N",
        type=_number(int, 16, 2**20),
        help="samples in the step; 537 is the first above 2^31 elements "
        "(default: 1024 on a GPU, 544 on the simulator)",
    )
    _add_host_memory(parser, f"{_LEAVES_A_THIRD}; without --batch, under 8")
    add(
        "--keras",
        type=int,
        choices=[2, 3],
        default=2 if _release.has_own_keras_2() else 3,
        help="Keras 3, or Keras 2: tf-keras, or TensorFlow 2.14.1's own (default: %(default)s)",
    )
    add("--stock", action="store_true", help="run without the package, to show the crash")
    parser.set_defaults(run=_demo)


def _demo(options: argparse.Namespace) -> int:
    from tf_int64_verify.demo import command

    if options.keras == 3 and _release.has_own_keras_2():
        options.parser.error(f"TensorFlow {_release.installed()} has only Keras 2; omit --keras 3")
    return command.run(options.batch, options.keras, options.stock)


def _add_verify(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("ops", metavar="OP", nargs="*", help="op types or case names (default: all)")
    add(
        "--size",
        metavar="SIZE",
        action="append",
        help="small, under-2^31, 2^31 (just over it; the default), 2^32, all of those, empty or "
        "fixed; may be repeated",
    )
    add(
        "--mode",
        choices=["eager", "function"],
        action="append",
        help="run ops eagerly, or in a tf.function; may be repeated (default: both)",
    )
    add(
        "--xla",
        dest="mode",
        action="append_const",
        const="xla",
        help="run ops in a function that XLA compiles, and in no other mode unless --mode names it",
    )
    add("--stock", action="store_true", help="run without the package")
    add("--kernels", action="store_true", help="check tf_int64.ops, which needs no TensorFlow")
    add("--json", action="store_true", help="print the results as JSON")
    add(
        "--record",
        metavar="FILE",
        type=Path,
        help="add each result to FILE, and leave out the runs that it holds already",
    )
    _add_host_memory(parser, _LEAVES_A_THIRD)
    parser.set_defaults(run=_verify)


def _verify(options: argparse.Namespace) -> int:
    from tf_int64_verify import command, records

    try:
        sizes = options.size or ["2^31"]
        jobs = command.select(options.ops, sizes, options.stock, options.kernels, options.mode)
        if options.record:
            records.check(options.record)
    except ValueError as error:
        options.parser.error(str(error))
    return command.run(jobs, options.json, options.record)


def _add_run(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s SCRIPT [ARGUMENTS...]\n       %(prog)s -m MODULE [ARGUMENTS...]"
    parser.set_defaults(run=_run)


def _run(options: argparse.Namespace) -> int:
    from tf_int64 import _run

    if not _run.names_a_program(options.program):
        options.parser.error("give a script or a module, as in: tf-int64 run train.py")
    return _run.run(options.program)


def _add_doctor(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(run=_doctor)


def _doctor(_: argparse.Namespace) -> int:
    from tf_int64._doctor import command

    return command.run()


def _sample(text: str) -> tuple[str, list[int]]:
    """A shape, after its input's name if it has one. `()` is a scalar's."""
    name, _, sizes = text.rpartition("=")
    parts = re.split(r"[\s,xX\N{MULTIPLICATION SIGN}*]+", sizes.strip("()[], "))
    parts = [] if re.fullmatch(r"\s*(\(\s*\)|\[\s*\])\s*", sizes) else parts
    if not all(re.fullmatch(r"0*[1-9][0-9]{0,17}", part) for part in parts):
        raise argparse.ArgumentTypeError(
            f"expected one sample's sizes, without the batch, such as 224,224,3; not {text!r}"
        )
    return name.strip(), list(map(int, parts))


def _gib(text: str) -> float:
    return _number(float, 2, 2**20)(re.sub(r"(?i)\s*G(i?B)?$", "", text))


def _name(text: str) -> str:
    if not text.strip():
        raise argparse.ArgumentTypeError(f"expected a name, not {text!r}")
    return text


def _add_check(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    parser.usage = (
        "%(prog)s MODEL --batch N [OPTIONS]\n       %(prog)s [OPTIONS] SCRIPT.py [ARGUMENTS...]"
    )
    add(
        "model",
        metavar="MODEL",
        type=Path,
        help="a .keras or .h5 file, a SavedModel's folder, or a script",
    )
    add(
        "--batch",
        metavar="N",
        type=_number(int, 1, 2**40),
        help="samples on one GPU (default for a script: its own)",
    )
    add(
        "--memory",
        metavar="GiB",
        type=_gib,
        help=(
            "of the card; exit with 1 if the step does not fit (default: the card that is "
            "present, or 80)"
        ),
    )
    for name, what in (
        ("--shape", "input, where the model leaves it open"),
        ("--labels", "output's label, where it is not like that output"),
    ):
        add(
            name,
            metavar="[NAME=]SIZES",
            type=_sample,
            action="append",
            default=[],
            help=f"one sample's shape, such as 224,224,3, for an {what}",
        )
    add(
        "--xla",
        action=argparse.BooleanOptionalAction,
        help="whether XLA compiles the step (default: as fit would on a GPU)",
    )
    add(
        "--signature", metavar="NAME", type=_name, help="of a SavedModel (default: serving_default)"
    )
    add("--forward-only", action="store_true", help="check inference, with no gradients")
    add(
        "--import",
        dest="imports",
        metavar="MODULE",
        type=_name,
        action="append",
        default=[],
        help="import your module or .py file first, for its layers, losses or ops",
    )
    add(
        "--trust", action="store_true", help="allow code from the file to run, as in a Lambda layer"
    )
    add("--strict", action="store_true", help="exit with 1 if any op crosses a limit")
    add("--json", action="store_true", help="print the result as JSON")
    parser.epilog = "Exit status: 0, or 1 if an op would raise, or 2 if the model can't be checked."
    parser.set_defaults(run=_check)


def _split_at_script(arguments: list[str]) -> tuple[list[str], list[str]]:
    """Ours, and the script's. After the script, those in _AFTER_SCRIPT are ours, up to a `--`."""
    is_script = [
        x.endswith(".py") and not x.startswith("-") and before != "--import"
        for before, x in zip(["", *arguments], arguments, strict=False)
    ]
    end = is_script.index(True) + 1 if any(is_script) else len(arguments)
    ours, rest = arguments[:end], iter(arguments[end:])
    theirs: list[str] = []
    for argument in rest:
        if argument == "--":
            theirs += rest
        elif (name := argument.partition("=")[0]) in _AFTER_SCRIPT:
            ours += [argument, *itertools.islice(rest, _AFTER_SCRIPT[name] * (name == argument))]
        else:
            theirs.append(argument)
    return ours, theirs


def _check(options: argparse.Namespace) -> int:
    from tf_int64._check import command

    options.is_script = options.model.suffix == ".py"
    if options.is_script and (
        options.shape or options.labels or options.signature or options.forward_only
    ):
        options.parser.error(
            "--shape, --labels, --signature and --forward-only are not for a script"
        )
    if not (options.is_script or options.batch):
        options.parser.error("the following arguments are required: --batch")
    return command.run(options)


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="tf-int64", description="TensorFlow GPU ops on more than 2^31 elements."
    )
    commands = parser.add_subparsers(dest="command", required=True)
    for name, summary, add_options in [
        ("run", "run a Python script with the package, and with no change to its code", _add_run),
        (
            "check",
            "say whether a model or a script would run, and at what batch; needs no GPU",
            _add_check,
        ),
        ("doctor", "show what is installed, and how to fix each problem", _add_doctor),
        ("demo", "train one step of a GAN above 2^31 elements, and check it", _add_demo),
        ("verify", "check ops against an oracle at large sizes", _add_verify),
        ("sim", "run a command on simulated A100s", _add_sim),
    ]:
        command = commands.add_parser(name, help=summary, description=summary)
        command.set_defaults(parser=command)
        add_options(command)
    given = list(sys.argv[1:] if arguments is None else arguments)
    if given[:1] == ["run"] and given[1:2] not in (["-h"], ["--help"]):
        # All the rest is Python's, whatever it looks like.
        options = parser.parse_args(given[:1], argparse.Namespace(program=given[1:]))
    elif given[:1] == ["check"]:
        ours, theirs = _split_at_script(given)
        options = parser.parse_args(ours, argparse.Namespace(arguments=theirs))
    else:
        options = parser.parse_args(given)
    if getattr(options, "host_memory", None):
        os.environ["TF_INT64_HOST_MEMORY"] = str(options.host_memory)
    try:
        if options.command != "doctor":
            _settings.check()
    except ValueError as error:
        options.parser.exit(2, f"tf-int64 {options.command}: {error}\n")
    if getattr(options, "stock", False) and _overlay.is_built_in():
        options.parser.error(f"--stock needs a stock TensorFlow, but this is {_release.PATCHED}")
    try:
        status: int = options.run(options)
    except (Unavailable, OSError) as error:
        print(f"tf-int64 {options.command}: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return status
