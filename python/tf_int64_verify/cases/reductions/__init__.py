"""Reductions, scans, segments, selections and histograms."""
