"""Calls at the limits of cuFFT's and cuSOLVER's workspaces, at real size and with no kernel run."""

from children import needs_no_gpu, without_kernels

pytestmark = needs_no_gpu


def test_a_real_transform_of_several_axes_takes_one_more_number_for_a_point():
    """Without that number, each call or its pieces would just fit, in double precision."""
    without_kernels("""
    import tensorflow as tf, tf_int64
    padded = [8128, 2, 2049], [40000, 2, 2049], [4064, 2, 2, 2049], [1, 8000, 4099]
    for shape in *padded, [1, 6561, 19683]:
        forward, inverse = (getattr(tf.signal, f"{x}rfft{len(shape) - 1}d") for x in ("", "i"))
        assert inverse(forward(tf.zeros(shape, tf.float64)), shape[1:]).shape == shape
    """)


def test_a_workspace_just_under_2_31_numbers_is_not_denied():
    """The kernels end the process if it is."""
    without_kernels("""
    import tensorflow as tf, tf_int64
    assert tf.linalg.eigvalsh(tf.zeros([23_060, 23_060])).shape == [23_060]
    for shape in [8_040_000, 2], [26_650, 26_650]:
        assert tf.linalg.svd(tf.zeros(shape), compute_uv=False).shape == [shape[1]]
    """)


def test_a_matrix_whose_workspace_the_solver_cannot_count_raises_with_advice():
    without_kernels("""
    import pytest, tensorflow as tf, tf_int64
    for call, shape in (tf.linalg.svd, [9_000_000, 2]), (tf.linalg.eigvalsh, [24_000, 24_000]):
        with pytest.raises(tf.errors.ResourceExhaustedError, match="workspace.*/CPU:0"):
            call(tf.zeros(shape))
    """)
