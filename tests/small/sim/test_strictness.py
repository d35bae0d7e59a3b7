"""The simulator refuses what a device, cuDNN or cuBLAS refuses, and takes what they take."""

import pytest

from children import COMMAND, evaluate, run, simulate

INVALID_VALUE, OUT_OF_MEMORY, INVALID_CONTEXT, NO_BINARY, INVALID_HANDLE = 1, 2, 201, 209, 400
ILLEGAL_ADDRESS, MISALIGNED, LAUNCH_FAILED = 700, 716, 719
BAD_PARAM, NOT_SUPPORTED, EXECUTION_FAILED = 2000, 3000, 5000
BLAS_INVALID_VALUE, BLAS_EXECUTION_FAILED = 7, 13


SMALL = "[2, 3, 5, 5], [4, 3, 3, 3]"

# A call with a gap in it, a value that is taken, one that is not, and the status for that.
REFUSALS = {
    "grid x": ("launch(kernel(), grid=({}, 1, 1))", 3, 2**31, INVALID_VALUE),
    "grid y": ("launch(kernel(), grid=(1, {}, 1))", 65535, 65536, INVALID_VALUE),
    "grid z": ("launch(kernel(), grid=(1, 1, {}))", 65535, 65536, INVALID_VALUE),
    "empty grid": ("launch(kernel(), grid=({}, 1, 1))", 1, 0, INVALID_VALUE),
    "block size": ("launch(kernel(), block=(32, {}, 1))", 32, 33, INVALID_VALUE),
    "block z": ("launch(kernel(), block=(1, 1, {}))", 64, 65, INVALID_VALUE),
    "launch bounds": (
        "launch(kernel(bounds='.maxntid 64'), block=({}, 1, 1))",
        64,
        65,
        INVALID_VALUE,
    ),
    "shared size": ("launch(kernel(), shared={})", 49152, 49153, INVALID_VALUE),
    "misaligned load": (
        "launch(kernel('ld.global.v2.u32 {{%r1,%r2}}, [%rd0+{}];'))",
        8,
        4,
        MISALIGNED,
    ),
    "overrun": (
        "launch(kernel('st.global.u8 [%rd0+{}], 1;'), allocate(12))",
        11,
        12,
        ILLEGAL_ADDRESS,
    ),
    "underrun": ("launch(kernel('ld.u8 %h1, [%rd0+{}];'))", 0, -1, ILLEGAL_ADDRESS),
    "shared overrun": ("launch(kernel('st.shared.u32 [tile+{}], 1;'))", 252, 256, ILLEGAL_ADDRESS),
    "freed memory": (
        "(k := kernel('st.u8 [%rd0], 1;'), launch(k), p := allocate(8), {}, launch(k, p))[-1]",
        0,
        "cuda.cuMemFree_v2(p)",
        ILLEGAL_ADDRESS,
    ),
    "another GPU's memory": (
        "(p := allocate(8), use_device({}), launch(kernel('st.u8 [%rd0], 1;'), p))[-1]",
        0,
        1,
        ILLEGAL_ADDRESS,
    ),
    "trap": ("launch(kernel('{}'))", "", "trap;", LAUNCH_FAILED),
    "after a fault": (
        "(launch(kernel('ld.u8 %h1, [%rd0+{}];')), cuda.cuCtxSynchronize())[-1]",
        0,
        -1,
        ILLEGAL_ADDRESS,
    ),
    "wrong context": ("(k := kernel(), use_device({}), launch(k))[-1]", 0, 1, INVALID_HANDLE),
    "no context": (
        "(k := kernel(), p := allocate(8), {}, launch(k, p))[-1]",
        0,
        "cuda.cuCtxSetCurrent(None)",
        INVALID_CONTEXT,
    ),
    "another context's stream": (
        "(s := make(cuda.cuStreamCreate, 1), use_device({}), launch(kernel(), stream=s))[-1]",
        0,
        1,
        INVALID_HANDLE,
    ),
    "ours on the null stream": (
        "launch(kernel(name='tf_int64_x'), stream={})",
        "make(cuda.cuStreamCreate, 1)",
        None,
        INVALID_HANDLE,
    ),
    "machine code": (
        "cuda.cuModuleLoadData(ctypes.byref(Size()), {})",
        b"// PTX",
        b"\x7fELF",
        NO_BINARY,
    ),
    "card full": (
        "cuda.cuMemAlloc_v2(ctypes.byref(Size()), Size({}))",
        2**31,
        2**31 + 1,
        OUT_OF_MEMORY,
    ),
    "copy overrun": ("cuda.cuMemcpyHtoD_v2(allocate(8), bytes(9), Size({}))", 8, 9, INVALID_VALUE),
    "fill overrun": ("cuda.cuMemsetD8_v2(allocate(8), 0, Size({}))", 8, 9, INVALID_VALUE),
    "zero dimension": ("describe({}, 1, 1, 1)[1]", 1, 0, BAD_PARAM),
    "large descriptor": ("describe({}, 1, 2**10, 2**10)[1]", 2047, 2048, NOT_SUPPORTED),
    "average pooling batch": ("pool(2, {})", 65535, 65536, NOT_SUPPORTED),
    "pooling window": ("pool(0, 2, window={})", 1, 0, BAD_PARAM),
    "max pooling batch": ("pool(0, {})", 65535, 65536, NOT_SUPPORTED),
    "pooling shapes": ("pool(0, 2, out_batch={})", 2, 3, BAD_PARAM),
    "batch norm batch": ("batch_norm({}, training=True)", 880801, 880802, NOT_SUPPORTED),
    "inference batch": ("batch_norm({}, training=False)", 65535, 65536, NOT_SUPPORTED),
    "batch norm channels": ("batch_norm(2, True, channels={})", 1, 2, BAD_PARAM),
    "batch norm epsilon": ("batch_norm(2, True, epsilon={})", 0, -1, BAD_PARAM),
    "empty convolution": (
        "convolve([{0}, 3, 5, 5], [4, 3, 3, 3], [{0}, 4, 3, 3])",
        1,
        0,
        BAD_PARAM,
    ),
    "convolution shapes": (f"convolve({SMALL}, [2, 4, 3, {{}}])", 3, 4, BAD_PARAM),
    "convolution stride": (f"convolve({SMALL}, [2, 4, 3, 3], stride={{}})", 1, 0, BAD_PARAM),
    "convolution alignment": (f"convolve({SMALL}, [2, 4, 3, 3], offset={{}})", 16, 4, BAD_PARAM),
    "convolution overrun": (
        f"convolve({SMALL}, [2, 4, 3, 3], offset={{}})",
        16,
        32,
        EXECUTION_FAILED,
    ),
    "short workspace": (
        f"convolve({SMALL}, [2, 4, 3, 3], workspace={{}})",
        2**24,
        2**23,
        EXECUTION_FAILED,
    ),
    "large convolution": (
        "convolve([{0}, 2, 1024, 512], [1, 2, 1, 1], [{0}, 1, 1024, 512], run=False)",
        2047,
        2048,
        NOT_SUPPORTED,
    ),
    "negative product": ("product(m={})", 0, -1, BLAS_INVALID_VALUE),
    "leading dimension": ("product(lda={})", 4, 3, BLAS_INVALID_VALUE),
    "product overrun": ("product(a_bytes={})", 64, 60, BLAS_EXECUTION_FAILED),
}


@pytest.mark.parametrize("name", REFUSALS)
def test_refusal(name):
    call, taken, refused, status = REFUSALS[name]
    assert evaluate(call.format(taken)).stdout == "0\n"
    assert evaluate(call.format(refused)).stdout == f"{status}\n"


@pytest.mark.parametrize(("filter_channels", "status"), [(2, 0), (1, NOT_SUPPORTED)])
def test_the_other_cudnn_takes_a_large_convolution_unless_it_is_grouped(filter_channels, status):
    images = [2049, 2, 1024, 512]
    call = f"convolve({images}, [2, {filter_channels}, 1, 1], {images}, run=False)"
    assert evaluate(call, "--cudnn-large=accept").stdout == f"{status}\n"


@pytest.mark.parametrize(
    ("call", "words"),
    [
        ("cuda.cuMemPrefetchAsync()", "the call cuMemPrefetchAsync"),
        ("cudnn.cudnnSoftmaxForward()", "the call cudnnSoftmaxForward"),
        ("launch(kernel('sad.u32 %r1, %r1, %r1, %r1;'))", "the instruction sad.u32"),
        ("launch(kernel('prmt.b32.f4e %r1, %r1, %r1, %r1;'))", "the instruction prmt.b32.f4e"),
        ("launch(kernel('mov.u32 %r1, %smid;'))", "the operand %smid"),
        ("launch(kernel('call.uni missing;'))", "a call of missing"),
    ],
)
def test_what_it_does_not_know_stops_the_run(call, words):
    child = evaluate(call, check=False)
    assert (child.returncode, child.stdout) == (86, "")
    assert words in child.stderr


def test_poison_shows_memory_that_was_never_written():
    assert evaluate("read(allocate(4), 1)").stdout == "[0]\n"
    assert evaluate("read(allocate(4), 1, np.float32)", "--poison").stdout == "[nan]\n"


@pytest.mark.parametrize("barrier", ["", "bar.sync 0;"])
def test_reverse_order_exposes_a_missing_barrier(barrier):
    body = f"""
        mov.u32 %r1, %tid.x; setp.eq.u32 %p1, %r1, 0; @%p1 st.shared.u32 [tile], 42; {barrier}
        ld.shared.u32 %r2, [tile]; mad.wide.u32 %rd1, %r1, 4, %rd0; st.global.u32 [%rd1], %r2;"""
    call = (
        f"(p := allocate(256), launch(kernel({body!r}), p, block=(64, 1, 1)), set(read(p, 64)))[-1]"
    )
    assert evaluate(call).stdout == "{42}\n"
    assert (evaluate(call, "--reverse").stdout == "{42}\n") == bool(barrier)


def test_blocks_run_in_reverse_too():
    body = "mov.u32 %r1, %ctaid.x; atom.global.exch.b32 %r2, [%rd0], %r1;"
    call = f"(p := allocate(4), launch(kernel({body!r}), p, grid=(9, 1, 1)), read(p, 1))[-1]"
    assert (evaluate(call).stdout, evaluate(call, "--reverse").stdout) == ("[8]\n", "[0]\n")


def test_our_kernels_are_right_in_reverse_order():
    run(
        COMMAND,
        "sim",
        "--reverse",
        "--poison",
        "--",
        COMMAND,
        "verify",
        "--kernels",
        "--size=small",
    )


# Instructions that leave their result in %r1, and that result by the PTX manual.
RESULTS = {
    "add.s32 %r1, 2147483647, 1;": 2**31,
    "mul.lo.s32 %r1, 64000000, 64;": 4_096_000_000,
    "mul.wide.s32 %rd1, -198967296, 2; mov.b64 {_, %r1}, %rd1;": 2**32 - 1,
    "mul.hi.u32 %r1, 0xffffffff, 0xffffffff;": 2**32 - 2,
    "cvt.s64.s32 %rd1, 0x80000000; shr.u64 %rd1, %rd1, 40; cvt.u32.u64 %r1, %rd1;": 2**24 - 1,
    "div.s32 %r1, -7, 2;": 2**32 - 3,
    "shl.b32 %r1, 1, 32;": 0,
    "shr.s32 %r1, -2, 40;": 2**32 - 1,
    "bfe.s32 %r1, 0x0f00, 8, 4;": 2**32 - 1,
    "bfi.b32 %r1, 0xab, 0xffff0000, 4, 8;": 0xFFFF0AB0,
    "add.cc.u32 %r2, 0xffffffff, 1; addc.u32 %r1, 5, 0;": 6,
    "cvt.rzi.s32.f32 %r1, 0f4F800000;": 2**31 - 1,
    "add.rz.f32 %f1, 0f3F800000, 0f8DA24260; mov.b32 %r1, %f1;": 0x3F7FFFFF,
    "cvt.rn.bf16.f32 %h1, 0f3F818000; cvt.u32.u16 %r1, %h1;": 0x3F82,
    "cvt.rn.f16.f64 %h1, 0d3FF0020000000001; cvt.u32.u16 %r1, %h1;": 0x3C01,
}


def test_integer_widths_and_rounding_are_exact():
    body = "".join(f"{code} st.global.u32 [%rd0+{4 * i}], %r1;" for i, code in enumerate(RESULTS))
    call = f"(p := allocate(256), launch(kernel({body!r}), p), read(p, {len(RESULTS)}))[-1]"
    assert evaluate(call).stdout == f"{list(RESULTS.values())}\n"


def test_a_warp_reduces_integers_in_one_instruction():
    """Lane n holds n - 5. Triton's kernels reduce integers this way."""
    results = {
        "add.s32": sum(range(-5, 27)),
        "min.s32": 2**32 - 5,
        "max.s32": 26,
        "min.u32": 0,
        "max.u32": 2**32 - 1,
        "and.b32": 0,
        "or.b32": 2**32 - 1,
    }
    body = "mov.u32 %r2, %tid.x; sub.s32 %r2, %r2, 5;" + "".join(
        f"redux.sync.{form} %r1, %r2, -1; st.global.u32 [%rd0+{4 * i}], %r1;"
        for i, form in enumerate(results)
    )
    launch = f"launch(kernel({body!r}), p, block=(32, 1, 1))"
    call = f"(p := allocate(256), {launch}, read(p, {len(results)}))[-1]"
    assert evaluate(call).stdout == f"{list(results.values())}\n"


def test_tensorflow_sees_the_node_that_was_asked_for():
    script = """
    from tensorflow.python.client import device_lib
    for gpu in device_lib.list_local_devices()[1:]:
        print(round(gpu.memory_limit / 2**30, 1), "capability: 8.0" in gpu.physical_device_desc)
    """
    assert simulate(script, "--gpus=3", "--memory=6").stdout == "4.5 True\n" * 3
