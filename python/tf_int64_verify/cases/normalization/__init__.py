"""Batch norm, local response normalization and softmax."""
