"""The names that `tf_int64.exempt` takes."""

import warnings

import pytest
import tensorflow as tf

import tf_int64
from on_device import split_at, tensor


@pytest.mark.parametrize("name", ["matmul", "Matmul", "mat_mul", "tf.matmul", "MatMul "])
def test_another_spelling_of_an_op_type_raises(name):
    with pytest.raises(ValueError, match=r"Did you mean MatMul\?"):
        tf_int64.exempt(name)


def test_a_call_that_raises_exempts_nothing():
    with pytest.raises(ValueError, match="not an op type"):
        tf_int64.exempt("Cumsum", "")
    with split_at(100) as events:
        tf.cumsum(tensor([200]))
    assert [event.op for event in events] == ["Cumsum"]


def test_an_op_that_a_library_may_yet_register_only_warns():
    with pytest.warns(RuntimeWarning, match="once its library is loaded") as caught:
        tf_int64.exempt("MyOp")
    assert caught[0].filename == __file__


def test_a_registered_op_type_does_not_warn():
    with warnings.catch_warnings(action="error"):
        tf_int64.exempt("NoOp", "_Send")
