"""The step that a script's call would run, from that call's own arguments."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from . import objects, training
from .survey import Step

#: A step, and its own batch if it has one.
Found = tuple[Step, int | None]

#: Keras's methods that train, and those that only run the model.
TRAINING, INFERENCE = (
    ("fit", "train_on_batch"),
    ("evaluate", "predict", "predict_on_batch", "test_on_batch"),
)
_KERAS_BATCH = 32


class _Batches:
    """Stands for an iterator that a step takes."""

    def __init__(self, batch: Any) -> None:
        self._batch = batch

    def __next__(self) -> Any:
        return self._batch

    get_next = __next__


def is_dense(x: Any) -> bool:
    return isinstance(x, tf.Tensor | np.ndarray)


def _first_sizes(leaves: Sequence[Any]) -> list[int]:
    return [int(x.shape[0]) for x in leaves if is_dense(x) and len(x.shape)]


def _own_batch(leaves: Sequence[Any]) -> int | None:
    """The first size of the arrays, if they agree on it."""
    sizes = set(_first_sizes(leaves))
    return sizes.pop() if len(sizes) == 1 else None


def _spec_of(x: Any, batch: int | None, dtype: Any) -> Any:
    """An array's spec, with the batch left open. Anything else stays, and so does an integer tensor
    of one number, which may be a size."""
    if not is_dense(x) or (not len(x.shape) and tf.as_dtype(x.dtype).is_integer):
        return x
    shape = [None, *x.shape[1:]] if tuple(x.shape[:1]) == (batch,) else x.shape
    return tf.TensorSpec(shape, dtype or (tf.string if x.dtype == object else x.dtype))


def _first_batch(given: dict[str, Any], is_whole: bool) -> Any:
    """Of the arguments of `fit` or one of its kind, as the model's step would get it."""
    x = given["x"]
    if hasattr(x, "shape") or isinstance(x, list | tuple | dict):
        size = None if is_whole else given.get("batch_size") or _KERAS_BATCH
        parts = [y for y in (x, given.get("y"), given.get("sample_weight")) if y is not None]
        parts = [
            np.asarray(y) if isinstance(y, list) and not hasattr(y[0], "shape") else y
            for y in parts
        ]
        data = tf.nest.map_structure(lambda y: y[:size], tuple(parts) if parts[1:] else parts[0])
    else:
        data = x[0] if hasattr(x, "on_epoch_end") else next(iter(x))
    return tf.nest.map_structure(lambda y: y if tf.is_tensor(y) else np.asarray(y), data)


def of_keras(method: str, model: Any, given: dict[str, Any], mode: training.Mode) -> Found:
    data = _first_batch(given, is_whole=method.endswith("on_batch"))
    own = _own_batch(tf.nest.flatten(data))
    specs = tf.nest.map_structure(
        lambda x: _spec_of(x, own, tf.float32 if x.dtype == np.float64 else None), data
    )
    if method in TRAINING:
        return training.of_fit(model, specs, mode), own
    inputs = specs[0] if isinstance(specs, tuple) else specs
    return training.of_model(model, (inputs,), False, mode), own


class FunctionCall:
    """Of a `tf.function`."""

    def __init__(
        self, function: Any, arguments: Any, options: Any, jit_compile: bool | None
    ) -> None:
        self._function, self._given = function, (arguments, options)
        self._is_compiled = bool(function._jit_compile if jit_compile is None else jit_compile)
        self._leaves = tf.nest.flatten(self._given)
        self._iterators = [
            at for at, x in enumerate(self._leaves) if isinstance(x, tf.data.Iterator)
        ]

    def key(self) -> str:
        """Alike for the calls that are the same step."""
        return repr(
            [id(self._function), *(x.shape if is_dense(x) else type(x) for x in self._leaves)]
        )

    def may_train(self) -> bool:
        """False only if it has no gradients and takes an iterator, from which nothing is taken."""

        def smallest(spec: Any) -> Any:
            return tf.TensorSpec([side or 1 for side in spec.shape], spec.dtype)

        if not self._iterators:
            return True
        try:
            leaves = [
                tf.nest.map_structure(smallest, x.element_spec) if at in self._iterators else x
                for at, x in enumerate(self._leaves)
            ]
            step = self._step(leaves, None)
            return any(node.is_backward for node in step.tracer(step.specs).nodes)
        except Exception:  # It is traced again at the true sizes.
            return True

    def found(self, needs_batch: bool) -> Found:
        """With `needs_batch`, arrays that disagree on a batch go by the first one's."""
        leaves = [next(x) if at in self._iterators else x for at, x in enumerate(self._leaves)]
        arrays = tf.nest.flatten(leaves)
        own = _own_batch(arrays) or (
            next(iter(_first_sizes(arrays)), None) if needs_batch else None
        )
        return self._step(leaves, own), own

    def _step(self, leaves: list[Any], batch: int | None) -> Step:
        """`leaves` have a batch in the place of each iterator."""
        flat, signature = (
            tf.nest.flatten(leaves),
            tf.nest.flatten(self._function.input_signature or ()),
        )
        types = (
            [getattr(x, "dtype", None) for x in signature]
            if len(signature) == len(flat)
            else [None] * len(flat)
        )
        flat = [_spec_of(x, batch, dtype) for x, dtype in zip(flat, types, strict=True)]

        def call(*tensors: Any) -> Any:
            given = iter(tensors)
            filled = tf.nest.pack_sequence_as(
                leaves, [next(given) if isinstance(x, tf.TensorSpec) else x for x in flat]
            )
            filled = [_Batches(x) if at in self._iterators else x for at, x in enumerate(filled)]
            arguments, options = tf.nest.pack_sequence_as(self._given, filled)
            return self._function.python_function(*arguments, **options)

        call.__name__ = getattr(self._function.python_function, "__name__", "a function")
        specs = tuple(x for x in flat if isinstance(x, tf.TensorSpec))
        return objects.of_function(
            tf.function(call, autograph=self._function._autograph), specs, False, self._is_compiled
        )
