"""Ops whose stock kernels are right at any size."""
