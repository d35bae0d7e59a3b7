"""`tf-int64 demo`: one checked training step of a GAN whose largest tensor is above 2^31."""
