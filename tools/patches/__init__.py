"""Keeps the series, audits TensorFlow trees and builds the patched wheel. Standard library only."""

from .. import ROOT

PATCHES = ROOT / "patches"
