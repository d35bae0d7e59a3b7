"""A speech model from waveform through mel spectrogram to CTC: spectra of [8500, 497, 512]."""

from functools import partial
from typing import Any

import numpy as np
import tensorflow as tf

import checking
import tf_int64  # noqa: F401

RATE, WINDOW, HOP, BINS, BANDS, CHARACTERS = 16_000, 512, 160, 257, 40, 29


def loss(clips: Any, texts: Any, order: Any, bands: Any, projection: Any) -> Any:
    """The batch is the clips `order`. The mel filters are trained too."""
    spectra = tf.abs(tf.signal.stft(tf.gather(clips, order), WINDOW, HOP))
    features = tf.math.log(tf.tensordot(spectra, bands, 1) + 1e-3)
    logits = tf.transpose(tf.tensordot(features, projection, 1), [1, 0, 2])
    with tf.device("/CPU:0"):  # Where cuDNN takes them.
        labels = tf.sparse.from_dense(tf.gather(texts, order))
    lengths = tf.fill([len(order)], logits.shape[0])
    return tf.reduce_mean(tf.nn.ctc_loss(labels, logits, None, lengths, blank_index=0)) / 1000


def run(small: bool) -> float:
    # The clips are short since over 30 s the CPU's float32 gradient of CTC is itself off by 5%.
    batch, samples, characters = (8, 4000, 5) if small else (8500, 5 * RATE, 40)
    clips = checking.normal(0, 2, samples)
    texts = np.random.default_rng(1).integers(1, CHARACTERS, (2, characters), np.int32)
    with tf.device("/CPU:0"):
        weights = [tf.signal.linear_to_mel_weight_matrix(BANDS, BINS, RATE).numpy()]
    weights.append(checking.normal(2, BANDS, CHARACTERS, scale=0.03))
    # The batch repeats two clips, so its mean loss is theirs.
    order = np.random.default_rng(3).permutation(batch) % 2
    of_batch = partial(loss, clips, texts)
    got = checking.loss_and_gradients(partial(of_batch, order), weights, tf.float32)
    with tf.device("/CPU:0"):
        expected = checking.loss_and_gradients(partial(of_batch, [0, 1]), weights, tf.float32)
    return checking.difference(got, expected)


if __name__ == "__main__":
    checking.main(run)
