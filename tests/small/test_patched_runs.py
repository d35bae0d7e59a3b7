"""The hook leaves an op to the patch series only on the evidence of the recorded runs."""

from tf_int64 import _patched_ops
from tf_int64_verify import records
from tf_int64_verify.cases import CASES
from tools import ROOT, op_table, patched_runs
from tools.patches import PATCHES

KNOWN = records.read(patched_runs.RECORD)


def test_each_patch_has_cases_or_a_reason():
    others = [name for names in patched_runs.WITHOUT_CASES.values() for name in names]
    named = [*patched_runs.SHARED, *patched_runs.CASES_OF, *others]
    assert sorted(named) == sorted(path.stem for path in PATCHES.glob("*.patch"))


def test_the_record_holds_no_failure_and_no_run_that_is_gone():
    assert not [job for job, row in KNOWN.items() if op_table.is_failure(job, row)]
    assert set(KNOWN) <= set(patched_runs.jobs())


def test_a_listed_op_is_right_in_every_case_and_its_kernels_have_run_whole_at_both_sizes():
    every = patched_runs.jobs()
    for op in _patched_ops.WITH_PLAN:
        jobs = [job for job in every if CASES[job.case].op == op]
        for patch, ops in patched_runs.SHARING.items():
            names = patched_runs.CASES_OF[patch] if op in ops else []
            jobs += [job for job in every if job.size == "2^32" and job.case in names]
        assert {KNOWN.get(job, {}).get("status") for job in jobs} == {"right"}, op
        whole = [job for job in jobs if not KNOWN[job]["plan"]]
        assert ("2^31", op) in {(job.size, CASES[job.case].op) for job in whole}, op
        assert "2^32" in {job.size for job in whole}, op


def test_a_result_depends_on_the_patches_of_its_op(monkeypatch):
    monkeypatch.setattr(patched_runs, "of_files", lambda files: " ".join(x.stem for x in files))
    sources = patched_runs.digest(next(job for job in KNOWN if job.case.startswith("Roll/")))
    assert "index-roll" in sources and "launch-configs" in sources and "index-diag" not in sources


def test_the_manual_has_the_records_counts():
    manual = (ROOT / "docs/overlay.md").read_text()
    for size in "2^31", "2^32":
        due = [job for job in patched_runs.jobs() if job.size == size]
        right = sum(KNOWN.get(job, {}).get("status") == "right" for job in due)
        assert f"| Just over {size} | {len(due)} | {right} | {len(due) - right} |" in manual
    whole = {op for op in _patched_ops.ALL if patched_runs.patches_of(op)}
    assert f"**{len(whole)} op types run whole" in manual
