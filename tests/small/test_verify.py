"""`tf-int64 verify`: its cases at a lowered threshold, and that it notices what it should."""

import json
import re
import sys

import numpy as np
import pytest

from children import COMMAND, ON_GPU, TESTS, needs_no_gpu, python, run
from on_device import planned_kind, split_at
from tf_int64 import _host, _overlay, _runtime
from tf_int64_sim import launcher
from tf_int64_verify import availability, check, command, device, records, supervisor, worker
from tf_int64_verify.cases import CASES
from tf_int64_verify.data import Pattern
from tf_int64_verify.job import Job, Result
from tf_int64_verify.problem import FIXED, FIXED_THRESHOLD, SIZES, SMALL_THRESHOLD
from tf_int64_verify.registry import Case


def _small_jobs():
    """Each case runs eagerly, and every fourth one in a function too, unless all are asked for."""
    for mode, step in ("eager", 1), ("function", 4):
        for index, job in enumerate(command.select([], ["small"], False, False, [mode])):
            marks = [pytest.mark.long] if index % step else []
            yield pytest.param(job, id=f"{job.case}-{mode}", marks=marks)


@pytest.mark.parametrize("job", list(_small_jobs()))
def test_case(job):
    with split_at(SMALL_THRESHOLD):
        result = worker.run_job(job)
    if availability.obstacle(CASES[job.case]):
        pytest.skip(result.detail)
    assert result.status == "right", result.detail
    if job.mode == "eager":
        assert result.plan == planned_kind(job.case)


#: Stock gets these wrong though they are small, so CI runs them.
_HAZARDS = "empty-long-axis", "wrapping-index", "no-pixel", "NCHW-rank-2"


def _fixed_jobs():
    for job in command.select([], [FIXED], False, False):
        is_quick = any(name in job.case for name in _HAZARDS)
        yield pytest.param(job, id=job.case, marks=[] if is_quick else [pytest.mark.long])


@pytest.mark.parametrize("job", list(_fixed_jobs()))
def test_fixed_case(job):
    with split_at(FIXED_THRESHOLD):
        result = worker.run_job(job)
    assert result.status == "right", result.detail


def test_a_fixed_case_notices_a_dropped_piece():
    job = Job("Softmax/short-rows/float32", FIXED, "eager", False)
    with split_at(FIXED_THRESHOLD):
        result = worker.run_job(job)
        assert (result.status, result.plan) == ("right", "rows")
        _runtime.drop_first_piece("Softmax")
        try:
            assert worker.run_job(job).status == "wrong"
        finally:
            _runtime.drop_first_piece("")


def test_a_case_is_chosen_only_at_a_size_that_it_has():
    assert command.select(["Lu", "Rint"], ["empty", FIXED], False, False, ["eager"]) == [
        Job("Lu/float32", "empty", "eager", False),
        Job("Rint/formula/float16", "empty", "eager", False),
        Job("Rint/ties/float16", FIXED, "eager", False),
    ]
    with pytest.raises(ValueError, match=r"has one for --size empty$"):
        command.select(["SparseMatrixZeros"], ["all"], False, False)


@pytest.mark.parametrize("name", [case.name for case in command.runnable_cases()])
def test_a_case_has_a_tensor_of_the_size_that_it_claims(name):
    for size, (least, most) in {
        "under-2^31": (0.97, 1),
        "2^31": (1, 1.01),
        "2^32": (1, 1.01),
    }.items():
        problem = CASES[name].problem(size)
        largest = max(np.prod(problem.shape), problem.unseen, *(x.size for x in problem.patterns()))
        assert least * SIZES[size] < largest <= most * SIZES[size]


@pytest.mark.parametrize(
    "name", ["Relu/float16", "Conv2D/bfloat16", "Conv2DBackpropFilter/bfloat16"]
)
def test_a_dropped_piece_is_wrong(name):
    _runtime.drop_first_piece(CASES[name].op)
    try:
        with split_at(SMALL_THRESHOLD):
            assert worker.run_job(Job(name, "small", "eager", False)).status == "wrong"
    finally:
        _runtime.drop_first_piece("")


@pytest.mark.parametrize("shift", [1, 64, 2**30, 2**31, -(2**32)])
def test_the_data_shows_a_repeated_or_shifted_piece(shift):
    x, window = Pattern((2**34,), "float16", 1), 2**33 + np.arange(32)
    assert np.mean(x.at(window) != x.at(window + shift)) > 0.75


def test_probes_straddle_each_end_boundary_and_cut():
    problem = CASES["Transpose/odd-matrix/float16"].problem("2^32")
    size, (columns, rows) = np.prod(problem.shape), problem.shape
    of_input = [i % columns * rows + i // columns for i in (2**31 - 1, 2**31, 2**32 - 1, 2**32)]
    wanted = {0, size - 1, 2**31 - 1, 2**31, 2**32 - 1, 2**32, 123456788, 123456789, *of_input}
    assert wanted <= set(check.probes(problem, [123456789]))


def test_an_unwritten_nan_is_wrong():
    problem = CASES["Sum/all/float16"].problem("small")
    out = device.Buffer((), "float16")
    device.write(out, np.array(np.nan), "float16")
    assert "is nan" in check.find_error(problem, out, [], "float16")


def test_json_report():
    child = run(COMMAND, "verify", "relu", "Sum/all", "--size", "small", "--json")
    rows = json.loads(child.stdout)["results"]
    assert [(row["op"], row["mode"], row["status"], row["plan"]) for row in rows] == [
        ("Relu", "eager", "right", "map"),
        ("Relu", "function", "right", "map"),
        ("Sum", "eager", "right", "reduce"),
        ("Sum", "function", "right", "reduce"),
    ]
    if launcher.is_active():  # Relu is cut for the stock kernel, and Sum runs on one of ours.
        assert [(row["overlay_launches"], row["stock_launches"] > 1) for row in rows[::2]] == [
            (0, True),
            (0, False),
        ]
    assert "[4/4] Sum/all/float16" in child.stderr


def test_xla_is_a_mode_that_skips_the_ops_that_it_lacks():
    cases = "Relu", "Conv2D/pointwise-one-sample", "CudnnRNNV3/time-major", "TensorListStack"
    child = run(COMMAND, "verify", *cases, "--xla", "--size=small", "--json")
    assert [
        (row["mode"], row["status"], row["plan"]) for row in json.loads(child.stdout)["results"]
    ] == [
        ("xla", "right", None),
        ("xla", "right", "halo"),
        ("xla", "skipped", None),
        ("xla", "right", None),
    ]


def test_a_record_resumes_a_run(tmp_path):
    record = tmp_path / "results.jsonl"
    options = "--kernels", "--size=small", "--record", record
    run(COMMAND, "verify", "Tile/float16", *options)
    first = record.read_text()
    record.write_text(first.rstrip())  # As an editor may leave it.
    said = run(COMMAND, "verify", "Tile/float16", "Tile/float32", *options).stdout
    assert "1 runs, after 1 in" in said and said.endswith("2 right\n")
    assert record.read_text().startswith(first) and len(records.read(record)) == 2


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda row: "my notes", "line 1 of .* is not a result"),
        (lambda row: json.dumps([row]), "line 1 of .* is not a result"),
        (lambda row: json.dumps(row | {"status": []}), "line 1 of .* is not a result"),
        (lambda row: json.dumps(row | {"tensorflow": "2.1.0"}), "from TensorFlow 2.1.0"),
    ],
)
def test_a_file_that_is_no_record_of_this_setting_is_refused_and_kept(change, words, tmp_path):
    record = tmp_path / "results.jsonl"
    text = change(records.row(Job("Relu/float16", "small", "eager", False), Result("right"), 1))
    record.write_text(text)
    child = run(COMMAND, "verify", "Relu", "--record", record, check=False)
    assert child.returncode == 2 and re.search(words, child.stderr)
    assert record.read_text() == text


def test_a_case_that_needs_the_patches_is_chosen_only_with_them(monkeypatch):
    case = Case("Imagined", "", "float16", CASES["Relu/float16"].build, needs_patches=True)
    monkeypatch.setitem(CASES, case.name, case)
    assert case.name not in {job.case for job in command.select([], ["small"], False, False)}
    with pytest.raises(ValueError, match=r"only on the patched kernels.*2\.14\.1"):
        command.select(["Imagined"], ["small"], False, False)
    monkeypatch.setattr(_overlay, "uses_patches", lambda: True)
    assert command.select(["Imagined"], ["small"], True, False, ["function"]) == [
        Job(case.name, "small", "function", True)
    ]


@pytest.mark.parametrize(
    ("patched", "setting"), [(False, "TF_INT64_SPLIT_AT"), (True, "TF_GPU_MAX_32BIT_COUNT")]
)
def test_only_small_cases_run_at_a_lowered_threshold(patched, setting, monkeypatch):
    monkeypatch.setattr(_overlay, "uses_patches", lambda: patched)
    names = "TF_INT64_SPLIT_AT", "TF_GPU_MAX_32BIT_COUNT"
    for name in names:
        monkeypatch.setenv(name, "7")
    lowered = {"small": {setting: str(SMALL_THRESHOLD)}, FIXED: {setting: str(FIXED_THRESHOLD)}}
    for size, expected in (lowered | {"2^31": {}}).items():
        given = supervisor._environment(Job("Relu/float16", size, "eager", False))
        assert {name: given[name] for name in names if name in given} == expected


def test_one_command_builds_and_checks_the_kernels_without_tensorflow(tmp_path):
    (tmp_path / "tensorflow.py").write_text("raise SystemExit('TensorFlow was imported')")
    build = TESTS.parent / "build.sh", "kernels", "--size=small"
    child = run(*ON_GPU, *build, PYTHON=sys.executable, PYTHONPATH=str(tmp_path))
    assert child.stdout.endswith(f"{len(command.select([], ['small'], False, True))} right\n")


@needs_no_gpu
def test_a_case_that_does_not_fit_is_skipped_and_does_not_count_as_right():
    child = run(COMMAND, "sim", "--memory=4", "--", COMMAND, "verify", "Relu", check=False)
    assert (child.returncode, child.stdout.count("skipped")) == (1, 3)
    assert "needs 10.5 GiB, but has 4.0; --size small runs the same code" in child.stdout


def test_a_function_needs_room_for_copies_of_an_int32_argument():
    """Its 8 GiB fit, and with the copies they don't."""
    result = worker.run_job(Job("Bincount/int32", "2^31", "function", False), room=15 * 2**30)
    assert result.status == "skipped"
    assert result.detail.startswith(f"needs {26.5 if launcher.is_active() else 18.5} GiB")


@pytest.mark.parametrize(
    ("stock", "node", "status"),
    [
        (True, "Relu", "skipped"),
        (False, "Relu", "refused"),
        (False, "Relu-0-TransposeNHWCToNCHW-LayoutOptimizer", "skipped"),
    ],
)
def test_a_run_that_filled_the_host_is_excused_only_for_tensorflows_own_copies(
    stock, node, status, monkeypatch
):
    full = "print('tf-int64 sim: out of memory: the host is full', file=sys.stderr, flush=True)"
    script = f"""
    import json, sys
    for line in sys.stdin:
        case = json.loads(line)["case"]
        if case != "refused":
            {full}
        result = dict(status=case.removesuffix(" when full"), detail="Detected at node {node}")
        print(json.dumps(result), flush=True)
    """
    monkeypatch.setattr(_host, "module_command", lambda _: python(script))
    cases = "right when full", "refused", "refused when full", "right"
    results = supervisor.run_jobs(Job(case, "small", "eager", stock) for case in cases)
    assert [result.status for result in results] == ["right", "refused", status, "right"]
