"""A differential sweep: each plan against the stock kernel on the same device, on drawn calls."""
