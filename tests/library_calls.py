"""A call of each public function and class of the libraries, made from its parameters' names.

Each entry of `GROUPS` gives, by name, a function that returns the forms to try. A form takes the
size "small" or "2^31", and gives a new call and its tensors' specs. Most calls take only some.
"""

import inspect
from functools import partial

import keras
import numpy as np
import tensorflow as tf
import tf_keras
from tensorflow.python.framework import ops

from library_special_calls import BY_GROUP
from tf_int64_verify.cases import CASES
from tf_int64_verify.data import Pattern
from tf_int64_verify.problem import Given

#: Each large shape has over 2^31 elements. An image has over 2^24 pixels, and the last a long axis.
SHAPES = [
    {"2^31": [44, 4100, 4100, 3], "small": [5, 12, 12, 3]},
    {"2^31": [2**25 + 8, 8, 8], "small": [10, 8, 8]},
    {"2^31": [2**25, 80], "small": [10, 80]},
    {"2^31": [17, 256, 256, 256, 8], "small": [3, 6, 6, 6, 8]},
    {"2^31": [2**31 + 8], "small": [16]},
]
#: A layer's weights would be as long as its input's last axis.
SHAPES_OF_LAYERS = [
    *SHAPES[:-1],
    {"2^31": [2**31 + 8, 2], "small": [16, 2]},
    {"2^31": [17, 2, 128, 256, 256, 8], "small": [3, 2, 6, 6, 6, 8]},
]


def _indices(x):
    return tf.zeros_like(x, tf.int32)


def _rows(x):
    return tf.zeros(tf.shape(x)[:1], tf.int32)


def _kernel(x):
    return tf.ones([2] * (x.shape.rank - 2) + [x.shape[-1]] * 2)


def _named(names, value):
    return dict.fromkeys(names.split(), value)


#: A required parameter's value, from the large tensor.
ARGUMENTS = {
    **_named("x x1 x2 a b y v m z val arr ary array a1 a2 tensor inputs data", lambda x: x),
    **_named("images image1 image2 volumes elems elements target output query", lambda x: x),
    **_named("key value abs_ angle y_true y_pred predictions variable values", lambda x: x),
    **_named("sorted_sequence patches features input logits labels params", lambda x: x),
    **_named("gradients grad dy backprop outputs t e real imag", lambda x: x),
    **_named("xs tup arrays arys choicelist", lambda x: [x, x]),
    **_named("condition", lambda x: x > 0),
    **_named("condlist", lambda x: [x > 0, x > 1]),
    **_named("segment_ids targets", _rows),
    **_named("indices", lambda x: tf.constant([-1])),
    **_named("kernel depthwise_kernel filter", _kernel),
    **_named("pointwise_kernel", lambda x: tf.ones([1] * (x.shape.rank - 2) + [9, 2])),
    **_named("shape newshape", tf.shape),
    **_named("mean variance", lambda x: tf.ones(x.shape[-1:])),
    **_named("axis axis1 source", lambda x: -1),
    **_named("axis2 destination order", lambda x: 0),
    **_named("axes", lambda x: [0]),
    **_named("k kth n shift repeats reps indices_or_sections block_size", lambda x: 2),
    **_named("pool_size kernel_size output_size num_classes sequence_stride", lambda x: 2),
    **_named("sequence_length fft_length", lambda x: 4),
    **_named("q x_min x_max a_min a_max max_val threshold default_value fill_value", lambda x: 0.5),
    **_named("pad_width", lambda x: [[1, 1]] * x.shape.rank),
    **_named("size", lambda x: (4100, 4100)),
    **_named("bins p", lambda x: [0.0, 1.0]),
    **_named("dtype", lambda x: "float16"),
    **_named("mode", lambda x: "constant"),
    **_named("transform", lambda x: tf.ones([8])),
    **_named("start_points end_points", lambda x: tf.ones([4, 2])),
    **_named("start_indices", lambda x: [0] * x.shape.rank),
    **_named("updates", lambda x: x),
}

#: The same for a constructor.
SETTINGS = {
    **_named("filters kernel_size units pool_size output_size num_classes n max_number", 2),
    **_named("num_heads key_dim head_dim num_query_heads num_key_value_heads", 2),
    **_named("input_dim output_dim num_bins", 8),
    **_named("height width", 4000),
    **_named("factor height_factor width_factor scale rate stddev", 0.5),
    **_named("recall precision specificity sensitivity", 0.5),
    "activation": "relu",
    "target_shape": (-1,),
    "dims": (2, 1),
    "axes": -1,
    "target_class_ids": [0],
    "equation": "...a,ab->...b",
    "output_shape": 2,
    "normalizer": 2.0,
}
#: What some need beyond their required parameters.
OPTIONS = {
    "GroupNormalization": {"groups": 1},
    "Discretization": {"bin_boundaries": [0.0]},
    "CategoryEncoding": {"num_tokens": 2},
    "RandomPosterization": {"factor": 4},
}


def _required(call):
    return [
        x.name
        for x in inspect.signature(call).parameters.values()
        if x.default is x.empty and x.kind not in (x.VAR_KEYWORD, x.VAR_POSITIONAL)
    ]


def _in_each_shape(make_call, types=("float32", "int32"), shapes=SHAPES):
    def form(shape, dtype, size):
        return make_call(), [tf.TensorSpec(shape[size], dtype)]

    return [partial(form, shape, dtype) for dtype in types for shape in shapes]


def _function_forms(function):
    makers = [ARGUMENTS[name] for name in _required(function)]
    call = lambda x: function(*(make(x) for make in makers))  # noqa: E731
    return _in_each_shape(lambda: call) if makers else []


def _made(kind):
    layers = tf_keras.layers if kind.__module__.startswith("tf_keras") else keras.layers
    inner = layers.LSTM if kind.__name__ == "Bidirectional" else layers.Dense
    settings = SETTINGS | {"layer": inner(2), "cell": layers.GRUCell(2)}
    settings |= {"cells": [layers.GRUCell(2)], "layers": [inner(2)], "fn": tf.subtract}
    given = {name: settings[name] for name in _required(kind)}
    return kind(**given | OPTIONS.get(kind.__name__, {}))


def _layer_forms(kind):
    def make_call(arguments):
        layer = _made(kind)
        return lambda x: layer(*arguments(x), training=True)

    with_states = lambda x: [x, [x[:, :2], x[:, :2]]]  # noqa: E731
    ways = (lambda x: [x]), (lambda x: [[x, x]]), (lambda x: [x, x]), with_states
    return [
        form
        for way in ways
        for form in _in_each_shape(partial(make_call, way), shapes=SHAPES_OF_LAYERS)
    ]


def _score_forms(score):
    """A loss or a metric, with dense labels, with class numbers, or of values alone."""

    def make_call(arguments):
        made = _made(score) if isinstance(score, type) else score
        return lambda x: made(*arguments(x))

    ways = (lambda x: [x + 1, x]), (lambda x: [_indices(x[..., 0]), x]), (lambda x: [x])
    return [form for way in ways for form in _in_each_shape(partial(make_call, way), ["float32"])]


def _case_form(case, size):
    """The op's call in `verify`. Its first real tensor is the one to differentiate by."""
    arguments = case.problem(size).arguments
    patterns = [x for x in tf.nest.flatten(arguments) if isinstance(x, Pattern)]
    patterns = sorted(dict.fromkeys(patterns), key=lambda x: not tf.as_dtype(x.dtype).is_floating)

    def call(*tensors):
        def value(x):
            if isinstance(x, Given):
                return tf.constant(np.asarray(x.values, tf.as_dtype(x.dtype).as_numpy_dtype))
            return tensors[patterns.index(x)] if isinstance(x, Pattern) else x

        given = {
            k: list(map(value, x)) if isinstance(x, list) else value(x)
            for k, x in arguments.items()
        }
        return getattr(tf.raw_ops, case.op)(**given)

    return call, [tf.TensorSpec(x.shape, x.dtype) for x in patterns]


def _gradient_forms(op):
    own = [
        partial(_case_form, case)
        for case in CASES.values()
        if case.op == op and "2^31" in case.sizes and not case.is_program
    ]
    raw = getattr(tf.raw_ops, op, None)
    if own or not raw:
        return own[:2]
    names = _required(raw)
    return _in_each_shape(
        lambda: lambda x: raw(**{k: ARGUMENTS[k](x) for k in names}), ["float32", "complex64"]
    )


def _public(*modules):
    """An alias is left out."""
    found = {}
    for module in modules:
        for name, value in sorted(vars(module).items()):
            if name[0] != "_" and callable(value):
                found.setdefault(id(value), (name, value))
    return dict(found.values())


def _group(forms, *modules):
    return {name: partial(forms, value) for name, value in _public(*modules).items()}


def _differentiable_ops():
    return sorted(filter(ops._gradient_registry.lookup, ops._gradient_registry.list()))


GROUPS = {
    "keras.ops": _group(
        _function_forms, keras.ops, keras.ops.image, keras.ops.linalg, keras.ops.nn
    ),
    "keras.layers": _group(_layer_forms, keras.layers),
    "keras.losses": _group(_score_forms, keras.losses),
    "keras.metrics": _group(_score_forms, keras.metrics),
    "tf_keras.layers": _group(_layer_forms, tf_keras.layers),
    "tf_keras.losses": _group(_score_forms, tf_keras.losses),
    "tf_keras.metrics": _group(_score_forms, tf_keras.metrics),
    "tf.experimental.numpy": _group(_function_forms, tf.experimental.numpy),
    "gradients": {op: partial(_gradient_forms, op) for op in _differentiable_ops()},
}
for group, calls in BY_GROUP.items():
    GROUPS[group] |= {
        name: partial(_in_each_shape, lambda call=call: call)
        for name, call in calls.items()
        if name in GROUPS[group]
    }
