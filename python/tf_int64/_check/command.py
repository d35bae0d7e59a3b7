"""`tf-int64 check`."""

import argparse
import contextlib
import importlib
import json
import logging
import multiprocessing
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, NoReturn, TextIO

from .. import _display
from . import card, files
from .report import CheckError, Report, first_line, printable

if TYPE_CHECKING:
    from .survey import Trial

_CANT_CHECK, _STAGES = 2, 5


@contextlib.contextmanager
def _quiet() -> Iterator[TextIO]:
    """Drops what TensorFlow, Keras and the model print. Gives the true standard error."""
    logging.disable(logging.WARNING)
    streams = sys.stdout, sys.stderr
    kept = {stream: os.dup(stream) for stream in (1, 2)}
    with tempfile.TemporaryFile() as sink, open(kept[2], "w", closefd=False) as errors:
        for stream in kept:
            os.dup2(sink.fileno(), stream)
        try:
            yield errors
        finally:
            for file in sys.stdout, sys.stderr:
                file.flush()
            sys.stdout, sys.stderr = streams
            for stream, copy in kept.items():
                os.dup2(copy, stream)
    for copy in kept.values():
        os.close(copy)


def _imported(name: str) -> ModuleType:
    """A module's name, or the path of its file."""
    is_file = name.endswith(".py")
    folder = str(Path(name).parent.resolve()) if is_file else ""
    if folder not in sys.path:
        sys.path.append(folder)
    try:
        return importlib.import_module(Path(name).stem if is_file else name)
    except Exception as error:
        raise CheckError(f"can't import {name}: {first_line(error)}") from None


def _trial_of_file(
    file: files.KerasFile | bytes,
    options: argparse.Namespace,
    modules: list[ModuleType],
    progress: Callable[[str], None],
) -> "Trial":
    from . import loading, survey

    backward = not options.forward_only
    if isinstance(file, bytes):
        if options.labels or options.xla is not None:
            raise CheckError("--labels and --xla are for a Keras file, and this is a SavedModel")
        step = loading.of_saved_model(file, options.signature, options.shape, backward)
    elif options.signature:
        raise CheckError("--signature is for a SavedModel, and this is a Keras file")
    else:
        own = loading.own_objects(modules)
        step = loading.of_keras(
            file, options.shape, options.labels, backward, options.xla, options.trust, own
        )
    progress("Tracing the step")
    return survey.Trial(step, options.batch)


class _Command:
    def __init__(self, options: argparse.Namespace) -> None:
        self._options = options
        self._shown = contextlib.ExitStack()

    def _answer(self, check: Callable[[], Report]) -> int:
        options = self._options
        try:
            with self._shown:
                report = check()
        except Exception as error:  # A damaged description can make Keras raise anything.
            reason = (
                str(error)
                if isinstance(error, CheckError)
                else f"it can't be traced: {first_line(error)}"
            )
            reason = (
                "the host has too little memory to read it"
                if isinstance(error, MemoryError)
                else reason
            )
            print(printable(f"tf-int64 check: {options.model}: {reason}"), file=sys.stderr)
            return _CANT_CHECK
        print(json.dumps(report.as_dict(), indent=1) if options.json else report)
        is_too_large = options.memory is not None and not report.memory.fits
        return int(is_too_large or not report.ok or (options.strict and bool(report.crossings)))

    def _check(self) -> Report:
        options = self._options
        file = None if options.is_script else files.read(options.model)
        if options.is_script:
            files.require_script(options.model)
        errors = self._shown.enter_context(_quiet())
        progress = self._shown.enter_context(_display.showing_progress(errors, _STAGES))
        progress("Importing TensorFlow")
        size = card.size(options.memory)
        os.environ.update(CUDA_VISIBLE_DEVICES="", KERAS_BACKEND="tensorflow")
        from . import loading, script, survey, weights

        survey.prepare()
        modules = list(map(_imported, options.imports))
        if file is not None:
            progress("Building the model")
            with weights.hollow_above(loading.MOST_HELD):
                return survey.survey(
                    _trial_of_file(file, options, modules, progress), size, progress
                )

        def finish(found: "Trial | Exception") -> NoReturn:
            def report() -> Report:
                if isinstance(found, Exception):
                    raise found
                return survey.survey(found, size, progress)

            status = self._answer(report)
            for stream in sys.stdout, sys.stderr:
                stream.flush()
            for child in multiprocessing.active_children():
                child.kill()
            os._exit(status)

        progress("Running the script up to its first step")
        script.run(options.model, options.arguments, options.batch, options.xla, finish)

    def run(self) -> int:
        return self._answer(self._check)


def run(options: argparse.Namespace) -> int:
    return _Command(options).run()
