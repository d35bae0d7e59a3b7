"""Records with one very long list among them, from `VarLenFeature` to a dense [65536, 32769]."""

from typing import Any

import numpy as np
import tensorflow as tf

import checking
import tf_int64  # noqa: F401


def record(values: Any) -> bytes:
    feature = tf.train.Feature(float_list=tf.train.FloatList(value=values))
    example = tf.train.Example(features=tf.train.Features(feature={"clicks": feature}))
    return bytes(example.SerializeToString())


@tf.function  # type: ignore[untyped-decorator]
def summarize(clicks: Any) -> list[Any]:
    dense = tf.sparse.to_dense(clicks)
    return [dense[:, :3], dense[-1], tf.reduce_sum(dense, 1)]


def run(small: bool) -> float:
    batch, longest = (200, 301) if small else (65536, 32769)
    lists = [np.arange(row % 4) + row % 997 + 1.0 for row in range(batch - 1)]
    lists.append(checking.normal(0, longest))
    with tf.device("/CPU:0"):
        features = {"clicks": tf.io.VarLenFeature(tf.float32)}
        parsed = tf.io.parse_example([record(values) for values in lists], features)
    got = summarize(parsed["clicks"])
    starts = np.array([np.pad(values, (0, 3))[:3] for values in lists])
    expected = [starts, lists[-1], np.array([values.sum() for values in lists])]
    return checking.difference([x.numpy() for x in got], expected)


if __name__ == "__main__":
    checking.main(run)
