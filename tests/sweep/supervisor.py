"""Has drawn calls judged in a child, which starts again after a crash."""

import json
import re
import subprocess
import sys
import tempfile

from children import ON_GPU, TESTS, host_environment


def _start(log):
    simulator = [*ON_GPU[:-1], "--poison", "--host-memory=2", "--"] if ON_GPU else []
    return subprocess.Popen(
        [*simulator, sys.executable, "-m", "sweep.worker"],
        env=host_environment() | {"PYTHONPATH": str(TESTS), "TF_CPP_MIN_LOG_LEVEL": "3"},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=log,
        text=True,
    )


def _after_crash(said, log):
    """A call on which the stock kernel or the CPU's crashes is no valid call."""
    log.seek(0)
    if said.get("running") == "stock":
        return {"verdict": "stock breaks", "detail": ""}
    if said.get("plan_rejects"):
        return {"verdict": "as on the CPU", "detail": ""}
    return {"verdict": "fault", "detail": said.get("fault") or f"a crash: {log.read()[-600:]}"}


def _ask(child, draw):
    """All that the child says of a draw. It ends in a verdict, unless the child has crashed."""
    print(json.dumps(draw), file=child.stdin, flush=True)
    said = {"draw": draw}
    while "verdict" not in said and (line := child.stdout.readline()):
        said |= json.loads(line)
    return said


def judge_all(draws):
    """For each case's name and seed, a dict with the "call", its "verdict" and a "detail"."""
    draws = list(draws)
    while draws:
        with tempfile.TemporaryFile("a+") as log, _start(log) as child:
            while draws:
                said = _ask(child, draws.pop(0))
                yield said if "verdict" in said else said | _after_crash(said, log)
                # After an error of the device, all later calls would fail.
                if "verdict" not in said or re.search("Internal|Unknown", said["detail"]):
                    break
