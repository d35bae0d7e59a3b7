"""The step that Keras's `fit` would run on a GPU."""

import contextlib
import functools
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any
from unittest import mock

import tensorflow as tf
from tensorflow.python.framework import config

from . import tracing
from .report import CheckError
from .survey import Step

_RECURRENT = "LSTM", "GRU"


class UnknownInputs(CheckError):
    """A subclassed model does not say what it takes."""


@dataclass(frozen=True)
class Mode:
    is_compiled: bool
    #: As in a Step.
    doubt: str = ""


def is_keras_3(model: Any) -> bool:
    return hasattr(model, "supports_jit")


def has_loss_and_optimizer(model: Any) -> bool:
    return bool(getattr(model, "compiled" if is_keras_3(model) else "_is_compiled", False))


@contextlib.contextmanager
def _as_on_a_gpu() -> Iterator[None]:
    """Keras 3 then gives an LSTM or a GRU to cuDNN."""
    rnn = sys.modules.get("keras.src.backend.tensorflow.rnn")
    with (
        mock.patch.object(rnn, "_is_gpu_available", lambda: True, create=True)
        if rnn
        else contextlib.nullcontext()
    ):
        yield


def _recurrent_layers(model: Any) -> list[Any]:
    return [x for x in model._flatten_layers() if type(x).__name__ in _RECURRENT]


def takes_xla_by_default(model: Any) -> bool:
    """What `jit_compile="auto"` comes to on a GPU. Without one, Keras makes it False."""
    if (
        not is_keras_3(model)
        or config.is_op_determinism_enabled()
        or getattr(model, "run_eagerly", False)
    ):
        return False
    if getattr(model, "_distribute_strategy", None) or not all(
        x.supports_jit for x in model._flatten_layers()
    ):
        return False
    cudnn_ok = sys.modules["keras.src.backend.tensorflow.rnn"].cudnn_ok
    with _as_on_a_gpu():
        return not any(
            getattr(x, "use_cudnn", "auto")
            and cudnn_ok(
                x.activation,
                x.recurrent_activation,
                x.unroll,
                x.use_bias,
                getattr(x.cell, "reset_after", None),
            )
            for x in _recurrent_layers(model)
        )


def mode_of(model: Any) -> Mode:
    """Of a model in this process."""
    if not has_loss_and_optimizer(model):
        return Mode(hasattr(model, "fit") and takes_xla_by_default(model))
    if (
        model.jit_compile
        or tf.config.list_physical_devices("GPU")
        or not takes_xla_by_default(model)
    ):
        return Mode(bool(model.jit_compile))
    return Mode(
        True,
        "Without a GPU, Keras does not keep whether XLA was turned off. The check takes "
        "its default, which is on; jit_compile=False overrides that.",
    )


def input_specs(model: Any) -> Any:
    """The specs of what a Keras model takes, with its batch left open."""
    try:
        inputs = model.input
    except (AttributeError, ValueError):  # Keras 3's Sequential has only a list of one.
        inputs = (getattr(model, "inputs", None) or [None])[0]
    if inputs is None:
        raise UnknownInputs("the model does not say what it takes; give --shape, or a TensorSpec")
    return tf.nest.map_structure(_spec_like, inputs)


def _spec_like(x: Any) -> Any:
    return tf.TensorSpec(
        [None, *x.shape[1:]],
        x.dtype,
        getattr(x, "name", "").partition(":")[0].rpartition("/")[2] or None,
    )


def _label_specs(model: Any, x: Any) -> Any:
    """Each is like its output, or for a sparse loss has a class's number in the place of a row."""
    outputs = getattr(model, "outputs", None) and (
        model.outputs[0] if len(model.outputs) == 1 else model.output
    )
    if outputs is None or any(None in tuple(y.shape)[1:] for y in tf.nest.flatten(outputs)):
        outputs = tf.function(model).get_concrete_function(x).structured_outputs
    flat, losses = tf.nest.flatten(outputs), tf.nest.flatten(model.loss)
    if isinstance(model.loss, dict) and not isinstance(outputs, dict):
        losses = [model.loss.get(name) for name in model.output_names]
    specs = []
    for y, loss in zip(
        flat, losses if len(losses) == len(flat) else losses[:1] * len(flat), strict=True
    ):
        is_sparse = "sparse" in str(getattr(loss, "name", getattr(loss, "__name__", loss))).lower()
        sides = [None, *tuple(y.shape)[1 : -1 if is_sparse else None]]
        if None in sides[1:]:
            raise CheckError(f"an output has the shape {y.shape}; give its labels' with --labels")
        specs.append(tf.TensorSpec(sides, tf.int32 if is_sparse else tf.float32))
    return tf.nest.pack_sequence_as(outputs, specs)


def _step(
    model: Any, run: Callable[..., Any], data: Any, backward: bool, mode: Mode, what: str
) -> Step:
    """The leaves of `data` that are no specs stay as they are."""
    leaves = tf.nest.flatten(data)
    specs = [x for x in leaves if isinstance(x, tf.TensorSpec)]

    def call(*tensors: Any) -> Any:
        given = iter(tensors)
        filled = [next(given) if isinstance(x, tf.TensorSpec) else x for x in leaves]
        with _as_on_a_gpu():
            return run(*tf.nest.pack_sequence_as(data, filled))

    notes = []
    if not is_keras_3(model) and _recurrent_layers(model):
        notes.append("Keras 2's LSTM and GRU are checked as loops. On a GPU, cuDNN may run them.")
    how = "compiled by XLA" if mode.is_compiled else "without XLA"
    tracer = tracing.of_function(call, backward, mode.is_compiled)
    return Step(tracer, specs, f"The step is {what}, {how}.", mode.is_compiled, notes, mode.doubt)


def of_fit(model: Any, data: Any, mode: Mode, more: str = "") -> Step:
    """`data` is one batch as `train_step` takes it."""
    run = functools.partial(model.distribute_strategy.run, model.train_step)
    return _step(
        model,
        lambda batch: run((batch,)),
        (data,),
        False,
        mode,
        f"that of fit, with the loss, the metrics and the optimizer{more}",
    )


def of_model(
    model: Any, arguments: tuple[Any, ...], backward: bool, mode: Mode, labels: Any = None
) -> Step:
    """`arguments` are those of the model's call, as specs."""
    if not (backward and has_loss_and_optimizer(model) and len(arguments) == 1):
        what = (
            "the forward and backward pass, with no loss or optimizer" if backward else "inference"
        )
        return _step(
            model, functools.partial(model, training=backward), arguments, backward, mode, what
        )
    if labels is None and model.loss is None:
        return of_fit(model, arguments[0], mode)
    labels = _label_specs(model, arguments[0]) if labels is None else labels
    sides = ", ".join(
        f"[{', '.join(['batch', *map(str, y.shape[1:])])}]" for y in tf.nest.flatten(labels)
    )
    return of_fit(model, (arguments[0], labels), mode, f", on labels of {sides}")
