"""Compiles the patched files against the stock wheel, into a library that replaces its kernels."""
