"""Corrects the places where TensorFlow's and Keras's Python counts elements in int32."""

import wrapt

from . import of_keras, of_tensorflow

FIXES = [*of_tensorflow.FIXES, *of_keras.FIXES]


def apply() -> None:
    """Fixes each module now, or when the program imports it."""
    for fix in FIXES:
        wrapt.register_post_import_hook(fix.apply, fix.module)
