"""Makes TensorFlow's GPU ops right on tensors of more than 2^31 elements.

Importing this package is all that a program has to do. A large op then runs in pieces or on our
64-bit kernels, or else raises `tf.errors.ResourceExhaustedError`.
"""

from typing import TYPE_CHECKING, Any

from . import _activation, _op_types, ops

if TYPE_CHECKING:
    from ._check.report import Report

__all__ = ["check", "exempt", "ops"]

_activation.activate()


def check(
    model_or_function: Any,
    *inputs: Any,
    batch: int | None = None,
    backward: bool = True,
    labels: Any = None,
    jit_compile: bool | None = None,
    memory: float | None = None,
) -> "Report":
    """Says whether a step would run, and in how much memory, without running it or needing a GPU.

    `inputs` are the call's arguments, as `tf.TensorSpec`s or sample tensors, or nests of them. A
    sample's first size, and a spec's if it is None, becomes `batch`. A Keras model and a
    `tf.function` with a signature need none. `backward=False` leaves the gradients out: use it for
    inference, and for a function that is a whole training step.

    A compiled Keras model is checked with its loss, metrics and optimizer. `labels` are given as
    the inputs are, where they are not like its outputs. `jit_compile` overrides whether XLA is
    used, and `memory` is the card's, in GiB.
    """
    from ._check import objects

    return objects.check(model_or_function, inputs, batch, backward, labels, jit_compile, memory)


def exempt(*op_types: str) -> None:
    """Lets these op types run their own GPU kernel at any size, with no plan and no guard.

    Use it for an op that you know to index in 64 bits, such as a custom op of your own.

    A name such as "matmul" or "Matmul" raises ValueError. Any other that is not registered gets a
    warning, and is exempt once a library registers it.
    """
    for op_type in op_types:
        _op_types.check(op_type)
    if hook := _activation.hook():
        for op_type in op_types:
            hook.exempt(op_type)
