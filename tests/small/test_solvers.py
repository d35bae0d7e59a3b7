"""Solvers and factorizations on a part of the batch at a time."""

import numpy as np
import pytest
import tensorflow as tf

from on_device import assert_close, check_plan, soft_placement, split_at


def normal(*shape, dtype="float32"):
    x = np.random.default_rng(shape).normal(size=[*shape, 2])
    return (x.view(np.complex128) if "complex" in dtype else x)[..., 0].astype(dtype)


def positive_definite(*shape, dtype="float32"):
    x = normal(*shape, dtype=dtype)
    return x @ x.conj().swapaxes(-1, -2) + np.eye(shape[-1], dtype=dtype) * shape[-1]


def tridiagonal(*shape, dtype="float32"):
    return normal(*shape, dtype=dtype) + np.array([[0], [9], [0]], dtype)


def calls(dtype):
    square, general = positive_definite(5, 13, 6, 6, dtype=dtype), normal(70, 5, 5, dtype=dtype)
    sides, bands = normal(5, 13, 6, 3, dtype=dtype), tridiagonal(5, 13, 3, 6, dtype=dtype)
    return {
        "Cholesky": {"input": square},
        "Lu": {"input": general},
        "MatrixInverse": {"input": square, "adjoint": True},
        "MatrixInverse/large": {"input": positive_definite(3, 40, 40, dtype=dtype)},
        "MatrixDeterminant": {"input": general},
        "LogMatrixDeterminant": {"input": general},
        "SelfAdjointEigV2": {"input": square},
        "MatrixSolve": {"matrix": square, "rhs": sides},
        "MatrixSolve/wide": {"matrix": square[0, 0], "rhs": normal(6, 900, dtype=dtype)},
        "MatrixTriangularSolve": {"matrix": square, "rhs": sides, "adjoint": True},
        "MatrixTriangularSolve/broadcast": {
            "matrix": square[:, :1],
            "rhs": sides[0],
            "lower": False,
        },
        "TridiagonalSolve": {"diagonals": bands, "rhs": sides},
        "TridiagonalSolve/batched": {
            "diagonals": bands,
            "rhs": sides[..., :1],
            "partial_pivoting": False,
        },
        "TridiagonalSolve/long": {
            "diagonals": tridiagonal(3, 900, dtype=dtype),
            "rhs": normal(900, 2, dtype=dtype),
        },
    }


def on_the_cpu(op, **arguments):
    with tf.device("/CPU:0"):
        return tf.nest.flatten(getattr(tf.raw_ops, op)(**arguments))


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
@pytest.mark.parametrize("name", calls("float32"))
def test_the_plan_agrees_with_the_stock_kernel_and_the_cpu(name, dtype):
    op, given = name.partition("/")[0], calls(dtype)[name]
    given = {k: tf.constant(x) if isinstance(x, np.ndarray) else x for k, x in given.items()}
    check_plan(op, 1000, rounds=True, **given)
    with split_at(1000):
        got = tf.nest.flatten(getattr(tf.raw_ops, op)(**given))
    if op != "Lu" or dtype == "float32":  # Complex pivots are chosen by another norm.
        assert_close(got[0], on_the_cpu(op, **given)[0], 1e-3)


@pytest.mark.parametrize("shape", [(70, 5, 5), (9, 40, 7), (30, 4, 9)])
@pytest.mark.parametrize("full_matrices", [False, True])
def test_singular_vectors_give_the_matrix_back(shape, full_matrices):
    x, least = normal(*shape), min(shape[1:])
    with split_at(1000) as events:
        s, u, v = (y.numpy() for y in tf.linalg.svd(x, full_matrices))
    assert [event.kind for event in events] == ["rows"]
    back = u[..., :least] * s[:, None] @ v[..., :least].swapaxes(1, 2)
    np.testing.assert_allclose(back, x, atol=1e-4)


@pytest.mark.parametrize("shape", [(7, 10, 0, 5), (70, 5, 0), (0, 40)])
def test_the_full_singular_vectors_of_an_empty_matrix_are_an_identity(shape):
    with split_at(1000) as events:
        s, u, v = tf.linalg.svd(tf.zeros(shape), full_matrices=True)
    assert [event.kind for event in events] == ["rows"]
    assert s.shape == (*shape[:-2], 0)
    for vectors, side in zip((u, v), shape[-2:], strict=True):
        identities = np.broadcast_to(np.eye(side), (*shape[:-2], side, side))
        np.testing.assert_array_equal(vectors, identities)


def test_the_determinant_of_an_empty_matrix_is_one():
    x = tf.zeros([30, 100, 0, 0])
    with split_at(1000) as events:
        results = tf.linalg.det(x), *tf.linalg.slogdet(x)
    assert [event.kind for event in events] == ["rows", "rows"]
    np.testing.assert_array_equal(results, [np.full((30, 100), y) for y in (1, 1, 0)])


def test_values_alone():
    x = positive_definite(70, 5, 5)
    with split_at(1000):
        values = tf.linalg.eigvalsh(x), tf.linalg.svd(x, compute_uv=False)[:, ::-1]
    np.testing.assert_allclose(values, [np.linalg.eigvalsh(x)] * 2, rtol=1e-4)


def test_a_bad_matrix_in_a_later_piece_is_treated_as_on_stock():
    x = positive_definite(70, 5, 5)
    x[66] = 0
    with split_at(1000):
        assert list(np.isnan(tf.linalg.cholesky(x)).any((1, 2)).nonzero()[0]) == [66]
        with pytest.raises(tf.errors.InvalidArgumentError, match="not invertible"):
            tf.linalg.inv(x)
        with pytest.raises(tf.errors.InvalidArgumentError, match="same outer dimensions"):
            tf.raw_ops.MatrixSolve(matrix=x, rhs=tf.ones([1, 5, 2]))


def test_more_right_hand_sides_than_a_batched_solve_takes():
    with tf.device("/GPU:0"):
        x = tf.linalg.triangular_solve(tf.fill([2, 1, 1], 2.0), tf.ones([2, 1, 524_281]))
    assert np.all(x.numpy() == 0.5)


def test_more_small_matrices_than_the_svds_workspace_counts():
    x = normal(1_100_000, 1, 1)
    with tf.device("/GPU:0"):
        np.testing.assert_allclose(tf.linalg.svd(x, compute_uv=False), abs(x[..., 0]), rtol=1e-6)


FORWARD = {
    "Cholesky": lambda a, b: tf.linalg.cholesky_solve(tf.linalg.cholesky(a), b),
    "LogMatrixDeterminant": lambda a, b: (
        tf.stack(tf.linalg.slogdet(a), -1)[..., None, :] @ b[..., :2, :]
    ),
    "MatrixDeterminant": lambda a, b: tf.linalg.det(a)[..., None, None] * b,
    "MatrixInverse": lambda a, b: tf.linalg.inv(a) @ b,
    "MatrixSolve": tf.linalg.solve,
    "MatrixTriangularSolve": lambda a, b: tf.linalg.triangular_solve(a[0], b),
    "SelfAdjointEigV2": lambda a, b: tf.linalg.eigvalsh(a)[..., None] * b,
    "Svd": lambda a, b: tf.linalg.svd(a, compute_uv=False)[..., None] * b,
    "Igamma": lambda a, b: tf.math.igamma(tf.abs(a[..., :1]) + 1, tf.abs(b) + 1),
}


@pytest.mark.parametrize("jit_compile", [False, True], ids=["function", "xla"])
@pytest.mark.parametrize("op", FORWARD)
def test_gradients(op, jit_compile):
    def with_gradients(*inputs):
        with tf.GradientTape() as tape:
            tape.watch(inputs)
            y = FORWARD[op](*inputs)
            loss = tf.reduce_sum(y * y)
        return y, *tape.gradient(loss, inputs)

    inputs = (
        tf.constant(positive_definite(2, 9, 3, 3, dtype="float64")),
        tf.constant(normal(2, 9, 3, 3, dtype="float64")),
    )
    with tf.device("/CPU:0"):
        expected = with_gradients(*inputs)
    with soft_placement(), split_at(150) as events:
        got = tf.function(with_gradients, jit_compile=jit_compile, autograph=False)(*inputs)
    assert op in [event.op for event in events]
    for ours, cpus in zip(got, expected, strict=True):
        assert_close(ours, cpus, 1e-4)
