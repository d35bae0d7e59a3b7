"""Scenes on several GPUs. Each is run in a process that has them."""

import functools
import importlib
import json
import os
import sys

import numpy as np
import pytest
import tensorflow as tf

import tf_int64  # noqa: F401
from tf_int64_sim.library import has_nccl

tf.config.experimental.enable_tensor_float_32_execution(False)


@functools.cache
def mirrored(replicas):
    """Only one strategy in a process can use NCCL. That is the one with all GPUs, as it comes."""
    if replicas == len(tf.config.list_physical_devices("GPU")) and has_nccl():
        return tf.distribute.MirroredStrategy()
    return tf.distribute.MirroredStrategy(
        [f"/GPU:{i}" for i in range(replicas)], tf.distribute.ReductionToOneDevice()
    )


def _four_nets(keras, images):
    layers = keras.layers
    volumes, rows = layers.Reshape((4, 4, 2, 1))(images), layers.Reshape((4, 8))(images)
    nets = [
        layers.MaxPool2D()(layers.Conv2D(2, 3)(images)),
        layers.DepthwiseConv2D(3, depthwise_regularizer="l2")(images),
        layers.Conv3DTranspose(1, 2)(layers.MaxPool3D(1)(layers.Conv3D(2, 2)(volumes))),
        layers.LSTM(3)(rows),
    ]
    return layers.Concatenate()([layers.Flatten()(net) for net in nets])


def _normalized(keras, images):
    layers = keras.layers
    fused = layers.BatchNormalization(momentum=0.5)(layers.Conv2D(2, 2)(images))
    return layers.Flatten()(layers.BatchNormalization(momentum=0.5)(layers.Reshape((9, 2))(fused)))


def model_of(library, net, strategy):
    keras = importlib.import_module(library)
    with strategy.scope():
        images = keras.Input((4, 4, 2))
        model = keras.Model(images, keras.layers.Dense(2)(net(keras, images)))
        random = np.random.default_rng(0)
        for weight in model.trainable_weights:
            weight.assign(random.normal(size=weight.shape).astype("float32") / 4)
        model.compile(keras.optimizers.SGD(0.05), "mse", metrics=["mae"], jit_compile=False)
    return model


def samples(count):
    random = np.random.default_rng(1)
    return [random.normal(size=(count, *shape)).astype("float32") for shape in ((4, 4, 2), (2,))]


def assert_alike(got, expected):
    for ours, right in zip(got, expected, strict=True):
        np.testing.assert_allclose(ours, right, rtol=1e-4, atol=1e-5, equal_nan=False)


def _train(model, count, batch):
    x, y = samples(count)
    model.fit(x, y, batch_size=batch, shuffle=False, verbose=0)
    return model.get_weights()


def short_batches(library, replicas):
    """The first batch is shared unevenly, and the last one leaves replicas idle."""
    results, batch = [], replicas + 2
    x, y = samples(batch + 3)
    for strategy in tf.distribute.get_strategy(), mirrored(replicas):
        model = model_of(library, _four_nets, strategy)
        weights = _train(model, len(x), batch)
        scores = model.evaluate(x, y, batch_size=batch, verbose=0)
        results.append([*weights, scores, model.predict(x, batch_size=batch, verbose=0)])
    assert_alike(*results)


def loss_in_a_function(library, replicas, run_eagerly=False):
    """The loss is traced inside a function of the program's own, and in a branch."""
    keras = importlib.import_module(library)

    results = []
    x = np.arange(1.0, 6.0, dtype="float32")[:, None]
    for strategy in tf.distribute.get_strategy(), mirrored(replicas):
        with strategy.scope():
            model = keras.Sequential(
                [keras.Input((1,)), keras.layers.Dense(1, "linear", False, "ones")]
            )
            model.compile(
                keras.optimizers.SGD(0.01), "mse", run_eagerly=run_eagerly, jit_compile=False
            )
        stock_loss = model.compute_loss

        @tf.function(autograph=False)
        def nested(y, predicted, stock_loss=stock_loss):
            return tf.cond(tf.size(y) >= 0, lambda: stock_loss(None, y, predicted), lambda: 0.0)

        vars(model)["compute_loss"] = lambda x, y, y_pred, *_, nested=nested, **__: nested(
            y, y_pred
        )
        model.fit(x, -x, batch_size=3, shuffle=False, verbose=0)
        results.append(model.get_weights())
    assert_alike(*results)


def batch_norm(library, replicas):
    """Two steps, in each of which just two replicas have a sample."""
    many, two = (_train(model_of(library, _normalized, mirrored(n)), 4, 2) for n in (replicas, 2))
    assert_alike(many, two)


def losses_by_output(replicas):
    """Keras 3 reports each output's loss by itself."""
    import keras

    scores, (x, y) = [], samples(3)
    for strategy in tf.distribute.get_strategy(), mirrored(replicas):
        with strategy.scope():
            images = keras.Input((4, 4, 2))
            pools = keras.layers.GlobalMaxPool2D(), keras.layers.GlobalAvgPool2D()
            model = keras.Model(images, [pool(images) for pool in pools])
            model.compile(loss=["mse", "mae"], jit_compile=False)
        batches = tf.data.Dataset.from_tensor_slices((x, (y, y))).batch(2)
        scores.append(model.evaluate(batches, verbose=0))
    assert_alike(*scores)


def checkpoint(library, folder):
    trained = model_of(library, _normalized, mirrored(4))
    weights = _train(trained, 7, 4)
    path = tf.train.Checkpoint(model=trained).save(f"{folder}/{library}")
    for replicas in 1, 7:
        model = model_of(library, _normalized, mirrored(replicas))
        tf.train.Checkpoint(model=model).restore(path).expect_partial()
        assert_alike(model.get_weights(), weights)
        for copy in tf.nest.flatten(getattr(model.weights[0], "_value", model.weights[0]).values):
            assert_alike([copy], weights[:1])


def more_labels_than_images(library):
    x, y = samples(6)
    batches = tf.data.Dataset.from_tensors((x[:4], y))
    model = model_of(library, _normalized, mirrored(2))
    with pytest.raises((ValueError, tf.errors.InvalidArgumentError), match=r"(?i)shape|dimension"):
        model.fit(batches, verbose=0)
    assert np.isfinite(_train(model_of(library, _normalized, mirrored(2)), 4, 2)[0]).all()


def worker(index, ports):
    """One of two processes with a GPU each. The last batch leaves the second one idle."""
    cluster = {"worker": [f"localhost:{port}" for port in ports]}
    task = {"type": "worker", "index": index}
    os.environ["TF_CONFIG"] = json.dumps({"cluster": cluster, "task": task})
    nccl = tf.distribute.experimental.CommunicationOptions(implementation="NCCL")
    strategy = tf.distribute.MultiWorkerMirroredStrategy(communication_options=nccl)
    options = tf.data.Options()
    options.experimental_distribute.auto_shard_policy = tf.data.experimental.AutoShardPolicy.DATA
    batches = tf.data.Dataset.from_tensor_slices(tuple(samples(5))).batch(4).with_options(options)
    model = model_of("tf_keras", _four_nets, strategy)
    model.fit(batches, verbose=0)
    json.dump([weight.tolist() for weight in model.get_weights()], sys.stdout)


def as_one_device(weights):
    assert_alike(
        weights, _train(model_of("tf_keras", _four_nets, tf.distribute.get_strategy()), 5, 4)
    )
