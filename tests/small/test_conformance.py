"""A sample of TensorFlow's own tests passes, and the run that shows it notices what it should."""

import dataclasses
import re
import shutil
import sys

import pytest

from children import TESTS, needs_no_gpu, run
from conformance import ROOT, TESTS_IN_TREE, digests, refusals, selection
from conformance.run import Outcome, Run
from conformance.store import Store
from conformance.suite import Suite
from conformance.verdict import Verdict, judge

#: Quick tests that take plans of several kinds.
SAMPLE = [
    "array_ops/slice_op_test.py::SliceTest.testGradientsAll",
    "array_ops/slice_op_test.py::SliceTest.testSingleDimension",
    "array_ops/gather_op_test.py::GatherTest.testScalar1D",
    "math_ops/reduction_ops_test.py::SumReductionTest.testPartialShapes",
    "math_ops/matmul_op_test.py::MatMulInfixOperatorTest.testInfixMatmulDoesDotProduct",
    "nn_ops/pool_test.py::PoolingTest.testPoolSimple",
]
PLANTED = "planted_tests.py"


def conformance(*arguments):
    command = sys.executable, "-B", "-P", "-m", "conformance", *arguments
    return run(*command, check=False, PYTHONPATH=str(ROOT), TF_INT64_DISABLE="1")


def totals(output):
    header, *_, last = (line.split("|")[2:-1] for line in output.splitlines() if line[:1] == "|")
    return {name.strip(): int(n) for name, n in zip(header, last, strict=True) if int(n)}


def test_a_sample_of_tensorflows_tests_passes_by_plans(tmp_path):
    child = conformance(
        "--results", tmp_path / "results", *(f"kernel_tests/{name}" for name in SAMPLE)
    )
    assert child.returncode == 0, child.stdout + child.stderr
    assert totals(child.stdout) == {"tests": len(SAMPLE), "by a plan": len(SAMPLE)}


class Planted:
    def __init__(self, folder):
        self.tree, self.results = folder, folder / "results"
        (folder / TESTS_IN_TREE).mkdir(parents=True)
        shutil.copy(TESTS / PLANTED, folder / TESTS_IN_TREE)
        self.first = self.run()

    def run(self, *arguments):
        limits = "--seconds=1.5", "--idle-seconds=1", "--host-memory=1.2"
        places = "--tree", self.tree, "--results", self.results
        return conformance(*limits, *places, *(arguments or [PLANTED]))

    def suite(self, **changes):
        versions = dataclasses.replace(digests.current(), **changes)
        return Suite(self.tree, PLANTED, Store(self.results), versions)


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    return Planted(tmp_path_factory.mktemp("tree"))


@needs_no_gpu  # NVIDIA's libraries would not fit the limits.
@pytest.mark.long
class TestPlanted:
    def test_each_gets_its_verdict(self, planted):
        suite = planted.suite()
        assert planted.first.returncode == 1, planted.first.stderr
        assert {name: suite.verdict(name).name for name in suite.names} == {
            name: name.partition(".")[0] for name in suite.names
        }
        assert totals(planted.first.stdout)["tests"] == 12
        assert re.search("test_crashes crashed .*\nSIGABRT", planted.first.stdout)
        assert "test_hangs hung" in planted.first.stdout

    def test_stock_runs_only_for_a_failure_and_nothing_runs_twice(self, planted):
        kept = planted.results.read_bytes()
        assert planted.run().stdout == planted.first.stdout
        assert planted.results.read_bytes() == kept
        on_stock = digests.current().on_stock(TESTS / PLANTED)
        classes = {
            name.partition(".")[0] for name in Store(planted.results).runs(on_stock, PLANTED)
        }
        assert classes == {"FAULT", "STOCK_FAILS"}

    def test_other_sources_have_no_results_but_know_the_failures(self, planted):
        suite = planted.suite(package="other")
        assert set(map(suite.verdict, suite.names)) == {Verdict.NOT_RUN}
        assert set(suite.earlier_failures()) == {x for x in suite.names if x.startswith("FAULT")}
        child = planted.run(PLANTED, "--failures", "--no-run")
        assert totals(child.stdout) == {"tests": 4, "fault": 4}

    @pytest.mark.parametrize("name", ["no_such.py", f"{PLANTED}::NoSuch"])
    def test_a_name_that_matches_nothing_is_an_error(self, planted, name):
        child = planted.run(name)
        assert child.returncode == 2 and re.search("conformance: .* no ", child.stderr)


def test_the_digest_follows_the_sources(tmp_path):
    def after_writing(name):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(name)
        return digests.current(tmp_path)

    start = after_writing("README.md")
    of_plan = after_writing("tf_int64_ops/plans/elementwise/map.cc")
    assert of_plan.package != start.package and of_plan.bench == start.bench
    assert after_writing("python/tf_int64/__pycache__/ops.pyc") == of_plan
    assert after_writing("python/tf_int64_sim/native/gemm.cc").bench != start.bench


@pytest.mark.parametrize(
    ("op", "verdict"), [("CudnnRNNV3", Verdict.REFUSED), ("UnsortedSegmentSum", Verdict.FAULT)]
)
def test_a_plan_may_refuse_only_as_the_docs_say(op, verdict):
    runs = [Run(50, Outcome.REFUSED, declined=[op]), Run(450, Outcome.PASSED)]
    assert judge("A.test", runs, Run(None, Outcome.PASSED)) == verdict


@pytest.mark.parametrize("row", refusals.ROWS)
def test_the_docs_have_each_refusal(row):
    assert f"\n| {row} |" in (ROOT / "docs/usage.md").read_text()


def test_a_sample_takes_each_family_before_any_twice():
    names = [f"A.testMany_{number}" for number in range(50)] + ["A.testOne", "B.testOne"]
    order = selection.interleaved(names)
    assert sorted(order) == sorted(names) and {"A.testOne", "B.testOne"} < set(order[:3])
