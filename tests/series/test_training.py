"""The GAN trains above 2^31 elements on the overlay, and dies on stock 2.14.1."""

import re

from commands import tf_int64


def test_the_overlay_agrees_with_the_oracle():
    child = tf_int64("demo")
    print(child.stdout)
    assert child.returncode == 0, child.stdout + child.stderr
    assert int(re.search(r"PASS: batch (\d+) agrees", child.stdout)[1]) >= 537
    assert "exceeds the tolerance" in child.stdout


def test_stock_dies():
    child = tf_int64("demo", "--stock")
    assert child.returncode == 1 and "Check failed: work_element_count" in child.stdout
