"""The op table accounts for every op that has a GPU kernel, and is what its record gives."""

import pytest

from children import TESTS
from tf_int64 import _runtime
from tf_int64_verify import coverage, records, schedule
from tf_int64_verify.cases import CASES, MODULES
from tf_int64_verify.job import Job
from tools import op_sources, patched_runs
from tools import op_table as table

KNOWN, KINDS = records.read(table.RECORD), _runtime.kinds()
PATCHED = records.read(patched_runs.RECORD)


def test_the_page_is_up_to_date():
    assert table.render(KNOWN, KINDS, PATCHED) == table.PAGE.read_text(), "./build.sh ops --no-run"


def test_the_record_holds_no_failure():
    assert not [job for job, row in KNOWN.items() if table.is_failure(job, row)]


def test_the_record_holds_only_runs_that_are_made_again_when_stale():
    assert not set(KNOWN) - set(schedule.jobs(KINDS))


def test_the_readme_has_the_records_counts():
    right = [job for job, row in KNOWN.items() if row["status"] == "right" and not job.stock]
    large = [job for job in right if job.size == "2^31"]
    eager, compiled = (
        {CASES[x.case].op for x in large if x.mode == mode} for mode in ("eager", "xla")
    )
    readme = " ".join((TESTS.parent / "README.md").read_text().split())
    assert f"[{len(eager)} op types]" in readme and f"{len(compiled)} op types are right" in readme


def test_a_result_from_other_sources_is_marked():
    job = Job("Relu/float16", "2^31", "eager", stock=True)

    def cell(sources):
        lines = table.render(
            KNOWN | {job: KNOWN[job] | {"sources": sources}}, KINDS, {}
        ).splitlines()
        return next(line for line in lines if line.startswith("| `Relu` ")).split(" | ")[3]

    assert cell("000000000000") == cell(op_sources.digest(job)) + " †"


def test_the_count_of_stale_runs_has_the_patched_ones():
    job = Job("Sum/all/float16", "2^31", "eager", stock=False)
    known = {job: KNOWN[job] | {"sources": op_sources.digest(job)}}

    def page(sources):
        return table.render(known, KINDS, {job: PATCHED[job] | {"sources": sources}})

    assert "\n0 of the 2 recorded runs are." in page(patched_runs.digest(job))
    assert "\n1 of the 2 recorded runs are." in page("000000000000")


def test_a_result_depends_on_its_own_family_and_route():
    def folders(mode, stock=False):
        files = op_sources.depends_on(Job("Tile/float16", "2^31", mode, stock))
        return {file.parent.name for file in files}

    assert {"shared", "copies", "core", "dispatch", "device"} <= folders("eager")
    assert not {"convolution", "passes"} & folders("eager")
    assert "passes" in folders("xla") and "device" not in folders("xla")
    assert folders("eager", stock=True) == {"copies", "shared", "tf_int64_verify"}


def test_a_case_is_in_the_folder_of_its_ops_family():
    """An op without a rule may be in any of them."""
    every = [path for path in (TESTS.parent / "tf_int64_ops/plans").iterdir() if path.is_dir()]
    for name, case in CASES.items():
        families = op_sources.families(case.op) or every
        assert MODULES[name].split(".")[2] in [folder.name for folder in families], name


def test_300_op_types_are_verified():
    right = [job for job, row in KNOWN.items() if row["status"] == "right" and not job.stock]
    assert len({CASES[job.case].op for job in right if job.size == "2^31"}) >= 300


def test_an_op_that_nothing_accounts_for_is_an_error(monkeypatch):
    with_new = coverage.gpu_kernels() | {"AsString": coverage.gpu_kernels()["Relu"]}
    monkeypatch.setattr(coverage, "gpu_kernels", lambda: with_new)
    with pytest.raises(LookupError, match="AsString has a GPU kernel"):
        table.render(KNOWN, KINDS, {})


def test_a_plan_without_a_case_is_an_error():
    with pytest.raises(LookupError, match="XlaSort has a GPU kernel"):
        table.render(KNOWN, KINDS | {"XlaSort": "rows"}, {})


def test_one_wrong_run_takes_an_op_out_of_the_verified():
    job = Job("Relu/float16", "2^32", "function", stock=False)
    wrong = KNOWN[Job("Relu/float16", "2^31", "eager", stock=False)] | {"status": "wrong"}
    lines = table.render(KNOWN | {job: wrong}, KINDS, {}).splitlines()
    assert ["| failed" in line for line in lines if line.startswith("| `Relu` ")] == [True]


def test_each_kind_of_plan_is_run_at_every_size():
    covered = {KINDS[CASES[name].op] for name in schedule.at_every_size(KINDS)}
    assert covered == set(KINDS.values())


def test_the_patched_column_has_an_ops_worst_result():
    job = Job("Sum/all/float16", "2^31", "eager", stock=False)

    def cell(**changes):
        lines = table.render(KNOWN, KINDS, PATCHED | {job: PATCHED[job] | changes}).splitlines()
        return next(x for x in lines if x.startswith("| `Sum` ")).split(" | ")[-1].strip(" †|")

    assert (cell(), cell(plan="reduce")) == ("right", "right, some by a plan")
    assert cell(status="wrong") == "silently wrong"
