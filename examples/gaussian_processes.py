"""Predictions of a batch of Gaussian processes, whose covariances are [132000, 128, 128]."""

from typing import Any

import numpy as np
import tensorflow as tf

import checking
import tf_int64  # noqa: F401

NOISE, CHECKED = 0.1, 200


@tf.function  # type: ignore[untyped-decorator]
def predict(times: Any, widths: Any, values: Any, later: float) -> list[Any]:
    """Each process's mean at the time `later`, and its log-likelihood but for a constant."""
    gaps = tf.square(times[:, None] - times)
    covariances = tf.exp(-gaps / widths[:, None, None]) + NOISE * tf.eye(len(times))
    factors = tf.linalg.cholesky(covariances)
    weights = tf.linalg.cholesky_solve(factors, values[..., None])[..., 0]
    means = tf.reduce_sum(tf.exp(-tf.square(times - later) / widths[:, None]) * weights, 1)
    volumes = tf.reduce_sum(tf.math.log(tf.linalg.diag_part(factors)), 1)
    return [means, -tf.reduce_sum(values * weights, 1) / 2 - volumes]


def oracle(times: Any, width: Any, values: Any, later: float) -> tuple[float, float]:
    covariance = np.exp(-np.square(times[:, None] - times) / width) + NOISE * np.eye(len(times))
    weights = np.linalg.solve(covariance, values)
    mean = np.exp(-np.square(times - later) / width) @ weights
    return mean, -(values @ weights + np.linalg.slogdet(covariance)[1]) / 2


def run(small: bool) -> float:
    batch, points = (300, 16) if small else (132_000, 128)
    times, later = np.arange(points, dtype=np.float32), points - 0.5
    widths = np.random.default_rng(0).uniform(100, 400, batch).astype(np.float32)
    values = checking.normal(1, batch, points)
    chosen = np.linspace(0, batch - 1, CHECKED).astype(int)
    got = [y.numpy()[chosen] for y in predict(tf.constant(times), widths, values, later)]
    expected = [oracle(times.astype(float), widths[i], values[i], later) for i in chosen]
    return checking.difference(got, list(np.transpose(expected)))


if __name__ == "__main__":
    checking.main(run)
