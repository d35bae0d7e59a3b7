"""`tf_int64.check`, of a model or a function in this process."""

import operator
from typing import Any

import tensorflow as tf

from . import card, survey, tracing, training
from .report import Report


def _spec_of(x: Any, batch: int | None) -> Any:
    """A sample's first size is left open for the batch."""
    if isinstance(x, tf.TensorSpec):
        return x
    if not (hasattr(x, "shape") and hasattr(x, "dtype")):
        raise TypeError(f"an input must be a tf.TensorSpec or a sample tensor, not {x!r}")
    return tf.TensorSpec([None, *x.shape[1:]] if batch and len(x.shape) else x.shape, x.dtype)


def of_function(function: Any, specs: Any, backward: bool, jit_compile: bool | None) -> survey.Step:
    """A `tf.function` is traced from its Python, so that it keeps no trace of ours."""
    is_compiled = bool(
        getattr(function, "_jit_compile", False) if jit_compile is None else jit_compile
    )
    plain = getattr(function, "python_function", function)
    tracer = tracing.of_function(
        lambda *tensors: plain(*tf.nest.pack_sequence_as(specs, tensors)),
        backward,
        is_compiled,
        getattr(function, "_autograph", True),
    )
    name = getattr(plain, "__name__", "the function")
    what = (
        f"The step is {name}{' with its gradients' * backward}, "
        f"{'compiled by' if is_compiled else 'without'} XLA."
    )
    return survey.Step(tracer, tf.nest.flatten(specs), what, is_compiled)


def check(
    target: Any,
    inputs: tuple[Any, ...],
    batch: int | None,
    backward: bool,
    labels: Any,
    jit_compile: bool | None,
    memory: float | None,
) -> Report:
    if not callable(target):
        raise TypeError(f"expected a Keras model or a function, not {type(target).__name__}")
    if batch is not None and (batch := operator.index(batch)) < 1:
        raise ValueError(f"batch must be 1 or more, not {batch}")
    size = card.size(memory)
    survey.prepare()
    specs = tf.nest.map_structure(lambda x: _spec_of(x, batch), inputs)
    if not tracing.is_layer(target):
        specs = specs or tuple(getattr(target, "input_signature", None) or ())
        return survey.survey(
            survey.Trial(of_function(target, specs, bool(backward), jit_compile), batch), size
        )
    mode = training.mode_of(target) if jit_compile is None else training.Mode(jit_compile)
    if labels is not None:
        labels = tf.nest.map_structure(lambda x: _spec_of(x, batch), labels)
    step = training.of_model(
        target, specs or (training.input_specs(target),), backward, mode, labels
    )
    if batch is None and specs and not any(map(survey.is_batched, tf.nest.flatten(specs))):
        # The labels take the batch of the samples.
        count = step.specs[0].shape[:1]
        step.specs = [
            tf.TensorSpec(count + x.shape[1:], x.dtype) if survey.is_batched(x) else x
            for x in step.specs
        ]
    return survey.survey(survey.Trial(step, batch), size)
