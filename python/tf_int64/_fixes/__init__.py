"""Corrects TensorFlow's and Keras's Python where it counts in int32, or meets an empty batch."""

import tensorflow as tf

from . import (
    libraries,
    of_arguments,
    of_gradients,
    of_open_axes,
    of_selections,
    of_tensorflow,
    of_tracing,
    older,
    patched,
)
from .fix import Fix, Unfit

OF_TENSORFLOW: list[Fix] = [
    *patched.still_needed(older.for_tensorflow(tf.__version__)),
    *patched.still_needed(of_tensorflow.FIXES),
    *patched.still_needed(of_gradients.FIXES),
    *of_open_axes.FIXES,
    *of_arguments.FIXES,
    *of_selections.FIXES,
    *of_tracing.FIXES,
]


def __getattr__(name: str) -> list[Fix]:
    """`FIXES` has the fixes for this TensorFlow, and for each Keras that has been imported."""
    if name != "FIXES":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return [*OF_TENSORFLOW, *libraries.fixes_of_imported()]


def apply_to_tensorflow() -> None:
    """A correction that does not fit is an error."""
    for fix in OF_TENSORFLOW:
        try:
            fix.apply()
        except Unfit as error:
            raise ImportError(
                f"tf_int64 can't correct {fix}: {error}. Run `pip install --force-reinstall "
                f"tensorflow=={tf.__version__}`, or set TF_INT64_DISABLE=1 to run without it."
            ) from None


def apply() -> None:
    """Corrects TensorFlow now, and each Keras now or when the program imports it."""
    is_first = not OF_TENSORFLOW[0].is_applied()
    apply_to_tensorflow()
    if is_first:
        of_tracing.retire_earlier_functions()
    for name in libraries.NAMES:
        libraries.correct_on_import(name)
