"""`python -m tf_int64._fixes.probes LIBRARY`: what a Keras gets right, with and without our help.

Each probe takes the library, and raises if it behaves wrongly. The last line of output is a JSON
object with a verdict for each.
"""

import contextlib
import functools
import importlib
import inspect
import json
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from . import apply_to_tensorflow, libraries, older
from .shape_walk import walk, with_gradient

VOLUMES, ONE_SAMPLE, VECTOR = [3072, 1024, 1024, 1], [2, 4096, 4096, 200], [2**32 + 5]
#: A call of one large tensor, and that tensor's shape.
Scene = tuple[Callable[[Any], Any], list[int]]


def loss_counts(library: Any) -> Scene:
    return with_gradient(lambda x: library.losses.MeanSquaredError()(x - 1, 2 * x)), VOLUMES


def masked_loss_counts(library: Any) -> Scene:
    def run(x: Any) -> Any:
        y = x + 1
        y._keras_mask = x[..., 0] > 0
        return library.losses.MeanSquaredError()(x, y)

    return run, VOLUMES


def confusion_counts(library: Any) -> Scene:
    metric = library.metrics.Precision()
    return lambda x: metric(x > 1, tf.sigmoid(x)), VOLUMES


def mean_counts(library: Any) -> Scene:
    return library.metrics.Mean(), VOLUMES


def r2_counts(library: Any) -> Scene:
    score = library.metrics.R2Score()
    score.build([None, 1000], [None, 1000])
    return lambda x: score(x, x + 1), [2**22, 1000]


def layer_norm_counts(library: Any) -> Scene:
    layer = library.layers.LayerNormalization(axis=[1, 2, 3], center=False, scale=False)
    layer.build([None, *ONE_SAMPLE[1:]])
    return layer, ONE_SAMPLE


SCENES = {
    scene.__name__: scene
    for scene in (
        loss_counts,
        masked_loss_counts,
        confusion_counts,
        mean_counts,
        r2_counts,
        layer_norm_counts,
    )
}


def _walk_scene(scene: Callable[[Any], Scene], library: Any) -> None:
    call, shape = scene(library)
    for dynamic in False, True:
        walk(call, [tf.TensorSpec(shape)], dynamic)


def _confusion_counts(library: Any) -> None:
    """Keras 3 also counts one sample's labels by themselves."""
    _walk_scene(confusion_counts, library)
    if hasattr(library, "ops"):
        walk(confusion_counts(library)[0], [tf.TensorSpec(ONE_SAMPLE)], dynamic=False)


def _require_equal(got: Any, expected: Any) -> None:
    np.testing.assert_allclose(got, expected, rtol=1e-5, atol=1e-6, equal_nan=False)


def positions(library: Any) -> None:
    ops = library.ops
    walk(lambda x: ops.take(x, tf.constant([-1])), [tf.TensorSpec(VECTOR)], dynamic=False)
    for op in ops.nonzero, ops.argmax, ops.argmin, ops.count_nonzero:
        traced = tf.function(lambda x, op=op: op(x), autograph=False)
        result = traced.get_concrete_function(tf.TensorSpec(VECTOR)).outputs[0]
        if result.dtype != tf.int64:
            raise OverflowError(f"{op.__name__} gives {result.dtype.name}")


def lengths(library: Any) -> None:
    """A result that is asked to be long is so, or the call raises."""
    ops, (length,) = library.ops, VECTOR
    calls = [getattr(ops, x) for x in ("blackman", "hamming", "hanning") if hasattr(ops, x)]
    calls += [functools.partial(ops.kaiser, beta=2.0)] if hasattr(ops, "kaiser") else []
    for call in *calls, lambda count: ops.pad(tf.ones([1]), [[0, count - 1]]):
        traced = tf.function(functools.partial(call, length), autograph=False)
        with contextlib.suppress(tf.errors.InvalidArgumentError):
            _require_equal(traced.get_concrete_function().outputs[0].shape[0] or 0, length)


def empty_batches(library: Any) -> None:
    kind = library.layers.BatchNormalization
    has_renorm = "renorm" in inspect.signature(kind.__init__).parameters
    for layer in [kind(), kind(renorm=True)] if has_renorm else [kind()]:
        layer.build((None, 4))
        before = layer.get_weights()
        train = functools.partial(layer, training=True)
        for call in train, tf.function(train, [tf.TensorSpec([None, 4])], autograph=False):
            call(tf.zeros([0, 4]))
            _require_equal(layer.get_weights(), before)


def _train(library: Any, strategy: Any, rate: float) -> tuple[list[float], list[float]]:
    """The weight and the losses after each epoch.

    One has batches of 3, of which two replicas have unequal shares. The other has batches of 1,
    which leave one idle.
    """
    with strategy.scope():
        x = library.Input((1,))
        layer = library.layers.Dense(1, use_bias=False, kernel_initializer="ones")
        model = library.Model(x, [layer(x), layer(2 * x)])
        model.compile(library.optimizers.SGD(rate), ["mse", "mae"], jit_compile=False)
    values, weights, losses = np.arange(1.0, 7.0, dtype="float32")[:, None], [], []
    for batch in 3, 1:
        batches = tf.data.Dataset.from_tensor_slices((values, (-values, values))).batch(batch)
        history = model.fit(batches, verbose=0, shuffle=False).history
        weights.append(layer.get_weights()[0].item())
        losses += [history[name][0] for name in sorted(history)]
    return weights, losses


def unequal_shares(library: Any) -> None:
    two = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"], tf.distribute.ReductionToOneDevice())
    rate, version = 0.003, library.__version__
    weights, losses = _train(library, two, rate / 2 if older.adds_replicas(version) else rate)
    right_weights, right_losses = _train(library, tf.distribute.get_strategy(), rate)
    _require_equal(weights, right_weights)
    if not older.misreports_replicas(version):
        _require_equal(losses, right_losses)


PROBES: dict[str, Callable[[Any], None]] = {
    **{name: functools.partial(_walk_scene, scene) for name, scene in SCENES.items()},
    "confusion_counts": _confusion_counts,
    **{probe.__name__: probe for probe in (lengths, positions, empty_batches, unequal_shares)},
}


def passes(behaviour: str, library: Any) -> bool:
    try:
        PROBES[behaviour](library)
    except Exception as error:  # Whatever a release that we have not seen may raise.
        print(f"{behaviour}: {error!r:.1000}", file=sys.stderr)
        return False
    return True


def judge(library: Any) -> dict[str, libraries.Verdict]:
    cures = libraries.cures(library.__name__)
    behaviours = list(cures)
    faulty = [behaviour for behaviour in behaviours if not passes(behaviour, library)]
    for behaviour in faulty:
        libraries.apply_those_that_fit(cures[behaviour])
    verdicts: dict[str, libraries.Verdict] = dict.fromkeys(behaviours, "right on stock")
    for behaviour in faulty:
        verdicts[behaviour] = "cured" if passes(behaviour, library) else "wrong"
    return verdicts


if __name__ == "__main__":
    (cpu,) = tf.config.list_physical_devices("CPU")
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
    apply_to_tensorflow()
    print(json.dumps(judge(importlib.import_module(sys.argv[1]))))
