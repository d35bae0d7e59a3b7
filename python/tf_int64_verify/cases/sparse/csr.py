"""Matrices of compressed sparse rows."""

from ..shared.empty import empty_case, integers, ones

empty_case(
    "DenseToCSRSparseMatrix", dense_input=ones(4, 5), indices=integers([[0, 0], [1, 2], [3, 1]])
)
empty_case("SparseMatrixZeros", dense_shape=integers([4, 5]), type="float32")
