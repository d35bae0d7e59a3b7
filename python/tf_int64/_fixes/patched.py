"""The functions whose int32 arithmetic the patch series corrects in TensorFlow's own source.

The package's corrections to them are written for the stock source, so they are left out there.
"""

from tensorflow.python.ops import array_ops

from .fix import Fix

_BY_MODULE = {
    "distribute.cross_device_ops": "_ConcatAndSplitPacker.pack",
    "distribute.cross_device_utils": "CollectiveReplicaLauncher.batch_all_reduce",
    "ops.array_grad": "_BatchGatherGrad _GatherV2Grad _GetBatchIndices _ReshapeGrad",
    "ops.array_ops": "boolean_mask repeat_with_axis",
    "ops.bincount_ops": "bincount",
    "ops.clip_ops": "clip_by_average_norm",
    "ops.image_ops_impl": "per_image_standardization",
    "ops.losses.losses_impl": "_num_elements",
    "ops.math_grad": "_MeanGrad _ProdGrad",
    "ops.math_ops": "tensordot",
    "ops.metrics_impl": "mean",
    "ops.stateful_random_ops": "Generator._prepare_key_counter",
}
_FUNCTIONS = {
    (f"tensorflow.python.{module}", name)
    for module, names in _BY_MODULE.items()
    for name in names.split()
}


def still_needed(fixes: list[Fix]) -> list[Fix]:
    # The version doesn't tell, since an earlier series had the same one and no such patches.
    if not hasattr(array_ops, "multiply_dims"):
        return fixes
    return [fix for fix in fixes if (fix.module, fix.name) not in _FUNCTIONS]
