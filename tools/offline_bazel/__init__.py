"""Has Bazel analyse and compile the patched tree's kernels, with no network and no CUDA toolkit."""
