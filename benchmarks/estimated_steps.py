"""`python estimated_steps.py NAME BATCH [--no-xla]` trains the demo, a Keras application or
a recurrent layer."""

import sys

import keras
import numpy as np
import tensorflow as tf

import tf_int64  # noqa: F401


def main(name: str, batch: int, jit_compile: bool | str) -> None:
    if name == "demo":
        from tf_int64_verify.demo import gan

        inputs = tf.zeros([batch, gan.NOISE]), tf.zeros([batch, gan.FEATURES])
        gan.Gan(3, "mixed_float16").step(*inputs)
        return
    if hasattr(keras.applications, name):
        model = getattr(keras.applications, name)(weights=None)
    else:
        layers = keras.layers
        recurrent = getattr(layers, name)(1024, return_sequences=True)
        head = layers.GlobalAveragePooling1D(), layers.Dense(10, "softmax")
        model = keras.Sequential([keras.Input((128, 512)), recurrent, *head])
    model.compile(
        "adam", "sparse_categorical_crossentropy", metrics=["accuracy"], jit_compile=jit_compile
    )
    batches = np.zeros([batch, *model.input_shape[1:]], np.float32), np.zeros(batch, np.int32)
    model.fit(tf.data.Dataset.from_tensors(batches).repeat(), steps_per_epoch=2, verbose=0)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), False if "--no-xla" in sys.argv else "auto")
