"""The installed Keras 2 and Keras 3. Up to TensorFlow 2.15, `keras` is Keras 2."""

import importlib

import keras
import pytest

KERAS_3 = None if keras.__version__.startswith("2.") else keras
KERAS_2 = importlib.import_module("tf_keras") if KERAS_3 else keras
NAMES = [library.__name__ for library in (KERAS_3, KERAS_2) if library]

needs_keras_3 = pytest.mark.skipif(not KERAS_3, reason="this TensorFlow has Keras 2")
