"""`./build.sh bench` and `./build.sh evidence`: each builds what it needs, and hands over."""

import os
import sys
from pathlib import Path

from . import ROOT, assembled, host, kernels, overlay_tests, suite
from .environment import Environment, in_checkout, module, set_up, with_path


def _run(python: str | Path, name: str, arguments: list[str], variables: dict[str, str]) -> None:
    variables = in_checkout(variables | {"TF_INT64_DISABLE": "1"})
    host.run(*module(python, name), *arguments, env=variables)


def bench(arguments: list[str]) -> None:
    """The parts come first, and the options after them."""
    quiet = {"TF_CPP_MIN_LOG_LEVEL": "2"}
    if arguments[:1] == ["kernels"] and all(x.startswith("-") for x in arguments[1:2]):
        with kernels.importable() as variables:
            _run(sys.executable, "benchmarks", arguments, variables | quiet)
    else:
        environment = set_up()
        _run(environment.python, "benchmarks", arguments, environment.variables(**quiet))


def _built_for_packing(environment: Environment, arguments: list[str]) -> list[str]:
    """The options that name the other builds which a bundle holds."""
    options = []
    if "--no-patched" not in arguments:
        with assembled.for_patches(suite.python_for_patches(environment)) as patched:
            overlay_tests.install(patched, sample=True)
        options += ["--patched-python", str(patched.python)]
    if "--no-tiles" not in arguments:
        options.append("--tiles")
        for step in -1, 1:
            with kernels.built(step, environment.python, environment.variables()) as site:
                options.append(str(site / "tf_int64/libtf_int64_kernels.so"))
    return options


def evidence(arguments: list[str]) -> None:
    command = None if {"-h", "--help"} & set(arguments) else next(iter(arguments), None)
    if command == "pack":
        environment = set_up()
        arguments = [*arguments, *_built_for_packing(environment, arguments)]
        _run(environment.python, "evidence", arguments, environment.variables())
    elif command == "run":
        with kernels.importable() as variables:
            _run(sys.executable, "evidence", arguments, variables)
    else:
        variables = with_path(dict(os.environ), "PYTHONPATH", ROOT / "python")
        _run(sys.executable, "evidence", arguments, variables)
