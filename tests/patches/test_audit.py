"""The audit, on small snippets of each kind of site and on the real trees."""

import re

import pytest

WIDE_HEADERS = {
    "tensorflow/core/util/gpu_launch_config.h": """
struct GpuLaunchConfig {
  int64_t virtual_thread_count = -1;
};
inline GpuLaunchConfig GetGpuLaunchConfig(int64_t work_element_count, const Device& d) {}
""",
    "tensorflow/core/util/gpu_kernel_helper.h": """
#define GPU_1D_KERNEL_LOOP(i, n) for (auto i : GpuGridRangeX<GpuLoopIndex<decltype(n)>>(n))
""",
}
LOOP = "GPU_1D_KERNEL_LOOP(i, n) { out[i] = 0; }"
TEMPLATE = f"template <typename T, typename IndexT> __global__ void F(IndexT n, T* out) {{{LOOP}}}"

# On a tree whose helpers are 64-bit: the kind of site, a part of the cause, and the code.
NARROW = [
    ("launch config", "`n` is int", "void F(int n) { GetGpuLaunchConfig(n, d); }"),
    (
        "launch config",
        "`n` is int32",
        "void F() { int32 n = t.size(); GetCudaLaunchConfig(n, d); }",
    ),
    ("launch config", "`b` is int", "void F() { int a, b; GetGpuLaunchConfig(b, d); }"),
    (
        "launch config",
        "computed in 32 bits",
        "void F(int a, int b) { const int64_t n = a * b; GetGpuLaunchConfig(n, d); }",
    ),
    ("launch config", "`y` is int", "void F(int64_t x, int y) { GetGpu2DLaunchConfig(x, y, d); }"),
    ("launch config", "cast", "void F(int64_t n) { GetGpuLaunchConfig(static_cast<int>(n), d); }"),
    (
        "launch config",
        "int indices",
        "void F(typename TTypes<T, 4, int>::Tensor out) { GetGpuLaunchConfig(out.size(), d); }",
    ),
    (
        "launch config",
        "`args.rows` is int",
        "struct Args { int rows; };\nvoid F(Args args) { GetGpuLaunchConfig(args.rows, d); }",
    ),
    (
        "launch config",
        "`n` is int",
        "#define F(T) \\\n void G(int n) { /* a \\\n b */ \\\n GetGpuLaunchConfig(n, d); }\n",
    ),
    ("loop macro", "`n` is int", f"__global__ void __launch_bounds__(64) F(int n) {{ {LOOP} }}"),
    ("loop macro", "which is int", f"using Count = int;\nvoid F(Count n) {{ {LOOP} }}"),
    (
        "loop macro",
        "stored in int `row`",
        "void F(int64_t n) { GPU_1D_KERNEL_LOOP(i, n) { const int row = i / w; } }",
    ),
    (
        "loop macro",
        "op's indices",
        f"template <typename Index> void F(const Index* indices, Index n) {{ {LOOP} }}",
    ),
    ("loop macro", "never", TEMPLATE + "void G() { GpuLaunchKernel(F<float, int32_t>, n); }"),
    (
        "loop macro",
        "`n` is int",
        f"void F(int n) {{\n#if A\nif (a) {{\n#else\nif (b) {{\n#endif\n}}\n{LOOP} }}",
    ),
    ("grid range", "`i` is int", "void F(int64_t n) { for (int i : GpuGridRangeX(n)) {} }"),
    ("grid range", "`n` is int", "void F(int n) { for (int64_t i : GpuGridRangeY(n)) {} }"),
    ("grid range", "range is int", "void F(int64_t n) { for (auto i : GpuGridRangeX<int>(n)) {} }"),
    ("blockIdx", "`i` is int", "void F() { int i = blockIdx.x * blockDim.x + threadIdx.x; }"),
    ("blockIdx", "`i` is int", "void F() { for (int i = blockIdx.x; i < n; i += gridDim.x) {} }"),
    ("blockIdx", "in 32 bits", "void F() { int64_t i = blockIdx.x * blockDim.x + threadIdx.x; }"),
    ("blockIdx", "multiplied", "void F(int n) { Sort(&data[n * blockIdx.x]); }"),
    ("To32Bit", "no test", "void F() { To32Bit(out).device(d) = in; }"),
    ("To32Bit", "no test", "void F() { if (n < kint32max) { G(); } To32Bit(out).device(d) = in; }"),
    ("launch arguments", "cast", "void F() { GpuLaunchKernel(K, b, t, static_cast<int32>(n)); }"),
    ("launch arguments", "cast", "void F() { K<<<b, t>>>(out, (int)n); }"),
]
WIDE = [
    "void F() { const int64_t n = t.dimension(0) * t.dim_size(1); GetGpuLaunchConfig(n, d); }",
    "void F(int axis) { GetGpuLaunchConfig(t.dim_size(axis), d); }",
    "void F(int64_t n, int limit) { GetGpuLaunchConfig(n, d, K, 0, limit); }",
    "void F(int64_t n) { constexpr int width = 4; GetGpuLaunchConfig(n / width, d); }",
    "void G(int n) {}\nvoid F(int64_t n) { GetGpuLaunchConfig(n, d); }",
    f"void F(int64_t n) {{ {LOOP} }}",
    "void F(int64_t n) { GPU_1D_KERNEL_LOOP(i, n) { int c = i % depth; int k = keys[i]; } }",
    "void F(GpuLaunchConfig c) { GPU_1D_KERNEL_LOOP(i, c.virtual_thread_count) {} }",
    TEMPLATE + "void G() { GpuLaunchIndexedKernel(n, F<float, int32_t>, F<float, int64_t>, n); }",
    TEMPLATE
    + """void G() { DispatchGpuIndexType(n, [&](auto index) {
      using IndexT = decltype(index);
      GpuLaunchKernel(F<float, IndexT>, static_cast<IndexT>(n));
    }); }""",
    "void F(int64_t n) { for (int64_t i : GpuGridRangeX(n)) {} }",
    "void F() { int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x; }",
    "void F() { if (n < std::numeric_limits<int32>::max()) { To32Bit(out).device(d) = in; } }",
    'void F(int n) { /* GetGpuLaunchConfig(n, d); */ Log("To32Bit(x)"); } // blockIdx.x',
]


def totals(report):
    rows = re.findall(r"^(\S.*?) +(\d+) +(\d+) +(\d+)$", report, re.M)
    return {kind: tuple(map(int, numbers)) for kind, *numbers in rows}


@pytest.fixture(scope="module")
def report(shared_toy):
    files = {f"tensorflow/narrow{number}.cc": case[2] for number, case in enumerate(NARROW)}
    files |= {f"tensorflow/wide{number}.cc": code for number, code in enumerate(WIDE)}
    shared_toy.write("snippets", WIDE_HEADERS | files)
    return shared_toy.run("audit", "snippets", status=1)


@pytest.mark.parametrize("number", range(len(NARROW)))
def test_lists_a_32_bit_site(report, number):
    kind, cause, code = NARROW[number]
    site = rf'^"tensorflow/narrow{number}.cc:F"\n    line \d+, {kind}: .*{re.escape(cause)}'
    assert re.search(site, report, re.M), code


@pytest.mark.parametrize("number", range(len(WIDE)))
def test_passes_a_64_bit_site(report, number):
    assert f"wide{number}.cc" not in report, WIDE[number]


def test_the_trees_own_helpers_decide(empty_toy, stock_headers):
    code = """
      void A(int64_t n) { GetGpuLaunchConfig(n, d); }
      void B(int64_t n) { GetGpuLaunchConfig64(n, d); }
      void C(int64_t n) { CUDA_1D_KERNEL_LOOP(i, n) {} }
      void D(GpuLaunchConfig c) { for (auto i : GpuGridRangeX(c.virtual_thread_count)) {} }"""
    empty_toy.write("old", stock_headers | {"tensorflow/op.cc": code})
    assert re.findall(r'op.cc:(\w)"', empty_toy.run("audit", "old", status=1)) == ["A", "C", "D"]
    empty_toy.write("new", WIDE_HEADERS | {"tensorflow/op.cc": code})
    assert "0 unexplained, 0 stale" in empty_toy.run("audit", "new")


def test_reasons_explain_sites_and_go_stale(empty_toy):
    code = "template <typename T> struct Op<Gpu, T> {\n void operator()() {\n To32Bit(x); } };"
    files = {"tensorflow/op.cc": code, "tensorflow/op_test.cc": code, "tensorflow/other.cc": ""}
    empty_toy.write("tf", WIDE_HEADERS | files)
    key = '"tensorflow/op.cc:Op::operator()"'
    assert f"{key}\n    line 3, To32Bit" in empty_toy.run("audit", "tf", status=1)
    assert "0 unexplained" in empty_toy.run("audit", "tf", "other")

    empty_toy.write("project/patches/notes", {"a.toml": f'[reasons]\n{key} = "It is the rank."'})
    listed = empty_toy.run("audit", "tf", "--all")
    assert totals(listed)["To32Bit"] == (1, 1, 1)
    assert "It is the rank." in listed and "op_test.cc" in listed

    empty_toy.write("project/patches/notes", {"b.toml": '[reasons]\n"gone.cc:F" = "Was small."'})
    assert 'no 32-bit site:\n"gone.cc:F"' in empty_toy.run("audit", "tf", status=1)
    assert "gone.cc" not in empty_toy.run("audit", "tf", "op.cc")


@pytest.mark.parametrize(
    ("arguments", "notes", "message"),
    [
        (["./nowhere"], "", "not a TensorFlow tree"),
        (["misspelt"], "", "has 'misspelt' in its path"),
        ([], "[reasons", "a.toml"),
        ([], '[reasons]\n"a.cc:F" = ""', "needs a sentence"),
    ],
)
def test_bad_input_is_reported(empty_toy, arguments, notes, message):
    empty_toy.write("project/patches/notes", {"a.toml": notes})
    assert message in empty_toy.run("audit", *arguments, status=1)


def test_accounts_for_every_config_and_loop_of_stock(project):
    found = totals(project.run("audit", project.tree("--stock"), "core/kernels/", status=1))
    assert found["launch config"][:2] == (144 + 7,) * 2  # 1D and 2D
    assert found["loop macro"][:2] == (132 + 6,) * 2  # 1D and along an axis


def test_the_series_leaves_no_site_unexplained(project):
    assert "0 unexplained, 0 stale" in project.run("audit")
