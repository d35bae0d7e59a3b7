"""The CTC loss."""

from ..shared.empty import empty_case, integers, ones

empty_case(
    "CTCLossV2",
    inputs=ones(7, 3, 5),
    labels_indices=integers([[0, 0], [1, 0], [2, 0]]),
    labels_values=integers([1] * 3, "int32"),
    sequence_length=integers([7] * 3, "int32"),
)
