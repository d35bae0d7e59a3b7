"""The patch series for TensorFlow's source, and the tools that keep and prove it."""
