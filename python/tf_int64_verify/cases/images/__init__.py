"""Resizing, cropping, colors and object detection."""
