"""The manual's figures for the elementwise ops are those of the installed overlay."""

from benchmarks import elementwise
from commands import ROOT


def test_the_manual_has_the_counts(monkeypatch):
    monkeypatch.chdir(ROOT)
    assert elementwise.table() in (ROOT / "docs/overlay.md").read_text()
