"""A stock solver ends the process if the card has no room for its workspace, at any size."""

import pytest

from children import needs_no_gpu, simulate

pytestmark = needs_no_gpu

PRELUDE = """
    import numpy as np, tensorflow as tf, tf_int64

    card = tf.config.LogicalDeviceConfiguration(memory_limit=512)
    tf.config.set_logical_device_configuration(tf.config.list_physical_devices("GPU")[0], [card])
    CALLS = {
        "Cholesky": tf.linalg.cholesky,
        "Lu": lambda x: tf.linalg.lu(x)[0],
        "LogMatrixDeterminant": lambda x: tf.linalg.slogdet(x)[1],
        "MatrixDeterminant": tf.linalg.det,
        "MatrixInverse": tf.linalg.inv,
        "MatrixSolve": lambda x: tf.linalg.solve(x, x),
        "MatrixTriangularSolve": lambda x: tf.linalg.triangular_solve(x, x),
        "SelfAdjointEigV2": lambda x: tf.linalg.eigh(x)[0],
        "Svd": lambda x: tf.linalg.svd(x)[0],
    }

    fillers = []

    def matrices(count, side):
        scales = np.linspace(0.99, 1.01, count, dtype="float32")[:, None, None]
        with tf.device("/GPU:0"):
            return tf.identity(scales * np.eye(side, dtype="float32"))

    def fill_card(but):
        # The allocator would hand out a whole block for more than half of it.
        while (free := 2**29 - tf.config.experimental.get_memory_info("GPU:0")["current"]) > but:
            with tf.device("/GPU:0"):
                size = max(min(free // 3, free - but), 256)
                fillers.append(tf.raw_ops.Empty(shape=[size // 4], dtype=tf.float32))
"""


def check(script):
    simulate(PRELUDE + script, TF_FORCE_GPU_ALLOW_GROWTH="false")


def test_a_batch_runs_in_the_room_that_is_left():
    """The card has room for the results, but not for a workspace for each matrix."""
    check("""
    x = matrices(32, 512)
    fill_card(but=112 * 2**20)
    for name in "Lu", "MatrixInverse", "MatrixSolve", "SelfAdjointEigV2":
        with tf.device("/CPU:0"):
            expected = CALLS[name](x[::31])
        np.testing.assert_allclose(CALLS[name](x).numpy()[::31], expected, rtol=1e-5, err_msg=name)
    """)


@pytest.mark.parametrize(
    ("op", "shape"),
    [("Svd", (300, 33, 2)), ("Svd", (9, 65536, 1)), ("SelfAdjointEigV2", (1024, 8, 8))],
)
def test_small_matrices_whose_workspaces_together_exceed_the_card(op, shape):
    check(f"""
    x = np.random.default_rng(0).normal(size={shape}).astype("float32")
    with tf.device("/CPU:0"):
        expected = CALLS["{op}"](x)
    with tf.device("/GPU:0"):
        np.testing.assert_allclose(CALLS["{op}"](x), expected, rtol=1e-3, atol=1e-4)
    """)


SLOW = "Cholesky LogMatrixDeterminant MatrixDeterminant MatrixInverse MatrixSolve"
SLOW += " MatrixTriangularSolve SelfAdjointEigV2 Svd"


@pytest.mark.parametrize(
    "op", ["Lu", *(pytest.param(op, marks=pytest.mark.long) for op in SLOW.split())]
)
def test_a_small_call_on_a_full_card_raises_and_runs_once_there_is_room(op):
    """The allocator waits 10 seconds before it gives up."""
    check(f"""
    import pytest

    x = matrices(2, 2)
    with pytest.raises(tf.errors.ResourceExhaustedError):
        for room in range(4096, -1, -256):
            fill_card(but=room)
            CALLS["{op}"](x).numpy()
    fillers.clear()
    with tf.device("/CPU:0"):
        expected = CALLS["{op}"](x)
    np.testing.assert_allclose(CALLS["{op}"](x), expected, rtol=1e-5)
    """)
