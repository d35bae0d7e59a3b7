"""The series' patches to TensorFlow's Python, alone and under the package's other corrections."""

import os
import subprocess
import sys

import pytest

from commands import ROOT

pytestmark = pytest.mark.sample
# The walk traces each call at its real size, and raises if an int32 in its graph would wrap.
WALK = """
import sys
import tensorflow as tf
from int32_scenes import SCENES
from tf_int64 import _fixes
from tf_int64._fixes.shape_walk import walk

names = sys.argv[1:]
if names:
    # Their results have a long axis, and only the package can start a gradient from one.
    for name, call in {
        "boolean_mask": lambda x: tf.boolean_mask(x, x > 0),
        "repeat_with_axis": lambda x: tf.repeat(x, 2),
    }.items():
        SCENES[name] = call, SCENES[name][1]
else:
    _fixes.apply()
for name in names or SCENES:
    call, shape = SCENES[name]
    for dynamic in [False, True][: 1 + (shape[0] < 2**31)]:
        walk(call, [tf.TensorSpec(shape)], dynamic)
    print(name)
"""
IN_SERIES = [
    *("Generator._prepare_key_counter", "_BatchGatherGrad", "_GatherV2Grad", "_MeanGrad"),
    *("_ProdGrad", "_ReshapeGrad", "_TopKGrad", "ops.bincount_ops.bincount", "boolean_mask"),
    *("clip_by_average_norm", "losses_impl._num_elements", "mean", "per_image_standardization"),
    *("repeat_with_axis", "tensordot"),
]


def without_package(script, *arguments):
    variables = {"TF_INT64_DISABLE": "1", "CUDA_VISIBLE_DEVICES": "", "PYTHONPATH": ROOT / "tests"}
    command = sys.executable, "-B", "-c", script, *arguments
    child = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    assert child.returncode == 0, child.stdout + child.stderr[-3000:]
    return child.stdout


def walked(*names):
    return without_package(WALK, *names).split()


def test_no_count_wraps_without_the_package():
    assert walked(*IN_SERIES) == IN_SERIES


def test_the_packages_other_corrections_fit_the_patched_source():
    assert set(walked()) > set(IN_SERIES)


PACKS = """
import numpy as np, tensorflow as tf
from tensorflow.python.distribute import collective_util, cross_device_ops, cross_device_utils

def by_packer(*gradients):
    packer = cross_device_ops._ConcatAndSplitPacker(num_packs=2)
    (packs,) = packer.pack([[(x, None) for x in gradients]])
    (unpacked,) = packer.unpack([list(packs)])
    return [x for x, _ in unpacked]

def by_collective(*gradients):
    keys, options = cross_device_utils.CollectiveKeys(), collective_util.Options()
    launcher = cross_device_utils.CollectiveReplicaLauncher(1, 1, keys, "/CPU:0", options)
    launcher.all_reduce = lambda x, *_: x  # There is one replica.
    return launcher.batch_all_reduce([list(gradients)])

large, small = np.zeros((2**21 + 1, 1024), np.uint8), np.uint8([[1, 2, 3]])
large[-1] = 7
last = lambda *x: [tf.gather(y, tf.shape(y)[0] - 1) for y in CALL(*x)]
for shapes in [large.shape, small.shape], [[None, None]] * 2:
    traced = tf.function(last, [tf.TensorSpec(x, tf.uint8) for x in shapes], autograph=False)
    assert [x.numpy().tolist() for x in traced(large, small)] == [[7] * 1024, [1, 2, 3]]
"""


@pytest.mark.large
@pytest.mark.parametrize("call", ["by_packer", "by_collective"])
def test_an_all_reduce_packs_a_gradient_above_2_31(call):
    without_package(PACKS.replace("CALL", call))
