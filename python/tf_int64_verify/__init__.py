"""`tf-int64 verify`: op cases with independent oracles. The test suite runs the same ones."""
