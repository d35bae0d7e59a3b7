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


def test_the_gradient_of_filled_rows_in_floats():
    check("""
    places = [3, 2**31 - 1, 2**31 + 5]
    gradients = marked([2**31 + 9], "float16", [0, *places, 2**31 + 8], [1, 2, 4, 8, 16])[0]
    of_values, of_default = tf.raw_ops.SparseFillEmptyRowsGrad(
        reverse_index_map=places[::-1], grad_values=gradients)
    assert list(of_values.numpy()) == [8, 4, 2] and of_default == 17
    """)


def test_one_row_of_int64_is_scattered_into_a_tensor_array():
    script = """
    @tf.function(autograph=False)
    def through_an_array(x):
        array, flow = tf.raw_ops.TensorArrayV3(size=1, dtype=x.dtype)
        flow = tf.raw_ops.TensorArrayScatterV3(handle=array, indices=[0], value=x, flow_in=flow)
        return tf.raw_ops.TensorArrayReadV3(handle=array, index=0, flow_in=flow, dtype=x.dtype)

    places, values = [0, 2**31 - 1, 2**31 + 8], [1, 2, 3]
    row = through_an_array(marked([1, 2**31 + 9], "int64", places, values)[0])
    np.testing.assert_array_equal(read(row, [np.array(places)]), values)
    """
    simulate(PRELUDE + script, "--memory=80", "--disk=80", TF_GPU_ALLOCATOR="cuda_malloc")
