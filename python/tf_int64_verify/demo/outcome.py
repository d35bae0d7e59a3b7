"""What one training step gave, and how far two such steps are apart."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

#: A batch repeats this many samples, so its step must equal the step on them alone.
DISTINCT = 16
LEARNING_RATE = 1e-4
#: A sample's share of the step's largest tensor.
SAMPLE_ELEMENTS = 250 * 250 * 64
FIRST_LARGE_BATCH = 2**31 // SAMPLE_ELEMENTS + 1
#: The control drops one of this many pieces of a filter gradient.
CONTROL_PIECES = 32

Array = NDArray[np.float32]


@dataclass
class Outcome:
    """The lists have an entry for each trainable variable."""

    losses: Array
    layers: list[str]
    before: list[Array]
    gradients: list[Array]
    after: list[Array]

    def save(self, path: Path) -> None:
        np.savez(path, self.losses, self.layers, *self.before, *self.gradients, *self.after)

    @staticmethod
    def load(path: Path) -> "Outcome":
        with np.load(path) as stored:
            losses, layers, *arrays = (stored[f"arr_{i}"] for i in range(len(stored)))
        n = len(layers)
        return Outcome(losses, layers.tolist(), arrays[:n], arrays[n : 2 * n], arrays[2 * n :])


def _by_layer(layers: list[str], got: list[Array], expected: list[Array]) -> dict[str, float]:
    # A bias that batch norm cancels has a true gradient of 0, so it has no scale of its own.
    def join(arrays: list[Array], layer: str) -> NDArray[np.float64]:
        parts = [a.ravel() for name, a in zip(layers, arrays, strict=True) if name == layer]
        return np.concatenate(parts, dtype=np.float64)

    return {
        layer: float(
            np.linalg.norm(join(got, layer) - join(expected, layer))
            / np.linalg.norm(join(expected, layer))
        )
        for layer in dict.fromkeys(layers)
    }


def differences(step: Outcome, oracle: Outcome) -> dict[str, float]:
    """The relative error of each loss, and in the 2-norm of each layer's gradient and update."""
    errors = np.abs(step.losses / oracle.losses - 1)
    found = {"generator loss": float(errors[0]), "discriminator loss": float(errors[1])}
    for layer, error in _by_layer(step.layers, step.gradients, oracle.gradients).items():
        found[f"{layer} gradient"] = error
    # Adam's first update is about the gradient's sign, which is noise for a tiny gradient. So the
    # update is checked against the step's own gradient.
    epsilon = 1e-7 / np.sqrt(1 - 0.999)
    adam = [-LEARNING_RATE * g / (np.abs(g) + epsilon) for g in step.gradients]
    updates = [after - before for after, before in zip(step.after, step.before, strict=True)]
    for layer, error in _by_layer(step.layers, updates, adam).items():
        found[f"{layer} update"] = error
    return {name: np.inf if np.isnan(error) else error for name, error in found.items()}
