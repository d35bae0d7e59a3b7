"""The CTC loss."""

import numpy as np

from ... import on_cpu
from ...data import Array
from ...problem import Maker, Problem
from ..shared.by_sample import case_with_elements
from ..shared.empty import empty_case, integers, ones


@case_with_elements("CTCLossV2", "gradient", dtypes=("float32",))
def gradient_of_two_labels(make: Maker) -> Problem:
    """The CPU has only the op's first version, whose blank is the last class and not the first."""
    steps, classes = 8, 500
    logits = make.tensor(steps, make.count(steps, classes), classes, striped=True, scale=1 / 4)

    def labelling(n: Array) -> dict[str, Array]:
        places = np.argwhere(np.ones([n.size, 2]))
        labels = 1 + (n[:, None] * [1, 7]).ravel() % (classes - 1)
        return {"labels_indices": places, "labels_values": labels, "sequence_length": steps - n % 3}

    def oracle(t: Array, n: Array, c: Array) -> Array:
        samples, where = np.unique(n, return_inverse=True)
        x = logits.at(*np.ix_(np.arange(steps), samples, np.roll(np.arange(classes), -1)))
        given = labelling(samples)
        given["labels_values"] -= 1
        lists = {name: values.tolist() for name, values in given.items()}
        return np.asarray(
            on_cpu.evaluate("CTCLoss", "float32", (), 1, inputs=x, **lists)[t, where, c - 1]
        )

    labels = {
        name: integers(values, "int64" if name == "labels_indices" else "int32")
        for name, values in labelling(np.arange(logits.shape[1])).items()
    }
    return Problem({"inputs": logits, **labels}, logits.shape, oracle, inexact=True, output=1)


empty_case(
    "CTCLossV2",
    inputs=ones(7, 3, 5),
    labels_indices=integers([[0, 0], [1, 0], [2, 0]]),
    labels_values=integers([1] * 3, "int32"),
    sequence_length=integers([7] * 3, "int32"),
)
