"""`--defer` shows a missing wait, an early free and a host's access; `--registers` true counts."""

import json
import re
import subprocess
from pathlib import Path

import pytest

from benchmarks import machine_code
from children import COMMAND, host_environment, needs_no_gpu, python, run, simulate
from evidence import images
from evidence.bundle import LIBRARY
from tf_int64 import ops
from tf_int64_sim import launcher, library, toolchain
from tf_int64_verify import schedule

pytestmark = needs_no_gpu

TWO_STREAMS = """
    import ctypes
    from raw_cuda import *
    use_device(0)
    first, second = (make(cuda.cuStreamCreate, 1) for _ in range(2))
    event, pool = make(cuda.cuEventCreate, 0), make(cuda.cuDeviceGetDefaultMemPool, 0)
    source, target = make(cuda.cuMemAllocFromPoolAsync, Size(4), pool, first), allocate(4)

    def order(earlier, later):
        cuda.cuEventRecord(event, earlier), cuda.cuStreamWaitEvent(later, event, 0)

    cuda.cuMemsetD32Async(source, 7, Size(1), first)
    {before}
    cuda.cuMemcpyDtoDAsync_v2(target, source, Size(4), second)
    {after}
    cuda.cuMemFreeAsync(source, first)
    status = cuda.cuStreamSynchronize({waited}) or cuda.cuCtxSynchronize()
    print(f"error {{status}}" if status else read(target, 1))
"""
WAITS = {"before": "order(first, second)", "after": "order(second, first)"}


@pytest.mark.parametrize(
    ("changes", "deferred"),
    [
        ({"waited": "first"}, "[7]"),
        ({"waited": "second"}, "[7]"),
        ({"waited": "second", "before": ""}, "[0]"),
        ({"waited": "first", "after": ""}, "error 1"),
    ],
    ids=["ordered", "ordered, the other first", "read too early", "freed too early"],
)
def test_a_race_between_two_streams_shows_only_when_deferred(changes, deferred):
    script = TWO_STREAMS.format(**WAITS | changes)
    assert simulate(script, "--defer").stdout.strip() == deferred
    assert simulate(script).stdout.strip() == "[7]"


def test_the_host_may_not_touch_device_memory():
    script = """
    from raw_cuda import *
    use_device(0)
    memory = allocate(4)
    print(read(memory, 1), flush=True)
    print(ctypes.c_int.from_address(memory.value).value)
    """
    child = simulate(script, "--defer", check=False)
    assert child.returncode and child.stdout == "[0]\n"
    assert "the host's code touches device memory" in child.stderr


@pytest.mark.parametrize("removed", [None, "cuCtxSynchronize"])
def test_it_catches_the_removal_of_our_wait_for_earlier_work(removed, tmp_path):
    """The wait is removed by a driver that has an empty function in its place."""
    source = f'extern "C" int {removed or "unused"}() {{ return 0; }}'
    link = "-Wl,--no-as-needed", library.folder() / "libsimulator.so"
    output = "-o", tmp_path / "libcuda.so.1"
    command = *toolchain.compiler(), "-shared", "-xc++", "-", "-xnone", *link, *output
    subprocess.run(command, input=source, text=True, check=True)
    machine = launcher.Machine(memory_gib=4, defer=True)
    environment = launcher.environment(machine, host_environment())
    environment["LD_LIBRARY_PATH"] = f"{tmp_path}:{environment['LD_LIBRARY_PATH']}"
    script = """
    import numpy as np
    from tf_int64 import ops
    from tf_int64_verify import device
    x, out = device.Buffer((100,), "float16"), device.Buffer((), "float16")
    device.fill(x, 0x40)  # Each is 2.125.
    print(device.read(ops.sum(x, out=out), np.arange(1), "float16")[0])
    """
    said = run(*python(script), TF_INT64_DISABLE="1", **environment).stdout
    assert said == ("0.0\n" if removed else "212.5\n")


@pytest.mark.parametrize("allocator", ["", "cuda_malloc_async"])
@pytest.mark.parametrize(
    "options",
    [
        ["--mode=eager", *schedule.PLANS_AND_KERNELS.values(), "TopKV2", "StatefulUniform"],
        pytest.param([], marks=pytest.mark.long),
    ],
    ids=["each plan and kernel", "all"],
)
def test_the_small_cases_have_no_race(options, allocator):
    simulator = COMMAND, "sim", "--memory=4", "--gpus=2", "--defer", "--registers", "--"
    variables = {"TF_GPU_ALLOCATOR": allocator} if allocator else {}
    child = run(*simulator, COMMAND, "verify", "--size=small", "--json", *options, **variables)
    assert {row["status"] for row in json.loads(child.stdout)["results"]} == {"right"}


def test_the_log_has_the_registers_that_ptxas_reports(tmp_path):
    script = """
    from tf_int64 import ops
    from tf_int64_verify.device import Buffer
    given, out = (Buffer((1, side, side, 64), "float16") for side in (8, 4))
    ops.resize_nearest_grad(given, (4, 4), out=out)
    """
    simulate(script, "--registers", f"--log={tmp_path / 'log'}", TF_INT64_DISABLE="1")
    kernel, count = re.fullmatch(
        r"(\w+) .* with (\d+) registers .*\n", (tmp_path / "log").read_text()
    ).groups()
    shipped = images.images_in(Path(ops.__file__).with_name(LIBRARY))
    (tmp_path / "ptx").write_bytes(
        next(x.code for x in shipped if x.is_ptx and kernel.encode() in x.code)
    )
    assert int(count) == machine_code.assemble(tmp_path / "ptx", kernel).registers != 32


def test_a_block_whose_registers_do_not_fit_is_refused():
    script = """
    from raw_cuda import *
    use_device(0)
    # Each of 100 values must stay in a register until the last has been loaded.
    loads = "".join(f"ld.volatile.global.u32 %v{i}, [%rd0+{4 * i}];" for i in range(100))
    stores = "".join(f"st.volatile.global.u32 [%rd0+{4 * i}], %v{i};" for i in range(100))
    function = kernel(f".reg .b32 %v<100>; {loads} {stores}")
    print(launch(function, block=(512, 1, 1)), launch(function, block=(1024, 1, 1)))
    """
    assert simulate(script, "--registers").stdout == "0 701\n"
    assert simulate(script).stdout == "0 0\n"


def test_threads_may_record_one_event_at_once(tmp_path):
    """TensorFlow has one event for each stream, which every thread that waits for it records."""
    source, built = tmp_path / "record.cc", tmp_path / "record.so"
    source.write_text(
        'extern "C" void repeat(int (*record)(void*, void*), void* event, void* stream) {'
        "  for (int i = 0; i < 1000000; ++i) record(event, stream); }"
    )
    run(*toolchain.compiler(), "-shared", "-fPIC", source, "-o", built)
    script = f"""
    import ctypes, threading
    from raw_cuda import *
    use_device(0)
    arguments = cuda.cuEventRecord, make(cuda.cuEventCreate, 0), make(cuda.cuStreamCreate, 1)
    repeat = ctypes.CDLL({str(built)!r}).repeat
    threads = [threading.Thread(target=repeat, args=arguments) for _ in range(4)]
    for step in threading.Thread.start, threading.Thread.join:
        list(map(step, threads))
    print(cuda.cuEventSynchronize(arguments[1]))
    """
    assert simulate(script).stdout == "0\n"
