"""The benchmark: its arithmetic, its verdicts, and the targets that can be counted. No timing."""

import json
import sys
from xml.etree import ElementTree

import numpy as np
import pytest
import tensorflow as tf

from benchmarks import parts, report, timing
from benchmarks.kernel_cases import CASES
from benchmarks.machine_code import MachineCode
from benchmarks.timing import Ratio
from children import ON_GPU, TESTS, needs_no_gpu, python, run
from tf_int64_sim import launcher

#: One for each of our kernels that a model commonly meets.
COUNTED_IN_CI = "NHWC to NCHW", "Tile", "Upsample", "Its gradient", "Sum each row", "Gather rows"
COUNTED_IN_CI += "Transpose 50,257 columns", "Upsample, 3 channels", "Its gradient, 3 channels"
COUNTED_IN_CI += "Sum each row of 50,257", "Gather rows of 50,257"


def on_counting_simulator(script, folder):
    """What the script prints. $LOG names the simulator's log."""
    machine = launcher.Machine(kernels="count", log=folder / "log")
    machine.log.touch()
    settings = {"LOG": str(machine.log), "TF_GPU_ALLOCATOR": "cuda_malloc"}
    settings = launcher.environment(machine) | settings | {"PYTHONPATH": str(TESTS.parent)}
    return run(*python(script), **settings).stdout


def test_a_comparison_warms_up_takes_turns_and_drops_outliers():
    calls, times = [], iter([99, 99, 4, 4, 400, 4, 4])
    first, second = lambda: calls.append("a") or next(times), lambda: calls.append("b") or 2
    assert timing.compare(first, second, 5, scale=3) == Ratio(6, 6, 6)
    assert "".join(calls) == "ababbaabbaabba"


def test_a_kernel_is_held_to_a_copy_and_to_pytorch():
    ours = dict.fromkeys(CASES, Ratio(0.92, 0.93, 0.94))
    torch = dict.fromkeys(CASES, "failed: too large")
    slow, beaten, failed, *_ = CASES
    ours |= {slow: Ratio(0.8, 0.89, 0.95), failed: "failed: <no memory>"}
    torch[beaten] = Ratio(0.97, 0.98, 0.99)
    section = report.of_ratios("Kernels", parts.kernel_figures(ours, {"PyTorch": torch}, False))
    assert [x.name for x in section.figures if x.misses] == [slow, beaten, failed]
    assert section.has_miss and section.text.count("MISSED") == 3
    bars = ElementTree.fromstring(report.plot("A <GPU>", [section])).findall("{*}rect[@x]")
    assert [bar.get("fill") for bar in bars].count("#c44") == 2


@pytest.mark.parametrize(
    ("registers", "threads", "shared", "occupancy"),
    [
        (32, 256, 0, 1),
        (40, 256, 0, 0.75),
        (64, 256, 0, 0.5),
        (16, 32, 0, 0.5),
        (8, 256, 40960, 0.5),
    ],
)
def test_occupancy(registers, threads, shared, occupancy):
    assert MachineCode(registers, 0, False).occupancy(threads, shared) == occupancy


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("peer", ["numpy", "torch"])
def test_a_peer_is_given_the_same_work(peer, name):
    """NumPy stands in for CuPy."""
    library, case = pytest.importorskip(peer), CASES[name]
    source, result = case.shapes(2**19)
    x = np.random.default_rng(0).integers(4, size=source).astype("float32")
    ours = case.ours(tf.identity(x), None, result)
    given = library.asarray(x), library.empty(result, dtype=library.float32)
    theirs = (case.in_torch if peer == "torch" else case.in_cupy)(library, *given)
    np.testing.assert_array_equal(np.asarray(theirs), ours.numpy(), strict=True)


@needs_no_gpu
def test_one_command_checks_and_times_the_kernels_without_tensorflow(tmp_path):
    (tmp_path / "tensorflow.py").write_text("raise SystemExit('TensorFlow was imported')")
    bench = TESTS.parent / "build.sh", "bench", "kernels", "--out", tmp_path
    said = run(*ON_GPU, *bench, PYTHON=sys.executable, PYTHONPATH=str(tmp_path)).stdout
    page = (tmp_path / "bench.md").read_text()
    assert " right\n" in said and "says nothing of speed" in page and ": met" not in page
    assert all(name in page and name in (tmp_path / "bench.svg").read_text() for name in CASES)


@pytest.mark.parametrize(
    "names", [COUNTED_IN_CI, pytest.param((), marks=pytest.mark.long)], ids=["common", "all"]
)
def test_our_kernels_meet_the_counted_targets_and_stocks_do_not(names):
    found = parts.count(*names)
    assert {name: report.count_misses(x) for name, x in found.items()} == {x: [] for x in found}
    assert report.count_misses(found["Tile"] | {"ours": found["Tile"]["wide"]})


def test_batch_norm_reads_its_input_twice():
    """The least traffic is one read and one write."""
    assert parts.count("Batch norm")["Batch norm"]["ours"]["traffic"] < 1.55


def test_batch_norm_of_one_channels_first_sample_reads_it_twice(tmp_path):
    script = """
    import os, tensorflow as tf, tf_int64
    from benchmarks import launch_log
    x, scale = tf.raw_ops.Empty(shape=[1, 64, 2**13, 2**13], dtype=tf.half), tf.ones([64])
    log = open(os.environ["LOG"])
    log.read()
    tf.compat.v1.nn.fused_batch_norm(x, scale, scale, data_format="NCHW")
    kernels = launch_log.counted_kernels(log.read().splitlines())
    print(sum(sum(kernel["bytes_by_width"]) for kernel in kernels) / 2**33)
    """
    reads_and_writes = float(on_counting_simulator(script, tmp_path))
    assert 3 < reads_and_writes < 3.1


@pytest.mark.long
def test_a_cut_at_2_to_the_32_neither_copies_nor_waits(tmp_path):
    script = """
    import json, os, tensorflow as tf, tf_int64
    from benchmarks.cuts import OPS
    x = tf.raw_ops.Empty(shape=[2**16, 32, 32, 64], dtype=tf.half)
    weights, log = tf.raw_ops.Empty(shape=[3, 3, 64, 64], dtype=tf.half), open(os.environ["LOG"])
    found = {}
    for name, op in (OPS | {"control": lambda x, _: float(tf.reduce_max(x[:1]))}).items():
        for _ in range(2):  # The first call tunes.
            log.read()
            op(x, weights)
        found[name] = [line.split()[0] for line in log if not line.startswith("counts")]
    print(json.dumps(found))
    """
    found = json.loads(on_counting_simulator(script, tmp_path))
    assert "copy" in found.pop("control")
    for name, calls in found.items():
        assert len(calls) >= 4, name
        assert not [x for x in calls if x == "wait" or x.startswith("copy")], name
