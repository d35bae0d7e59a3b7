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
    model_or_function: Any, *inputs: Any, batch: int | None = None, backward: bool = True
) -> "Report":
    """Lists the ops that would cross a limit, without running them and without a GPU.

    `inputs` are the call's arguments, as `tf.TensorSpec`s or sample tensors, or nests of them. A
    sample's first size, and a spec's if it is None, becomes `batch`. A Keras model and a
    `tf.function` with a signature need none. `backward=False` leaves the gradients out: use it for
    inference, and for a function that is a whole training step.
    """
    from ._check import survey

    return survey.check(model_or_function, inputs, batch, backward)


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
