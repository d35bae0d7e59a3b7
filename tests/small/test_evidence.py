"""`./build.sh evidence`, rehearsed on the simulator in an environment that has no TensorFlow."""

import json
import re
import shutil
import struct
import sys
import textwrap
import zipfile
from xml.etree import ElementTree

import pytest

from benchmarks.kernel_cases import CASES
from children import COMMAND, TESTS, needs_no_gpu, run, simulate
from evidence import cases, steps, workspaces
from evidence.bundle import LIBRARY, Recording
from evidence.results import FAILURES, SECONDS, Outcome, Results, Setting

BUILD = TESTS.parent / "build.sh"
PLANTED = "Transpose/128x256/bool at small, from PTX"

CUPY = """
    import contextlib, numpy as np
    from tf_int64_verify import device

    class ndarray(device.Buffer):
        device = contextlib.nullcontext()

        def __init__(self, shape, dtype):
            super().__init__(tuple(shape), dtype)
            self.shape, self.dtype = tuple(shape), dtype

    empty = ndarray

    def asarray(values):
        made = ndarray(values.shape, values.dtype.name)
        device.write(made, values, made.dtype)
        return made

    def asnumpy(x):
        return device.read(x, np.arange(np.prod(x.shape, dtype=int)), x.dtype).reshape(x.shape)
"""
# It finds nothing with the first tool, and an error with the second.
SANITIZER = """#!/bin/sh
tool=$1
while [ "${1#--}" != "$1" ]; do shift; done
"$@" && [ "$tool" = --tool=memcheck ] || { echo "a hazard" >&2; exit 3; }
"""


def evidence(*arguments, check=True):
    return run(BUILD, "evidence", *arguments, check=check, PYTHON=sys.executable)


def rehearse(bundle, folder, *parts, patience=20):
    """Returns the command, and the outcomes by part and item."""
    (folder / "tensorflow.py").write_text("raise SystemExit('TensorFlow was imported')")
    results = folder / "results.jsonl"
    options = "--bundle", bundle, "--results", results, f"--patience={patience}"
    command = COMMAND, "sim", "--defer", "--", "sh", "-c", 'PATH="$0:$PATH" exec "$@"', folder
    line = *command, BUILD, "evidence", "run", *parts, *options
    child = run(*line, check=False, PYTHON=sys.executable, PYTHONPATH=str(folder))
    found = Results()
    if results.exists():
        found.read(results)
    return child, found.parts


def statuses(outcomes):
    return {outcome and outcome.status for outcome in outcomes.values()}


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    path = tmp_path_factory.mktemp("evidence") / "bundle.zip"
    evidence("pack", "--small", "--bundle", path)
    return path


def changed(bundle, folder, name, change):
    """A copy of the bundle, in which one file of JSON is changed."""
    with zipfile.ZipFile(bundle) as archive:
        archive.extractall(folder / "changed")
    path = folder / "changed" / name
    content = json.loads(path.read_text())
    change(content)
    path.write_text(json.dumps(content))
    return shutil.make_archive(folder / "changed", "zip", folder / "changed")


@pytest.mark.long
@needs_no_gpu
def test_every_part_runs_and_is_reported(bundle, tmp_path):
    (tmp_path / "cupy.py").write_text(textwrap.dedent(CUPY))
    (tmp_path / "compute-sanitizer").write_text(SANITIZER)
    (tmp_path / "compute-sanitizer").chmod(0o755)
    jax = "jax", "jaxlib", "scipy"
    run(sys.executable, "-m", "pip", "install", "--no-deps", "--target", tmp_path, *jax)
    child, found = rehearse(bundle, tmp_path)
    assert list(found) == list(SECONDS), child.stderr
    assert found.pop("sanitizer").keys() == {"memcheck", "racecheck"}
    assert "right    memcheck" in child.stdout and re.search("racecheck .* a hazard", child.stdout)
    assert child.returncode == 1
    assert {part: statuses(outcomes) for part, outcomes in found.items()} == {
        "code": {"right", "skipped"},  # The simulator runs no machine code,
        "large": {"right"},
        "speed": {"noted", "skipped"},  # and neither PyTorch nor CuPy.
        "libraries": {"right", "noted"},
        "tensors": {"right", "skipped"},
        "jax": {"right"},
        "tiles": {"right", "noted"},
    }
    assert all(x.status == "right" for name, x in found["code"].items() if "PTX" in name)
    assert found["tensors"]["CuPy: Sum all"].status == "right"
    assert any(name.startswith("Patched") for name in found["large"])
    beyond = [x.detail for x in found["libraries"].values() if x.status == "noted"]
    assert all(detail.startswith("refused") for detail in beyond)

    report = "report", tmp_path / "results.jsonl"
    assert "rehearsal" in evidence(*report, check=False).stderr
    assert evidence(*report, "--out", tmp_path, check=False).returncode == 1
    page = (tmp_path / "gpu.md").read_text()
    assert "says nothing of speed" in page and ": met" not in page and "a hazard" in page


@pytest.mark.long
@needs_no_gpu
def test_a_planted_wrong_value_fails_it_and_a_crash_loses_no_other_item(bundle, tmp_path):
    def shift_the_input(recording):
        pattern = next(step for step in recording["steps"] if step["kind"] == "pattern")
        pattern["pattern"]["seed"] += 1

    def point_nowhere(recording):
        launch = next(step for step in recording["steps"] if step["kind"] == "launch")
        launch["arguments"][0]["pointers"][0][2] += 2**21

    planted = changed(bundle, tmp_path, "ours/0.json", shift_the_input)
    planted = changed(planted, tmp_path, "ours/1.json", point_nowhere)
    child, found = rehearse(planted, tmp_path, "code")
    failures = [(x.status, name) for name, x in found["code"].items() if x.status in FAILURES]
    assert child.returncode == 1 and None not in statuses(found["code"])
    assert [status for status, _ in failures] == ["wrong", "crashed"] and failures[0][1] == PLANTED


@pytest.mark.long
@needs_no_gpu
def test_a_part_ends_at_its_limit_and_goes_on_in_the_next_run(bundle, tmp_path):
    child, found = rehearse(bundle, tmp_path, "large", patience=1e-4)
    assert child.returncode == 1 and statuses(found["large"]) == {None}
    child, found = rehearse(bundle, tmp_path, "large")
    assert child.returncode == 0 and statuses(found["large"]) == {"right"}
    assert "right  " not in rehearse(bundle, tmp_path, "large")[0].stdout


@pytest.mark.long
@needs_no_gpu
def test_a_bundle_of_other_sources_is_refused(bundle, tmp_path):
    stale = changed(bundle, tmp_path, "about.json", lambda about: about.update(digest="other"))
    child, found = rehearse(stale, tmp_path)
    assert child.returncode == 2 and "pack again" in child.stderr and not found


def test_the_parts_fit_a_visit():
    assert max(SECONDS.values()) < 8 * 60 and sum(SECONDS.values()) < 18 * 60


def test_the_stock_faults_are_those_that_the_op_table_records():
    rows = map(
        json.loads, (TESTS.parent / "python/tf_int64_verify/results.jsonl").read_text().splitlines()
    )
    wrong = {row["case"] for row in rows if row["stock"] and row["status"] == "wrong"}
    assert wrong >= set(cases.STOCK_WRONG)


@pytest.mark.parametrize(
    ("real", "status"),
    [([9, 4, 7, None], "right"), ([10, 4, None, None], "wrong"), ([9, None, None, None], "wrong")],
)
def test_a_real_workspace_may_not_exceed_the_simulators(real, status):
    simulated = [9, 9, None, None]
    assert workspaces.compare("A batch of small SVDs", real, simulated).status == status


def test_a_number_beside_stale_padding_is_not_moved_as_a_pointer():
    """The words are a pointer, one that may be null, and the number 6."""

    def launch(words, pointers):
        digits = b"".join(word.to_bytes(8, "little") for word in words).hex()
        block = {"digits": digits, "pointers": [[at, "0", 0] for at in pointers]}
        return {"kind": "launch", "library": LIBRARY, "kernel": "a", "arguments": [block]}

    address = 0x7F12 << 32
    small, large = launch([address, 0, 6], [0]), launch([address, address, address + 6], [0, 8, 16])
    steps.drop_false_pointers([Recording({}, [small]), Recording({}, [large])])
    assert [at for at, *_ in large["arguments"][0]["pointers"]] == [0, 8]


def test_uploaded_indices_that_look_like_an_address_stay_as_they_are(tmp_path):
    start, indices = 0x7F57 << 32, struct.pack("<2i", 0x7F58, 0x7F57).hex()
    record = [
        ["allocate", {"at": start, "bytes": 2**20}],
        ["upload", {"to": start, "data": indices}],
    ]
    (tmp_path / "record").write_text("".join(json.dumps(line) + "\n" for line in record))
    (upload,) = steps.Reader(tmp_path / "record", None).take().steps
    assert upload == {"kind": "upload", "to": ("0", 0), "data": indices, "buffers": ["0"]}


@needs_no_gpu
def test_a_sum_over_the_batch_is_wrong_if_a_read_misses_an_inputs_end():
    script = """
    from evidence import cudnn, libraries
    shapes = {"dims": [3, 2, 5, 5], "filters": [4, 2, 3, 3], "results": [3, 4, 5, 5]}
    window = dict.fromkeys(["stride", "dilation", "before", "after"], [1, 1])
    gradient = {"kind": "convolve", "step": "filter", "dtype": cudnn.HALF, **shapes, **window}
    dense = {"kind": "product", "sides": [8, 8, 99], "strides": [8] * 3, "operations": [0, 1]}
    dense |= {"types": [2] * 3, "batch": 1, "tf32": False}
    for step in dense, *(gradient | {"channels_last": x} for x in (False, True)):
        for factors in (1, 1), (2, 1), (1, 2):  # The call reads half of an input that is doubled.
            operands, left = libraries.operands_for(step), list(factors)
            def doubled(count, dtype, samples, made=operands.input):
                factor = left.pop(0)
                return made(factor * count, dtype, factor * samples)
            operands.input = doubled
            libraries.make(step, operands)
            assert (operands.find_error() is None) == (factors == (1, 1)), (step, factors)
    """
    simulate(script, PYTHONPATH=str(TESTS.parent))


def test_a_gpus_results_become_tables_and_a_plot(tmp_path):
    path, results = tmp_path / "results.jsonl", Results()
    results.append(path, setting=Setting("A <card>", "1.2", "abc", False, False))
    rows = {f"ops: {name}": 0.95 for name in CASES} | {"ops: Sum all": 0.5, "cut: Relu": 0.99}
    results.append(path, part="speed", items=[*rows, "cut: Mul"])
    for name, ratio in rows.items():
        results.append(path, part="speed", item=name, outcome=Outcome("noted", "", [ratio] * 3))
    assert evidence("report", path, "--out", tmp_path, check=False).returncode == 1
    page = (tmp_path / "gpu.md").read_text()
    assert "A <card>, driver 1.2, sources abc." in page
    assert re.findall(r"(?m)^\| (.*?) \|.*MISSED", page) == ["Sum all", "Mul"]
    assert len(ElementTree.parse(tmp_path / "gpu.svg").findall("{*}rect[@x]")) == len(rows)


@pytest.mark.parametrize("content", ["", "[1]\n", '{"part": "code"}\n', "\0\xff"])
def test_a_file_that_holds_no_results_is_named(content, tmp_path):
    (tmp_path / "other").write_text(content)
    child = evidence("report", tmp_path / "other", "--out", tmp_path, check=False)
    assert child.returncode == 2 and "other" in child.stderr and "Traceback" not in child.stderr
