"""The cases that this release of TensorFlow, or this machine, can't run."""

import functools

import tensorflow as tf
from tensorflow.python.framework import kernels

from tf_int64 import _release
from tf_int64_sim import launcher, library

from .registry import Case, FixedCase

#: The ops with cases that an older release lacks, or has no GPU kernel for.
_NEWER_OPS = {
    *("FFTND", "IFFTND", "IRFFTND", "RFFTND"),
    *("SparseSegmentMeanGradV2", "SparseSegmentSqrtNGradV2", "SparseSegmentSumGradV2"),
}


@functools.cache
def _has_gpu_kernel(op: str) -> bool:
    return any(x.device_type == "GPU" for x in kernels.get_registered_kernels_for_op(op).kernel)


def obstacle(case: Case | FixedCase) -> str | None:
    if case.op in _NEWER_OPS and not _has_gpu_kernel(case.op):
        return "this release has no GPU kernel for it"
    if not (isinstance(case, Case) and case.needs_two_gpus):
        return None
    if len(tf.config.list_logical_devices("GPU")) < 2:
        return "it takes two GPUs"
    minor = _release.MINORS[_release.minor_of(tf.__version__)]
    uses_nccl = case.needs_nccl or minor.always_starts_nccl
    if uses_nccl and launcher.is_active() and not library.has_nccl():
        return "this release's NCCL does not run on the simulator"
    return None
