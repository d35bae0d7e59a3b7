"""Ops that read or write at given indices."""
