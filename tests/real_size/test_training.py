"""The GAN trains above 2^31 elements."""

import pytest

from children import COMMAND, run, simulate


@pytest.mark.long
@pytest.mark.parametrize("keras", [2, 3])
def test_demo_at_the_reported_batch(keras):
    """test_readme.py runs it at its default."""
    said = run(COMMAND, "demo", f"--keras={keras}", "--batch=1024").stdout
    print(said)
    assert "PASS: batch 1024 agrees" in said
    assert "Conv2DBackpropFilter above the limit" in said
    assert "exceeds the tolerance" in said


@pytest.mark.long
@pytest.mark.parametrize("keras", [2, 3])
def test_halving_the_batch_on_an_18_gib_card_ends_above_the_limit(keras):
    script = f"import back_off; back_off.train({keras}, 10240)"
    child = simulate(script, "--memory=18", TF_FORCE_GPU_ALLOW_GROWTH="false")
    # 1280 fits if the largest tensor is freed before its gradient is allocated.
    assert int(child.stdout) in (640, 1280)
