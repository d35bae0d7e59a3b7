"""Calls at real size that no cut along a batch makes small."""

import pytest

from children import simulate

pytestmark = pytest.mark.long

PRELUDE = """
    import numpy as np, tensorflow as tf, tf_int64
    from large_calls import marked, read

    def within_a_tenth(call):
        tf.config.experimental.reset_memory_stats("GPU:0")
        result = call()
        memory = tf.config.experimental.get_memory_info("GPU:0")
        assert memory["peak"] <= 1.1 * memory["current"] + 2**32, memory
        return result
"""


def check(script):
    simulate(PRELUDE + script, "--memory=32", TF_FORCE_GPU_ALLOW_GROWTH="false")


@pytest.mark.parametrize(("inverse", "root"), [(False, 46080), (True, 34560)])
def test_a_real_transform_of_over_2_to_the_30_points(inverse, root):
    """`fft_length` is an int32. The input is a few points, and so the result a few waves.

    The inverse writes by columns, so its result must fit the simulator's share of the host.
    """
    check(f"""
    length, draw = {root}**2, np.random.default_rng(0)
    sizes = [length, length // 2 + 1][:: -1 if {inverse} else 1]
    kind = "complex64" if {inverse} else "float32"
    x, (places,), values = marked(sizes[:1], kind, draw.integers(1, sizes[0] - 1, 20))
    y = within_a_tenth(lambda: (tf.signal.irfft if {inverse} else tf.signal.rfft)(x, [length]))
    at = np.unique([0, 1, sizes[1] - 1, *draw.integers(sizes[1], size=500)])
    waves = np.exp(-2j * np.pi * (np.outer(at, places) % length) / length) @ values
    got = read(y, [at]) * (length / 2 if {inverse} else 1)
    np.testing.assert_allclose(got, waves.real if {inverse} else waves, atol=1e-3)
    """)


def test_box_proposals_for_one_image():
    """Its first and last anchors have a score, and the last is moved by its own height."""
    check("""
    sides = 1, 2**15 + 1, 2**14
    last = np.prod(sides) - 1
    scores = marked((*sides, 1), "float32", [0, last], [1, 2])[0]
    deltas = marked((*sides, 4), "float32", [4 * last], [1])[0]
    ends = [2, 3, 4 * last + 2, 4 * last + 3]
    anchors = marked((*sides[1:], 4), "float32", ends, [8, 6, 20, 30])[0]
    boxes, chances = tf.image.generate_bounding_box_proposals(
        scores, deltas, [[99.0, 99, 1, 99, 99]], anchors, min_size=1, post_nms_topn=3)
    np.testing.assert_array_equal(boxes, [[[20, 0, 40, 30], [0, 0, 8, 6], [0] * 4]])
    np.testing.assert_array_equal(chances, [[2, 1, 0]])
    """)
