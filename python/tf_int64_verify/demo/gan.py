"""The tabular GAN and its training step, for Keras 3 or Keras 2. It is ordinary Keras code."""

import importlib
from typing import Any

import tensorflow as tf

from tf_int64 import _release

from .outcome import LEARNING_RATE

NOISE, FEATURES = 128, 328
# Large enough that gradients at batch 1024 are normal float16 numbers, with room to 65504.
LOSS_SCALE = 4096.0


class Gan:
    def __init__(self, keras_version: int, policy: str, dropout: float = 0.25) -> None:
        is_bundled = keras_version == 3 or _release.has_own_keras_2()
        keras = importlib.import_module("keras" if is_bundled else "tf_keras")
        keras.mixed_precision.set_global_policy(policy)
        self.generator = _generator(keras)
        self.discriminator = _discriminator(keras, dropout)
        self.networks = self.generator, self.discriminator
        self._entropy = keras.losses.BinaryCrossentropy()
        self._optimizers = [keras.optimizers.Adam(LEARNING_RATE) for _ in self.networks]
        if policy == "mixed_float16":
            wrap = keras.mixed_precision.LossScaleOptimizer
            self._optimizers = [wrap(inner, initial_scale=LOSS_SCALE) for inner in self._optimizers]
        for optimizer, network in zip(self._optimizers, self.networks, strict=True):
            getattr(optimizer, "inner_optimizer", optimizer).build(network.trainable_variables)
        self.step = tf.function(self._step)

    def _step(self, noise: Any, real: Any) -> tuple[list[Any], list[Any]]:
        """Trains both networks once. Returns their losses, and all their gradients."""
        with tf.GradientTape() as generator_tape, tf.GradientTape() as discriminator_tape:
            on_fake = self.discriminator(self.generator(noise, training=True), training=True)
            on_real = self.discriminator(real, training=True)
            losses = [
                self._entropy(tf.ones_like(on_fake), on_fake),
                self._entropy(tf.ones_like(on_real), on_real)
                + self._entropy(tf.zeros_like(on_fake), on_fake),
            ]
            scaled = list(map(_scale, self._optimizers, losses))
        tapes = generator_tape, discriminator_tape
        gradients = []
        for i, network in enumerate(self.networks):
            variables = network.trainable_variables
            gradients += _apply(
                self._optimizers[i], tapes[i].gradient(scaled[i], variables), variables
            )
        return losses, gradients

    def variables(self) -> list[tuple[str, Any]]:
        """Each trainable variable after its layer's name, in the order of the gradients."""
        return [
            (f"{network.name}/{layer.name}", variable)
            for network in self.networks
            for layer in network.layers
            for variable in layer.trainable_variables
        ]


def _scale(optimizer: Any, loss: Any) -> Any:
    if hasattr(optimizer, "scale_loss"):
        return optimizer.scale_loss(loss)
    return optimizer.get_scaled_loss(loss) if hasattr(optimizer, "get_scaled_loss") else loss


def _apply(optimizer: Any, scaled: list[Any], variables: list[Any]) -> list[Any]:
    """Applies the gradients of a scaled loss, and returns those of the loss itself."""
    given = gradients = scaled
    if hasattr(optimizer, "scale_loss"):  # Keras 3's optimizer removes the scale itself.
        gradients = [gradient / optimizer.scale_loss(tf.constant(1.0)) for gradient in scaled]
    elif hasattr(optimizer, "get_unscaled_gradients"):
        given = gradients = optimizer.get_unscaled_gradients(scaled)
    optimizer.apply_gradients(zip(given, variables, strict=True))
    return gradients


def _generator(keras: Any) -> Any:
    layers = keras.layers
    stack = [
        keras.Input((NOISE,)),
        layers.Dense(128 * 10 * 10, name="dense_1"),
        layers.BatchNormalization(momentum=0.8, name="norm_1"),
        layers.LeakyReLU(0.2),
        layers.Reshape((10, 10, 128)),
        layers.UpSampling2D(5),
        layers.Conv2D(64, 5, padding="same", name="conv_1"),
        layers.BatchNormalization(momentum=0.8, name="norm_2"),
        layers.LeakyReLU(0.2),
        layers.UpSampling2D(5),  # [batch, 250, 250, 64]
        layers.Conv2D(1, 5, padding="same", name="conv_2"),
        layers.BatchNormalization(momentum=0.8, name="norm_3"),
        layers.Flatten(),
        layers.Dense(FEATURES, activation="tanh", name="dense_2"),
    ]
    return keras.Sequential(stack, name="generator")


def _discriminator(keras: Any, dropout: float) -> Any:
    layers = keras.layers
    stack = [
        keras.Input((FEATURES,)),
        layers.Dense(10 * 10 * 32, name="dense_1"),
        layers.Reshape((10, 10, 32)),
    ]
    for name in ("conv_1", "conv_2"):
        convolution = layers.Conv2D(64, 5, strides=2, padding="same", name=name)
        stack += [convolution, layers.LeakyReLU(0.2), layers.Dropout(dropout)]
    verdict = layers.Dense(1, activation="sigmoid", dtype="float32", name="dense_2")
    return keras.Sequential([*stack, layers.Flatten(), verdict], name="discriminator")
