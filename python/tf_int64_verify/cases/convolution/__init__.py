"""Convolutions, dilation and pooling."""
