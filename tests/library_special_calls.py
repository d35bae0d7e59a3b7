"""Calls of the libraries' functions whose parameters' names don't say what they take."""

import math
from functools import partial

import keras
import tensorflow as tf
import tensorflow.experimental.numpy as tnp
import tf_keras


def _sparse(x):
    """Two entries, in a dense shape that is `x`'s."""
    corners = tf.eye(2, x.shape.rank, dtype=tf.int64)[::-1]
    return tf.SparseTensor(corners, tf.gather_nd(x, corners), tf.shape(x, tf.int64))


def _array(x):
    return tf.TensorArray(x.dtype, tf.shape(x)[0], element_shape=x.shape[1:]).unstack(x)


def _list(x):
    return tf.raw_ops.TensorListFromTensor(tensor=x, element_shape=x.shape[1:])


def _stacked(handle, x):
    return tf.raw_ops.TensorListStack(
        input_handle=handle, element_shape=x.shape[1:], element_dtype=x.dtype
    )


def _per_sample(x):
    return tf.ones(tf.shape(x)[:1], tf.int32)


def _long(x):
    """The length of a vector."""
    (length,) = x.shape
    return length


def _from_a_length(library):
    """The functions that take no tensor, but make one of any size."""
    side = lambda x: math.isqrt(x.shape.num_elements()) + 1  # noqa: E731
    return {
        "arange": lambda x: library.arange(_long(x)),
        "eye": lambda x: library.eye(side(x)),
        "tri": lambda x: library.tri(side(x)),
        "geomspace": lambda x: library.geomspace(1.0, 2.0, _long(x)),
        "linspace": lambda x: library.linspace(1.0, 2.0, _long(x)),
        "logspace": lambda x: library.logspace(1.0, 2.0, _long(x)),
    }


def _block_lstm(op, x):
    width = x.shape[-1]
    state, peephole = x[0], tf.ones([width])
    return op(
        seq_len_max=1,
        x=x,
        cs_prev=state,
        h_prev=state,
        w=tf.ones([2 * width, 4 * width]),
        b=tf.ones([4 * width]),
        **dict.fromkeys(["wci", "wcf", "wco"], peephole),
    )


def _ctc(op, x):
    return op(
        inputs=x,
        labels_indices=[[0, 0]],
        labels_values=[0],
        sequence_length=_per_sample(x[0]),
    ).loss


def _ragged(x):
    return tf.RaggedTensor.from_uniform_row_length(x, 2)


OF_KERAS_OPS = {
    "einsum": lambda x: keras.ops.einsum("...a,...a->...", x, x),
    "stack": lambda x: keras.ops.stack([x, x]),
    "depth_to_space": lambda x: keras.ops.depth_to_space(tf.concat([x] * 4, -1), 2),
    "extract_patches": lambda x: keras.ops.image.extract_patches(x, 2),
    "extract_patches_3d": lambda x: keras.ops.image.extract_patches_3d(x, 2),
    "crop_images": lambda x: keras.ops.image.crop_images(x, 1, 1, 1, 1),
    "pad_images": lambda x: keras.ops.image.pad_images(x, 1, 1, 1, 1),
    "fft": lambda x: keras.ops.fft((x, x)),
    "fft2": lambda x: keras.ops.fft2((x, x)),
    "ifft2": lambda x: keras.ops.ifft2((x, x)),
    "irfft": lambda x: keras.ops.irfft((x, x)),
    "get_item": lambda x: keras.ops.get_item(x, -1),
    "scatter": lambda x: keras.ops.scatter([[0]], x[:1], keras.ops.shape(x)),
    "scatter_update": lambda x: keras.ops.scatter_update(x, [[0]], x[:1]),
    "sparse_categorical_crossentropy": lambda x: keras.ops.sparse_categorical_crossentropy(
        tf.zeros_like(x[..., 0], tf.int32), x
    ),
    "unravel_index": lambda x: keras.ops.unravel_index([1], keras.ops.shape(x)),
    "view_as_complex": lambda x: keras.ops.view_as_complex(x[..., :2]),
    **_from_a_length(keras.ops),
    **{
        name: lambda x, name=name: getattr(keras.ops, name)(_long(x))
        for name in ("blackman", "hamming", "hanning")
    },
    "kaiser": lambda x: keras.ops.kaiser(_long(x), 2.0),
    "associative_scan": lambda x: keras.ops.associative_scan(keras.ops.add, x, axis=-1),
    "ctc_decode": lambda x: keras.ops.ctc_decode(x, _per_sample(x)),
    "ctc_loss": lambda x: keras.ops.ctc_loss(
        _per_sample(x)[:, None], x, _per_sample(x), _per_sample(x)
    ),
    "custom_gradient": lambda x: keras.ops.custom_gradient(lambda y: (y, lambda *dy, **_: dy))(x),
    "fold": lambda x: keras.ops.fold(x, (1, 15), (1, 8)),
    "istft": lambda x: keras.ops.istft((x, x), 14, 7, 14),
    "lu_factor": lambda x: keras.ops.lu_factor(tf.reshape(x, [x.shape[1]] * 2 + [-1])[..., 0]),
    "map_coordinates": lambda x: keras.ops.image.map_coordinates(x, tf.ones([x.shape.rank, 2]), 1),
    "meshgrid": lambda x: keras.ops.meshgrid(x, tf.ones([2])),
    "multi_hot": lambda x: keras.ops.multi_hot(tf.cast(x, tf.int32), 3),
    "rearrange": lambda x: keras.ops.rearrange(x, "a b c -> (a b) c"),
    "reconstruct_patches": lambda x: keras.ops.image.reconstruct_patches(
        keras.ops.image.extract_patches(x, 2), 2, tuple(x.shape[1:3])
    ),
    "scale_and_translate": lambda x: keras.ops.image.scale_and_translate(
        x, x.shape, tf.ones([2]), tf.ones([2]), (1, 2), "linear"
    ),
    "vectorized_map": lambda x: keras.ops.vectorized_map(keras.ops.mean, x),
}
OF_NUMPY = {
    **_from_a_length(tnp),
    **{
        name: lambda x, name=name: getattr(tnp, name)(x)
        for name in ("atleast_1d", "atleast_2d", "atleast_3d")
    },
    "broadcast_arrays": lambda x: tnp.broadcast_arrays(x, x[:1]),
    "einsum": lambda x: tnp.einsum("...a,...a->...", x, x),
    "ix_": lambda x: tnp.ix_(x, x[:2]),
    "meshgrid": lambda x: tnp.meshgrid(x, tf.ones([2])),
}
OF_GRADIENTS = {
    "EnsureShape": lambda x: tf.ensure_shape(x, x.shape),
    "Fill": lambda x: tf.fill(tf.shape(x), tf.reduce_sum(x)),
    "IdentityN": lambda x: tf.identity_n([x, x]),
    "FractionalMaxPool": lambda x: tf.nn.fractional_max_pool(x, 1.5),
    "MatrixSolve": lambda x: tf.linalg.solve(x, x),
    "MatrixSolveLs": lambda x: tf.linalg.lstsq(x, x),
    "MatrixTriangularSolve": lambda x: tf.linalg.triangular_solve(x, x),
    "RFFT": tf.signal.rfft,
    "RFFT2D": tf.signal.rfft2d,
    "IRFFT": lambda x: tf.signal.irfft(tf.complex(x, x)),
    "IRFFT2D": lambda x: tf.signal.irfft2d(tf.complex(x, x)),
    "RandomGamma": lambda x: tf.random.gamma([], x),
    "StatelessRandomGammaV3": lambda x: tf.random.stateless_gamma(tf.shape(x), [1, 2], x),
    "ScaleAndTranslate": lambda x: tf.image.resize(x, [9, 9], "lanczos3"),
    "RaggedGather": lambda x: tf.gather(_ragged(x), [1]).values,
    "RaggedTensorToTensor": lambda x: _ragged(x).to_tensor(),
    "SparseAdd": lambda x: tf.sparse.add(_sparse(x), _sparse(x)).values,
    "SparseDenseCwiseMul": lambda x: (_sparse(x) * x).values,
    "SparseDenseCwiseDiv": lambda x: (_sparse(x) / x).values,
    "SparseReduceSum": lambda x: tf.sparse.reduce_sum(_sparse(x), -1),
    "SparseReorder": lambda x: tf.sparse.reorder(_sparse(x)).values,
    "SparseSoftmax": lambda x: tf.sparse.softmax(_sparse(x)).values,
    "SparseTensorDenseAdd": lambda x: tf.sparse.add(_sparse(x), x),
    "TensorListConcatV2": lambda x: _array(x).concat(),
    "TensorListGather": lambda x: _array(x).gather([1]),
    "TensorListGetItem": lambda x: _array(x).read(1),
    "TensorListSetItem": lambda x: _array(x).write(1, x[0]).stack(),
    "TensorListStack": lambda x: _array(x).stack(),
    "TensorListPushBack": lambda x: _stacked(
        tf.raw_ops.TensorListPushBack(input_handle=_list(x), tensor=x[0]), x
    ),
    "TensorListPopBack": lambda x: tf.raw_ops.TensorListPopBack(
        input_handle=_list(x), element_shape=x.shape[1:], element_dtype=x.dtype
    ),
    "TensorListResize": lambda x: _stacked(
        tf.raw_ops.TensorListResize(input_handle=_list(x), size=2), x
    ),
    "TensorListScatterIntoExistingList": lambda x: _array(x).scatter([1], x[:1]).stack(),
    "AccumulateNV2": lambda x: tf.raw_ops.AccumulateNV2(inputs=[x, x], shape=x.shape),
    "BandedTriangularSolve": lambda x: tf.linalg.banded_triangular_solve(x, x),
    "BlockLSTM": partial(_block_lstm, tf.raw_ops.BlockLSTM),
    "BlockLSTMV2": partial(_block_lstm, tf.raw_ops.BlockLSTMV2),
    "CTCLoss": partial(_ctc, tf.raw_ops.CTCLoss),
    "CTCLossV2": partial(_ctc, tf.raw_ops.CTCLossV2),
    "Digamma": tf.math.digamma,
    "Eig": lambda x: tf.abs(tf.linalg.eigvals(x)),
    "FractionalAvgPool": lambda x: tf.nn.fractional_avg_pool(x, [1, 1.5, 1.5, 1], seed=1),
    "ParallelDynamicStitch": lambda x: tf.raw_ops.ParallelDynamicStitch(
        indices=[tf.range(tf.shape(x)[0])], data=[x]
    ),
    "PlaceholderWithDefault": lambda x: tf.compat.v1.placeholder_with_default(x, x.shape),
    "RaggedTensorToSparse": lambda x: _ragged(x).to_sparse().values,
    "SparseFillEmptyRows": lambda x: tf.sparse.fill_empty_rows(_sparse(x), 0.0)[0].values,
    "SparseMatMul": lambda x: tf.raw_ops.SparseMatMul(a=x, b=x, transpose_a=True),
    "SparseSlice": lambda x: (
        tf.sparse.slice(_sparse(x), [0] * x.shape.rank, tf.shape(x, tf.int64)).values
    ),
    "StatelessParameterizedTruncatedNormal": lambda x: (
        tf.random.stateless_parameterized_truncated_normal(tf.shape(x), [1, 2], x)
    ),
    "TridiagonalSolve": lambda x: tf.linalg.tridiagonal_solve(x[..., :3, :], x[..., 0, :]),
}


def _of_layers(library):
    layers = library.layers
    merges = "add", "average", "concatenate", "maximum", "minimum", "multiply", "subtract"
    return {
        **{name: lambda x, name=name: getattr(layers, name)([x, x]) for name in merges},
        "dot": lambda x: layers.dot([x, x], -1),
        "Lambda": lambda x: layers.Lambda(tf.square)(x),
        "HashedCrossing": lambda x: layers.HashedCrossing(8)((x, x)),
    }


BY_GROUP = {
    "keras.ops": OF_KERAS_OPS,
    "keras.layers": _of_layers(keras),
    "keras.losses": {
        "categorical_generalized_cross_entropy": lambda x: (
            keras.losses.categorical_generalized_cross_entropy(_per_sample(x), x, 0.5)
        )
    },
    "tf_keras.layers": _of_layers(tf_keras),
    "tf.experimental.numpy": OF_NUMPY,
    "gradients": OF_GRADIENTS,
}
