"""Bands and diagonals, matrix products, the solvers' limits and the recurrent cells."""

import numpy as np
import pytest
import tensorflow as tf

from compare import run_on, same_as_cpu


def normal(*shape, dtype=np.float32):
    return np.random.default_rng(shape).normal(size=shape).astype(dtype)


@pytest.mark.parametrize(("lower", "upper"), [(-1, 0), (0, -1), (2, 3)])
def test_band_part(lower, upper):
    same_as_cpu("MatrixBandPart", input=normal(5, 9, 7), num_lower=lower, num_upper=upper)


@pytest.mark.parametrize("align", ["LEFT_RIGHT", "RIGHT_LEFT"])
def test_diagonals(align):
    band = {"k": [-4, 5], "align": align}
    matrices, diagonals, padding = normal(5, 9, 7), normal(5, 10, 7), np.float32(3)
    same_as_cpu("MatrixDiagPartV3", input=matrices, padding_value=padding, **band)
    same_as_cpu("MatrixSetDiagV3", input=matrices, diagonal=diagonals, **band)
    same_as_cpu(
        "MatrixDiagV3", diagonal=diagonals, num_rows=9, num_cols=7, padding_value=padding, **band
    )


def test_set_diag_in_place():
    @tf.function(autograph=False)
    def on_a_temporary(matrices, diagonal):
        return tf.linalg.set_diag(tf.linalg.band_part(matrices, 0, -1), diagonal)

    matrices, diagonal = normal(5, 7, 7), normal(5, 7)
    with tf.device("/GPU:0"):
        result = on_a_temporary(matrices, diagonal).numpy()
    np.testing.assert_array_equal(result, np.triu(matrices, 1) + diagonal[..., None] * np.eye(7))


def test_the_singular_vectors_of_an_empty_matrix_are_the_identity():
    _, left, _ = run_on("/GPU:0", "Svd", {"input": normal(3, 11, 0), "full_matrices": True})
    np.testing.assert_array_equal(left, np.broadcast_to(np.eye(11), (3, 11, 11)))


def test_svd_refuses_singular_vectors_that_cusolver_cannot_count():
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"Svd: shape \[46341,46341\].*CPU"):
        run_on("/GPU:0", "Svd", {"input": normal(46341, 2), "full_matrices": True})


@pytest.mark.parametrize("batch", [0, 5])
def test_tridiagonal_product(batch):
    above, main, below = normal(3, batch, 1, 9)
    rhs = normal(batch, 9, 70)
    same_as_cpu("TridiagonalMatMul", 1e-5, superdiag=above, maindiag=main, subdiag=below, rhs=rhs)


@pytest.mark.parametrize("rows", [1, 2])
def test_tridiagonal_solve_of_one_or_two_rows(rows):
    same_as_cpu("TridiagonalSolve", 1e-4, diagonals=normal(3, rows), rhs=normal(rows, 3000))


def test_matrix_products():
    same_as_cpu("MatMul", 1e-2, a=normal(20, 7), b=normal(7, 30))
    same_as_cpu("BatchMatMulV2", 1e-2, x=normal(3, 20, 7), y=normal(1, 7, 30))
    same_as_cpu("Einsum", 1e-2, inputs=[normal(3, 20, 7), normal(3, 7, 9)], equation="bij,bjk->bik")


def lstm_arguments(*batch):
    wci, wcf, wco = normal(3, 35)
    cs_prev, h_prev = normal(2, batch[-1], 35)
    weights = {"w": normal(6 + 35, 4 * 35) / 8, "b": normal(4 * 35)}
    peepholes = {"wci": wci, "wcf": wcf, "wco": wco}
    return {"x": normal(*batch, 6), "cs_prev": cs_prev, "h_prev": h_prev, **weights, **peepholes}


@pytest.mark.parametrize("use_peephole", [False, True])
def test_lstm_cell(use_peephole):
    same_as_cpu("LSTMBlockCell", 1e-2, use_peephole=use_peephole, **lstm_arguments(11))


def test_lstm_cell_gradient():
    names = ["i", "cs", "f", "o", "ci", "co", "cs_grad", "h_grad"]
    saved = dict(zip(names, normal(len(names), 11, 35), strict=True))
    same_as_cpu("LSTMBlockCellGrad", 1e-4, use_peephole=False, **lstm_arguments(11), **saved)


def test_lstm_over_time():
    same_as_cpu("BlockLSTMV2", 1e-2, seq_len_max=np.int64(3), **lstm_arguments(3, 11))


def test_gru_cell():
    weights = {"w_ru": normal(15, 18) / 4, "w_c": normal(15, 9) / 4}
    biases = {"b_ru": normal(18), "b_c": normal(9)}
    same_as_cpu("GRUBlockCell", 1e-2, x=normal(20, 6), h_prev=normal(20, 9), **weights, **biases)
