"""Runs a script on the CPU up to its first training step, and hands that over in its place."""

import functools
import inspect
import runpy
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NoReturn
from unittest import mock

import numpy as np
import tensorflow as tf
import wrapt
from tensorflow.python.eager.polymorphic_function import polymorphic_function

from . import objects, training, weights
from .report import GIB, CheckError, first_line
from .survey import Step, Trial

#: A larger weight gets no memory. Scripts load and read their smaller ones.
_MOST_HELD = 2**28
#: A step without gradients, such as preprocessing, is run if it needs no more.
_MOST_RUN = GIB // 2
_KERAS_BATCH = 32
_NO_TRAINING = "This step has no gradients, but it is too large to run on the way to one that has."


class _Batches:
    """Stands for an iterator that a step takes."""

    def __init__(self, batch: Any) -> None:
        self.batch = batch

    def __next__(self) -> Any:
        return self.batch

    get_next = __next__


def _is_dense(x: Any) -> bool:
    return isinstance(x, tf.Tensor | np.ndarray)


def _own_batch(leaves: Sequence[Any]) -> int | None:
    """The first size of the arrays, if they agree on it."""
    sizes = {x.shape[0] for x in leaves if _is_dense(x) and len(x.shape)}
    return int(sizes.pop()) if len(sizes) == 1 else None


def _spec_of(x: Any, has_batch: bool, floatx: bool = False) -> Any:
    dtype = tf.string if x.dtype == object else x.dtype
    dtype = tf.float32 if floatx and dtype == np.float64 else dtype
    return tf.TensorSpec([None, *x.shape[1:]] if has_batch and len(x.shape) else x.shape, dtype)


def _first_batch(given: dict[str, Any], whole: bool) -> Any:
    """Of the arguments of `fit` or one of its kind, as the model's step would get it."""
    x = given["x"]
    if hasattr(x, "shape") or isinstance(x, list | tuple | dict):
        size = None if whole else given.get("batch_size") or _KERAS_BATCH
        data = tuple(y for y in (x, given.get("y"), given.get("sample_weight")) if y is not None)
        data = tuple(
            np.asarray(y) if isinstance(y, list) and not hasattr(y[0], "shape") else y for y in data
        )
        data = tf.nest.map_structure(lambda y: y[:size], data if len(data) > 1 else data[0])
    else:
        data = x[0] if hasattr(x, "on_epoch_end") else next(iter(x))
    return tf.nest.map_structure(lambda y: y if tf.is_tensor(y) else np.asarray(y), data)


class _Watcher:
    def __init__(
        self,
        batch: int | None,
        jit_compile: bool | None,
        finish: Callable[[Callable[[], Trial]], NoReturn],
    ) -> None:
        self._batch, self._jit_compile, self._finish = batch, jit_compile, finish
        self._harmless: set[str] = set()
        self._skipped: set[str] = set()
        self._is_checking = False

    def _stop_at(self, make: Callable[[], tuple[Step, int | None]], trains: bool | None) -> None:
        """Returns only if the step does not train, and is small. None if that is to be found."""
        self._is_checking = True
        try:
            step, own = make()
            trial = Trial(step, own)
        except Exception as error:
            failure = error

            def fail() -> Trial:
                raise failure

            self._finish(fail)
        if not (trains or any(node.is_backward for node in trial.program.nodes)):
            if (
                trial.peak(own) - sum(x.bytes for x in trial.at_peak(own) if x.role == "weight")
                <= _MOST_RUN
            ):
                self._is_checking = False
                return
            step.notes.append(_NO_TRAINING)
        if self._skipped:
            step.notes.append(
                "Before the step, the script was kept from calling "
                f"{', '.join(sorted(self._skipped))}."
            )
        self._finish(lambda: trial.at_batch(self._batch) if self._batch else trial)

    def _keras_step(self, name: str, model: Any, given: dict[str, Any]) -> tuple[Step, int | None]:
        data = _first_batch(given, whole=name.endswith("on_batch"))
        own = _own_batch(tf.nest.flatten(data))
        specs = tf.nest.map_structure(
            lambda x: _spec_of(x, own is not None, floatx=True) if _is_dense(x) else x, data
        )
        asked = (
            getattr(model, "_tf_int64_jit_compile", "auto")
            if self._jit_compile is None
            else self._jit_compile
        )
        mode = training.Mode(
            training.takes_xla_by_default(model)
            if asked == "auto"
            else bool(asked and (self._jit_compile or model.jit_compile))
        )
        if name in ("fit", "train_on_batch"):
            return training.of_fit(model, specs, mode), own
        return training.of_model(
            model, (specs[0] if isinstance(specs, tuple) else specs,), False, mode
        ), own

    def _function_step(
        self, function: Any, arguments: Any, options: Any, may_take: bool
    ) -> tuple[Step, int | None]:
        """Without `may_take`, an iterator's specs stand for its next batch."""
        leaves = tf.nest.flatten((arguments, options))
        iterators = [at for at, x in enumerate(leaves) if isinstance(x, tf.data.Iterator)]
        for at in iterators:
            leaves[at] = next(leaves[at]) if may_take else leaves[at].element_spec
        inner = tf.nest.flatten(leaves)
        own = _own_batch(inner)
        if (
            own is None
            and self._batch
            and (sized := [x for x in inner if _is_dense(x) and len(x.shape)])
        ):
            own = sized[0].shape[0]
        inner = [
            _spec_of(x, x.shape[:1] == (own,))
            if _is_dense(x) and (len(x.shape) or (tf.is_tensor(x) and not x.dtype.is_integer))
            else x
            for x in inner
        ]
        inner = [
            tf.TensorSpec([side or 1 for side in x.shape], x.dtype)
            if iterators and not may_take and isinstance(x, tf.TensorSpec)
            else x
            for x in inner
        ]
        places = [at for at, x in enumerate(inner) if isinstance(x, tf.TensorSpec)]

        @functools.wraps(function.python_function)
        def call(*tensors: Any) -> Any:
            filled = dict(enumerate(inner)) | dict(zip(places, tensors, strict=True))
            outer = tf.nest.pack_sequence_as(leaves, list(filled.values()))
            outer = [_Batches(x) if at in iterators else x for at, x in enumerate(outer)]
            given, named = tf.nest.pack_sequence_as((arguments, options), outer)
            return function.python_function(*given, **named)

        is_compiled = (
            bool(function._jit_compile) if self._jit_compile is None else self._jit_compile
        )
        return objects.of_function(
            call, tuple(inner[at] for at in places), False, is_compiled
        ), None if iterators and not may_take else own

    def _around_function(self, stock: Any, function: Any, arguments: Any, options: Any) -> Any:
        if tf.executing_eagerly() and not self._is_checking:
            leaves = tf.nest.flatten((arguments, options))
            key = repr([id(function), *(x.shape if _is_dense(x) else type(x) for x in leaves)])
            if key not in self._harmless:
                make = functools.partial(self._function_step, function, arguments, options)
                may_take = not any(isinstance(x, tf.data.Iterator) for x in leaves) or self._trains(
                    make
                )
                if may_take:
                    self._stop_at(lambda: make(True), None)
                self._harmless.add(key)
        return stock(*arguments, **options)

    def _trains(self, make: Callable[[bool], tuple[Step, int | None]]) -> bool:
        """If the trace fails at such small sizes, it is made again at the true ones."""
        self._is_checking = True
        try:
            step = make(False)[0]
            return any(node.is_backward for node in step.tracer(step.specs).nodes)
        except Exception:
            return True
        finally:
            self._is_checking = False

    def _around_keras(self, stock: Any, model: Any, arguments: Any, options: Any) -> Any:
        # Keras's decorators keep the signature.
        given = inspect.signature(stock).bind(*arguments, **options).arguments
        if stock.__name__ == "compile":
            object.__setattr__(model, "_tf_int64_jit_compile", given.get("jit_compile", "auto"))
        elif not self._is_checking:
            name = stock.__name__
            self._stop_at(
                lambda: self._keras_step(name, model, given), name in ("fit", "train_on_batch")
            )
            with mock.patch.object(self, "_is_checking", True):
                return stock(*arguments, **options)
        return stock(*arguments, **options)

    def _around_tape(self, stock: Any, *_: Any) -> Any:
        def fail() -> Trial:
            raise CheckError("its first step runs eagerly. Put it into a tf.function, or use fit")

        if tf.executing_eagerly() and not self._is_checking:
            self._finish(fail)
        return stock()

    def _skip(self, stock: Any, *_: Any) -> None:
        self._skipped.add(stock.__name__)

    def _watch_keras(self, keras: Any) -> None:
        for name in (
            "compile",
            "fit",
            "train_on_batch",
            "evaluate",
            "predict",
            "test_on_batch",
            "predict_on_batch",
        ):
            wrapt.wrap_function_wrapper(keras.Model, name, self._around_keras)
        savers = [(keras.Model, x) for x in ("export", "save", "save_weights")]
        for owner, name in [
            *savers,
            (keras.models, "save_model"),
            (keras.saving, "save_model"),
            (keras.saving, "save_weights"),
        ]:
            if hasattr(owner, name):
                wrapt.wrap_function_wrapper(owner, name, self._skip)

    def install(self) -> None:
        wrapt.wrap_function_wrapper(
            polymorphic_function.Function, "__call__", self._around_function
        )
        wrapt.wrap_function_wrapper(tf.GradientTape, "__enter__", self._around_tape)
        for owner, name in (
            (tf.train.Checkpoint, "save"),
            (tf.train.Checkpoint, "write"),
            (tf.train.CheckpointManager, "save"),
            (tf.saved_model, "save"),
        ):
            wrapt.wrap_function_wrapper(owner, name, self._skip)
        for library in "keras", "tf_keras":
            wrapt.register_post_import_hook(self._watch_keras, library)


def run(
    path: Path,
    arguments: Sequence[str],
    batch: int | None,
    jit_compile: bool | None,
    finish: Callable[[Callable[[], Trial]], NoReturn],
) -> NoReturn:
    """`finish` gets what makes the trial, or raises. It must end the process at once: a script may
    catch any exception, or save on its way out."""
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
