"""A simulated program stays within its share of the host, and learns when the host is full."""

import pytest

from children import COMMAND, host_environment, python, run
from tf_int64_sim import allowance, launcher

PEAK = """
    import re
    print(int(re.search(r"VmHWM:\\s+(\\d+)", open("/proc/self/status").read())[1]) / 2**20)
"""
# Each of 2^19 threads adds to the first word of a page of its own: 2 GiB in all.
ADD_TO_PAGES = """
    from raw_cuda import *
    use_device(0)
    PAGES, PAGE = 2**19, 4096

    def add_to_pages(pointer, factor):
        body = f'''
            mov.u32 %r1, %ctaid.x; mov.u32 %r2, %tid.x; mad.lo.u32 %r1, %r1, 64, %r2;
            mad.wide.u32 %rd1, %r1, {PAGE}, %rd0; ld.global.u32 %r3, [%rd1];
            mad.lo.u32 %r3, %r1, {factor}, %r3; st.global.u32 [%rd1], %r3;'''
        assert launch(kernel(body), pointer, grid=(PAGES // 64, 1, 1), block=(64, 1, 1)) == 0

    def first_words(pointer):
        return [read(Size(pointer.value + PAGE * page), 1)[0] for page in range(0, PAGES, 61)]
"""


def peak_gib(script, *options):
    child = run(COMMAND, "sim", *options, "--", *python(script + PEAK))
    return float(child.stdout), child.stderr


def without_disk(script, **keywords):
    environment = launcher.environment(launcher.Machine(), host_environment())
    # The process's own bound, with no room to exceed it.
    limits = {"GAUGES": f"{2**30} -1024 VmRSS: /proc/self/status", "OVERDRAFT": str(2**27)}
    limits |= {"DISK": str(2**32), "DISK_LIMIT": "0"}
    environment |= {f"_TF_INT64_SIM_{name}": value for name, value in limits.items()}
    return run(*python(script + PEAK), **keywords, **environment)


def test_an_unused_card_costs_the_host_nothing():
    script = """
    import tensorflow as tf
    assert "GPU" in (tf.ones([8]) + 1).device
    """
    usual = "env", "-u", "TF_FORCE_GPU_ALLOW_GROWTH"
    assert float(run(*usual, COMMAND, "sim", "--", *python(script + PEAK)).stdout) < 1.5


def test_values_beyond_the_share_go_to_disk_and_stay_right():
    """The peak is that of the first pass.

    Later ones map the file's cached pages, far more of them between two of the simulator's polls.
    The host can take those back at any time.
    """
    script = f"""
    memory = allocate(PAGES * PAGE)
    add_to_pages(memory, 3){PEAK}
    add_to_pages(memory, 4)
    assert int(re.search(r"RssAnon:\\s+(\\d+)", open("/proc/self/status").read())[1]) < 2**20
    assert first_words(memory) == list(range(0, 7 * PAGES, 7 * 61))
    assert cuda.cuMemFree_v2(memory) == 0
    import glob, os
    assert not [x for x in glob.glob("/proc/self/fd/*") if "/memory-" in os.path.realpath(x)]
    """
    options = "--host-memory=1", "--disk=2"
    assert float(run(COMMAND, "sim", *options, "--", *python(ADD_TO_PAGES + script)).stdout) < 1.5


def test_memory_that_is_set_to_zero_again_is_given_back():
    script = """
    size = 2**28
    parts = [allocate(size) for _ in range(8)]
    for part in parts:
        assert cuda.cuMemsetD8_v2(part, 5, Size(size)) == 0
        assert cuda.cuMemsetD8_v2(part, 0, Size(size - 1)) == 0
    for part in parts:
        assert read(part, 1) + read(Size(part.value + size - 2), 2, np.uint8) == [0, 0, 5]
    """
    assert float(without_disk(ADD_TO_PAGES + script).stdout) < 1.4


def test_a_write_that_nothing_can_hold_ends_the_program_and_not_the_host():
    child = without_disk(ADD_TO_PAGES + "    add_to_pages(allocate(PAGES * PAGE), 1)", check=False)
    assert child.returncode == 87 and "neither the host nor the disk" in child.stderr


@pytest.mark.parametrize("allocator", ["", "cuda_malloc"])
def test_a_program_that_would_fill_the_host_can_catch_that_and_go_on(allocator):
    script = f"""
    import os
    os.environ["TF_GPU_ALLOCATOR"] = {allocator!r}
    import pytest, tensorflow as tf
    held = []
    with pytest.raises(tf.errors.ResourceExhaustedError):
        for number in range(1, 33):
            held.append(tf.fill([2**24], tf.constant(number, tf.float64)))
    assert 4 <= len(held) <= 20, len(held)
    assert [float(x[-1]) for x in held] == list(range(1, len(held) + 1))
    del held[2:]
    assert (held[0] + held[1])[-1] == 3
    """
    peak, said = peak_gib(script, "--host-memory=2", "--disk=0")
    assert peak < 2.4 and "tf-int64 sim --disk" in said


def test_memory_that_is_never_written_may_exceed_the_share():
    script = """
    memory = allocate(2**32)
    assert read(Size(memory.value + 2**32 - 4), 1) == [0]
    """
    assert peak_gib(ADD_TO_PAGES + script, "--host-memory=1", "--disk=0")[0] < 0.5


@pytest.mark.parametrize("kernels", ["skip", "count"])
def test_a_machine_that_computes_nothing_can_fill_its_card_on_any_host(kernels, monkeypatch):
    monkeypatch.setattr(allowance, "spare_disk", lambda: 0)
    environment = launcher.environment(launcher.Machine(kernels=kernels), host_environment())
    run(*python(ADD_TO_PAGES + "    allocate(2**36)"), **environment)
