"""Runs a script on the CPU up to its first training step, and hands that over in its place."""

import contextlib
import inspect
import runpy
import sys
import weakref
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NoReturn

import tensorflow as tf
import wrapt
from tensorflow.python.eager.polymorphic_function import polymorphic_function

from . import calls, training, weights
from .report import GIB, CheckError, first_line
from .survey import Trial

#: Gets the step's trial, or why there is none. It must end the process at once: a script may catch
#: any exception, or save on its way out.
Finish = Callable[[Trial | Exception], NoReturn]

#: A larger weight gets no memory. Scripts load and read their smaller ones.
_MOST_HELD = 2**28
#: A step without gradients, such as preprocessing, is run if it needs no more beside the weights.
_MOST_RUN = GIB // 2
_NO_TRAINING = "This step has no gradients, but it is too large to run on the way to one that has."
_SAVING_IN_KERAS = (
    "Model.export Model.save Model.save_weights models.save_model saving.save_model "
    "saving.save_weights"
)
_SAVING = (
    "saved_model.save train.Checkpoint.save train.Checkpoint.write train.CheckpointManager.save"
)


def _wrap(library: Any, path: str, around: Callable[..., Any]) -> None:
    """Not every release has each function."""
    with contextlib.suppress(AttributeError):
        wrapt.wrap_function_wrapper(library, path, around)


class _Watcher:
    def __init__(self, batch: int | None, jit_compile: bool | None, finish: Finish) -> None:
        self._batch, self._jit_compile, self._finish = batch, jit_compile, finish
        #: What each model was compiled with. Keras keeps only what that comes to without a GPU.
        self._asked: weakref.WeakKeyDictionary[Any, Any] = weakref.WeakKeyDictionary()
        self._harmless: set[str] = set()
        self._skipped: set[str] = set()
        self._is_watching = True

    @contextlib.contextmanager
    def _unwatched(self) -> Iterator[None]:
        self._is_watching = False
        try:
            yield
        finally:
            self._is_watching = True

    def _stop_at(self, find: Callable[[], calls.Found], trains: bool) -> None:
        """Returns only if the step has no gradients, and is small."""
        try:
            step, own = find()
            trial = Trial(step, own)
            if not (trains or any(node.is_backward for node in trial.program.nodes)):
                if sum(x.bytes for x in trial.at_peak(own) if x.role != "weight") <= _MOST_RUN:
                    return
                step.notes.append(_NO_TRAINING)
            if names := ", ".join(sorted(self._skipped)):
                step.notes.append(f"Before the step, the script was kept from calling {names}.")
            trial.at_batch(self._batch or own)
        except Exception as error:
            self._finish(error)
        self._finish(trial)

    def _mode(self, model: Any) -> training.Mode:
        if self._jit_compile is not None:
            return training.Mode(self._jit_compile)
        is_default = self._asked.get(model, "auto") == "auto"
        return training.Mode(
            training.takes_xla_by_default(model) if is_default else bool(model.jit_compile)
        )

    def _around_compile(self, stock: Any, model: Any, arguments: Any, options: Any) -> Any:
        given = inspect.signature(stock).bind(*arguments, **options).arguments
        self._asked[model] = given.get("jit_compile", "auto")
        return stock(*arguments, **options)

    def _around_keras(self, stock: Any, model: Any, arguments: Any, options: Any) -> Any:
        if not self._is_watching:
            return stock(*arguments, **options)
        name, given = stock.__name__, inspect.signature(stock).bind(*arguments, **options).arguments
        with self._unwatched():
            self._stop_at(
                lambda: calls.of_keras(name, model, given, self._mode(model)),
                name in calls.TRAINING,
            )
            return stock(*arguments, **options)

    def _around_function(self, stock: Any, function: Any, arguments: Any, options: Any) -> Any:
        if self._is_watching and tf.executing_eagerly():
            call = calls.FunctionCall(function, arguments, options, self._jit_compile)
            with self._unwatched():
                if (key := call.key()) not in self._harmless and call.may_train():
                    self._stop_at(lambda: call.found(needs_batch=bool(self._batch)), trains=False)
            self._harmless.add(key)
        return stock(*arguments, **options)

    def _around_tape(self, stock: Any, *_: Any) -> Any:
        if self._is_watching and tf.executing_eagerly():
            self._finish(
                CheckError("its first step runs eagerly. Put it into a tf.function, or use fit")
            )
        return stock()

    def _skip(self, stock: Any, *_: Any) -> None:
        self._skipped.add(stock.__name__)

    def _watch_keras(self, keras: Any) -> None:
        wrapt.wrap_function_wrapper(keras.Model, "compile", self._around_compile)
        for name in *calls.TRAINING, *calls.INFERENCE:
            wrapt.wrap_function_wrapper(keras.Model, name, self._around_keras)
        for path in _SAVING_IN_KERAS.split():
            _wrap(keras, path, self._skip)

    def install(self) -> None:
        wrapt.wrap_function_wrapper(
            polymorphic_function.Function, "__call__", self._around_function
        )
        wrapt.wrap_function_wrapper(tf.GradientTape, "__enter__", self._around_tape)
        for path in _SAVING.split():
            wrapt.wrap_function_wrapper(tf, path, self._skip)
        for library in "keras", "tf_keras":
            wrapt.register_post_import_hook(self._watch_keras, library)


def run(
    path: Path,
    arguments: Sequence[str],
    batch: int | None,
    jit_compile: bool | None,
    finish: Finish,
) -> NoReturn:
    _Watcher(batch, jit_compile, finish).install()
    sys.argv, sys.path[:0] = [str(path), *arguments], [str(path.resolve().parent)]
    ending = "ended"
    try:
        with weights.hollow_above(_MOST_HELD):
            runpy.run_path(str(path), run_name="__main__")
    except SystemExit as stop:
        ending = f"exited with {stop.code!r}" if stop.code else ending
    except Exception as error:
        ending = f"raised {type(error).__name__} ({first_line(error)})"
    raise CheckError(f"it {ending} before any call of fit, or of a tf.function with gradients")
