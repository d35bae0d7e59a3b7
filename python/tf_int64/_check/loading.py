"""Makes a step from the description of a model in its file."""

import importlib
import importlib.util
import inspect
from collections.abc import Sequence
from types import ModuleType
from typing import Any

import tensorflow as tf
from google.protobuf.message import DecodeError
from tensorflow.core.protobuf import saved_model_pb2

from . import safety, saved_models, training
from .files import KerasFile
from .report import CheckError, first_line
from .survey import Step

#: A larger weight gets no memory. Some layers read their small ones as they are built.
MOST_HELD = 2**14

#: The shape of one sample, after its input's name or "".
Shapes = Sequence[tuple[str, list[int]]]


def own_objects(modules: Sequence[ModuleType]) -> dict[str, Any]:
    """What a file may name: the modules' own functions, and their classes that Keras can make."""
    return {
        name: x
        for module in modules
        for name, x in vars(module).items()
        if (
            inspect.isclass(x)
            and hasattr(x, "from_config")
            and not x.__module__.startswith(("keras", "tf_keras", "tensorflow"))
        )
        or (
            inspect.isfunction(
                inspect.unwrap(x)
                if callable(x) and "__wrapped__" in getattr(x, "__dict__", ())
                else x
            )
            and x.__module__.partition(".")[0] == module.__name__.partition(".")[0]
        )
    }


def _keras_of(file: KerasFile) -> Any:
    has_tf_keras = importlib.util.find_spec("tf_keras") is not None
    keras: Any = importlib.import_module(
        "tf_keras" if file.keras == 2 and has_tf_keras else "keras"
    )
    if file.keras == 3 and keras.__version__.startswith("2."):
        raise CheckError(f"Keras 3 wrote it, and this TensorFlow has Keras {keras.__version__}")
    return keras


def _build(keras: Any, file: KerasFile, trust: bool) -> Any:
    if not file.is_hdf5:
        return keras.saving.deserialize_keras_object(file.config, safe_mode=not trust)
    if keras.__version__.startswith("2."):
        return keras.models.model_from_config(file.config)
    from keras.src.legacy.saving import saving_options, saving_utils

    with saving_options.keras_option_scope(use_legacy_config=True):
        return saving_utils.model_from_config(file.config)


def _compile(keras: Any, model: Any, file: KerasFile, trust: bool) -> None:
    given = dict(file.training or {})
    if file.is_hdf5:
        optimizer = given.pop("optimizer_config")
        name = optimizer["class_name"].rpartition(">")[2]
        given = {
            key: given.get(key) for key in ("loss", "metrics", "weighted_metrics", "loss_weights")
        }
        given["optimizer"] = keras.optimizers.get(
            optimizer | {"class_name": name, "module": "keras.optimizers"}
        )
        for key in "loss", "metrics", "weighted_metrics":
            given[key] = _from_hdf5(
                given[key], keras, keras.losses if key == "loss" else keras.metrics
            )
    else:
        given = keras.saving.deserialize_keras_object(given, safe_mode=not trust)
    model.compile(**given)


def _from_hdf5(stored: Any, keras: Any, library: Any) -> Any:
    """Losses or metrics, in any nest. `compile` knows its own by their names."""
    if isinstance(stored, list):
        return [_from_hdf5(x, keras, library) for x in stored]
    if not isinstance(stored, dict):
        return stored and (keras.saving.get_registered_object(stored) or stored)
    if "class_name" in stored:
        return library.get(stored)
    return {name: _from_hdf5(x, keras, library) for name, x in stored.items()}


def _with_shapes(specs: Any, shapes: Shapes) -> Any:
    """Shapes without names are for all inputs, or for those whose own shape is open."""
    flat = tf.nest.flatten(specs)
    names = list(specs) if isinstance(specs, dict) else []
    names = sorted(names) if len(names) == len(flat) else [x.name or "" for x in flat]
    given: dict[int, list[int]] = {}
    for name, shape in shapes:
        if name and name not in names:
            raise CheckError(f"it has no input {name}, but {', '.join(names)}")
        given |= {names.index(name): shape} if name else {}
    unnamed = [shape for name, shape in shapes if not name]
    left = [at for at in range(len(flat)) if at not in given]
    still_open = [at for at in left if not flat[at].shape[1:].is_fully_defined()]
    if unnamed and len(unnamed) not in (len(left), len(still_open)):
        raise CheckError(
            f"give --shape for each of its inputs, or name them as in --shape {names[0]}=224,224,3"
        )
    given |= dict(zip(left if len(unnamed) == len(left) else still_open, unnamed, strict=False))
    for at, sample in given.items():
        if not flat[at].shape.is_compatible_with([None, *sample]):
            raise CheckError(
                f"its input {names[at]} of shape {flat[at].shape} can't have samples of {sample}"
            )
        flat[at] = tf.TensorSpec(flat[at].shape.merge_with([None, *sample]), flat[at].dtype)
    for name, spec in zip(names, flat, strict=True):
        if not spec.shape[1:].is_fully_defined():
            raise CheckError(
                f"its input {name} has the shape {spec.shape}; give one sample's with "
                f"--shape {name}=SIZES"
            )
    return tf.nest.pack_sequence_as(specs, [tf.TensorSpec(x.shape, x.dtype) for x in flat])


def _specs_of(shapes: Shapes, dtype: Any) -> Any:
    """For a model that does not say what it takes or gives."""
    specs = [tf.TensorSpec([None, *shape], dtype) for _, shape in shapes]
    if all(name for name, _ in shapes):
        return {name: spec for (name, _), spec in zip(shapes, specs, strict=True)}
    return specs if len(specs) > 1 else specs[0]


def _mode(model: Any, file: KerasFile, jit_compile: bool | None) -> training.Mode:
    # Keras does not read it from HDF5.
    stored = "auto" if file.is_hdf5 else (file.training or {}).get("jit_compile", "auto")
    by_default = training.takes_xla_by_default(model)
    if jit_compile is not None or stored == "auto":
        return training.Mode(by_default if jit_compile is None else jit_compile)
    doubt = (
        "The file has jit_compile=False, which Keras also saves for its default on a machine "
        "without a GPU. Compiled anew on a GPU, it gets XLA, as with --xla."
    )
    return training.Mode(bool(stored), doubt * (by_default and not stored))


def of_keras(
    file: KerasFile,
    shapes: Shapes,
    labels: Shapes,
    backward: bool,
    jit_compile: bool | None,
    trust: bool,
    own: dict[str, Any],
) -> Step:
    """Call it where large weights are hollow, and keep them so while the step is traced."""
    keras, notes = _keras_of(file), []

    def refuse_code(config: Any) -> None:
        if not trust:
            safety.refuse_code(
                config, lambda name: keras.saving.get_registered_object(name) is not None
            )

    if trust and not keras.__version__.startswith("2."):
        keras.config.enable_unsafe_deserialization()
    with keras.utils.custom_object_scope(own):
        refuse_code(file.config)
        model = _build(keras, file, trust)
        try:
            if file.training and backward:
                refuse_code(file.training)
                _compile(keras, model, file, trust)
        except Exception as error:  # The model itself can still be checked.
            notes.append(f"Its loss, metrics and optimizer are left out: {first_line(error)}.")
    try:
        specs = _with_shapes(training.input_specs(model), shapes)
    except training.UnknownInputs:
        built = file.config.get("build_config") or {}
        sample = built.get("input_shape") if isinstance(built, dict) else None
        if not shapes and not (
            isinstance(sample, list) and all(isinstance(x, int) for x in sample[1:])
        ):
            raise
        specs = _specs_of(shapes or [("", (sample or [])[1:])], model.compute_dtype)
    given = _specs_of(labels, tf.float32) if labels else None
    step = training.of_model(model, (specs,), backward, _mode(model, file, jit_compile), given)
    step.notes += notes
    return step


def of_saved_model(data: bytes, signature: str | None, shapes: Shapes, backward: bool) -> Step:
    try:
        graphs = saved_model_pb2.SavedModel.FromString(data).meta_graphs
    except DecodeError:
        graphs = []
    if not graphs:
        raise CheckError("it is damaged: saved_model.pb holds no graph")
    names = sorted(name for name in graphs[0].signature_def if not name.startswith("__"))
    usual = "serving_default" if "serving_default" in names or not names else names[0]
    if (name := signature or usual) not in names:
        raise CheckError(f"it has no signature {name}, but {', '.join(names) or 'none at all'}")
    chosen = graphs[0].signature_def[name]
    tracer = saved_models.of_signature(graphs[0].graph_def, chosen, backward)
    specs = {key: tf.TensorSpec(x.tensor_shape, x.dtype) for key, x in chosen.inputs.items()}
    scalars = {key: spec for key, spec in specs.items() if spec.shape.rank == 0}
    shaped = _with_shapes({key: x for key, x in specs.items() if key not in scalars}, shapes)
    what = (
        "The step is the signature "
        f"{name}{', with its gradients but no loss or optimizer' * backward}."
    )
    return Step(tracer, tf.nest.flatten(shaped | scalars), what)
