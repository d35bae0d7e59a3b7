"""Checks a model from the description in its file."""

import importlib
import importlib.util
import math
from collections.abc import Callable
from typing import Any

import tensorflow as tf
from google.protobuf.message import DecodeError
from tensorflow.core.protobuf import saved_model_pb2
from tensorflow.python.ops import resource_variable_ops

from . import safety, survey, tracing
from .files import KerasFile
from .report import CheckError, Report

#: A larger weight gets no memory. Some layers read their small ones as they are built.
_MOST_HELD = 2**20

#: The shape of one sample, for each input.
Shapes = list[list[int]]


def _hollow(make: Callable[..., Any], **options: Any) -> Any:
    shape: Any = options.get("shape")
    value, dtype = options["initial_value"], options.get("dtype")
    if callable(value) and (shape is None or dtype is None):
        traced = tf.function(lambda: value(), autograph=False).get_concrete_function().outputs[0]
        shape, dtype = traced.shape, traced.dtype
    if not callable(value) or math.prod(shape) <= _MOST_HELD:
        return make(**options)
    return resource_variable_ops.UninitializedVariable(
        trainable=options.get("trainable") is not False,
        name=options.get("name"),
        shape=shape,
        dtype=dtype,
    )


def _build(file: KerasFile, trust: bool) -> Any:
    has_tf_keras = importlib.util.find_spec("tf_keras") is not None
    keras: Any = importlib.import_module(
        "tf_keras" if file.keras == 2 and has_tf_keras else "keras"
    )
    is_keras_3 = not keras.__version__.startswith("2.")
    if file.keras == 3 and not is_keras_3:
        raise CheckError(f"Keras 3 wrote it, and this TensorFlow has Keras {keras.__version__}")
    config = {name: value for name, value in file.config.items() if name != "compile_config"}
    if not trust:
        safety.refuse_code(
            config, lambda name: keras.saving.get_registered_object(name) is not None
        )
    elif is_keras_3:
        keras.config.enable_unsafe_deserialization()
    with tf.variable_creator_scope(_hollow):
        if not file.is_hdf5:
            return keras.saving.deserialize_keras_object(config, safe_mode=not trust)
        if not is_keras_3:
            return keras.models.model_from_config(config)
        from keras.src.legacy.saving import saving_options, saving_utils

        with saving_options.keras_option_scope(use_legacy_config=True):
            return saving_utils.model_from_config(config)


def _with_shapes(specs: Any, shapes: Shapes) -> Any:
    flat = tf.nest.flatten(specs)
    if not shapes:
        return specs
    if len(shapes) != len(flat):
        raise CheckError(f"give --shape once for each of its {len(flat)} inputs")
    given = [tf.TensorShape([None, *shape]) for shape in shapes]
    for spec, shape in zip(flat, given, strict=True):
        if not spec.shape.is_compatible_with(shape):
            raise CheckError(f"an input of shape {spec.shape} can't have samples of {shape[1:]}")
    merged = [
        tf.TensorSpec(x.shape.merge_with(y), x.dtype) for x, y in zip(flat, given, strict=True)
    ]
    return tf.nest.pack_sequence_as(specs, merged)


def check_keras(file: KerasFile, batch: int, shapes: Shapes, backward: bool, trust: bool) -> Report:
    model = _build(file, trust)
    try:
        specs = _with_shapes(survey.model_inputs(model), shapes)
    except survey.UnknownInputs:
        if not shapes:
            raise
        given = [tf.TensorSpec([None, *shape], model.compute_dtype) for shape in shapes]
        specs = given if len(given) > 1 else given[0]
    with tf.variable_creator_scope(_hollow):
        return survey.check(model, (specs,), batch, backward)


def check_saved_model(
    data: bytes, signature: str | None, batch: int, shapes: Shapes, backward: bool
) -> Report:
    try:
        graphs = saved_model_pb2.SavedModel.FromString(data).meta_graphs
    except DecodeError:
        graphs = []
    if not graphs:
        raise CheckError("it is damaged: saved_model.pb holds no graph")
    names = sorted(name for name in graphs[0].signature_def if not name.startswith("__"))
    usual = "serving_default" if "serving_default" in names or not names else names[0]
    if (signature or usual) not in names:
        raise CheckError(
            f"it has no signature {signature or usual}, but {', '.join(names) or 'none at all'}"
        )
    chosen = graphs[0].signature_def[signature or usual]
    infos = [chosen.inputs[key] for key in sorted(chosen.inputs)]
    if not all(info.name for info in infos):
        raise CheckError("it takes a sparse or ragged input, whose size depends on the data")
    specs = _with_shapes([tf.TensorSpec(x.tensor_shape, x.dtype) for x in infos], shapes)
    return survey.survey(tracing.of_signature(graphs[0].graph_def, chosen, backward), specs, batch)
