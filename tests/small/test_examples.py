"""The examples, and a long run of training, at a lowered threshold."""

import importlib

import keras
import numpy as np
import pytest

import checking
from on_device import soft_placement, split_at

#: The threshold, and ops that the example is there for.
EXAMPLES = {
    "transducer": (20_000, {"AddV2", "Tanh", "TanhGrad", "MatMul", "Sum"}),
    "language_model": (400_000, {"SparseSoftmaxCrossEntropyWithLogits"}),
    "unet_3d": (60_000, {"Conv3D", "Conv3DBackpropFilterV2", "MaxPool3D", "MaxPool3DGrad"}),
    "embedding": (20_000, {"RandomUniform"}),
    "sparse_features": (20_000, {"SparseToDense"}),
    "speech": (4000, {"RFFT", "CTCLossV2"}),
    "gaussian_processes": (20_000, {"Cholesky", "MatrixTriangularSolve"}),
}


@pytest.mark.parametrize("name", EXAMPLES)
def test_example(name):
    threshold, ops = EXAMPLES[name]
    with soft_placement(), split_at(threshold) as events:
        assert importlib.import_module(name).run(small=True) <= checking.TOLERANCE
    assert {event.op for event in events} >= ops


def test_200_steps_follow_the_loss_curve_of_the_stock_kernels():
    images = checking.normal(0, 16, 6, 6, 2)
    targets = images.max((1, 2)) - images[:, 0, 0]

    def curve(threshold):
        keras.utils.set_random_seed(1)
        layers = keras.layers
        with soft_placement(), split_at(threshold) as events:
            model = keras.Sequential([layers.Conv2D(8, 3, padding="same", activation="tanh")])
            for layer in layers.UpSampling2D(), layers.AveragePooling2D(4), layers.Flatten():
                model.add(layer)
            model.add(layers.Dense(2))
            model.compile(keras.optimizers.SGD(0.02, momentum=0.5), "mse", jit_compile=False)
            losses = [
                model.reset_metrics() or model.train_on_batch(images, targets) for _ in range(200)
            ]
        return np.array(losses), {event.op for event in events}

    (stock, untouched), (ours, cut) = curve(None), curve(3000)
    assert not untouched and cut >= {"Conv2D", "Conv2DBackpropFilter", "TanhGrad", "AvgPoolGrad"}
    assert stock[-1] < stock[0] / 100
    np.testing.assert_allclose(ours, stock, rtol=0.01)
