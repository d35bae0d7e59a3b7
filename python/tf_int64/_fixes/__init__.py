"""Corrects TensorFlow's and Keras's Python where it counts in int32, or meets an empty batch."""

import wrapt

from . import libraries, of_arguments, of_gradients, of_open_axes, of_tensorflow, of_tracing
from .fix import Fix, Unfit

OF_TENSORFLOW: list[Fix] = [
    *of_tensorflow.FIXES,
    *of_gradients.FIXES,
    *of_open_axes.FIXES,
    *of_arguments.FIXES,
    *of_tracing.FIXES,
]
FIXES = [*OF_TENSORFLOW, *libraries.FIXES]


def apply_to_tensorflow() -> None:
    """The package is built for one release, so a correction that does not fit is an error."""
    import tensorflow as tf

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
    # `tf-int64 run` imports this in the midst of Keras's own import. A public module comes after
    # all of that library's source.
    for name in libraries.NAMES:
        wrapt.register_post_import_hook(libraries.correct_library_of, f"{name}.layers")
