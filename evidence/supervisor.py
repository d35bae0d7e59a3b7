"""Runs a bundle's parts in child processes, within their time limits."""

import contextlib
import itertools
import json
import os
import signal
import subprocess
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Generator
from pathlib import Path

from tf_int64 import _driver, _host
from tf_int64_sim import launcher

from .bundle import Bundle
from .parts import Parts, worker_command
from .results import FAILURES, SECONDS, Outcome, Results, Setting, Unusable


def _setting(bundle: Bundle) -> Setting:
    driver, about = _driver.find(), bundle.about()
    if not driver or not driver.cards:
        raise Unusable(
            "this host has no GPU. To rehearse, pack with --small, and then: "
            "./build.sh sim -- ./build.sh evidence run --patience 10"
        )
    version = "for CUDA {}.{}".format(*driver.cuda)
    with contextlib.suppress(OSError):
        query = "nvidia-smi", "--id=0", "--query-gpu=driver_version", "--format=csv,noheader"
        version = (
            f"{subprocess.run(query, capture_output=True, text=True).stdout.strip()} {version}"
        )
    name, is_simulated = driver.cards[0].name, launcher.is_active()
    return Setting(name, version.strip(), about["digest"], is_simulated, about["is_small"])


def _in_one_child(command: list[str], deadline: float) -> Generator[Outcome, None, None]:
    """The outcomes until the child ends. If it dies before the deadline, that is the last one."""
    environment = os.environ | {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
    with (
        tempfile.TemporaryFile("a+", errors="replace") as log,
        subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=log, env=environment, start_new_session=True
        ) as child,
    ):

        def stop() -> None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)

        alarm = threading.Timer(deadline - time.monotonic(), stop)
        alarm.start()
        try:
            assert child.stdout
            yield from (Outcome(**json.loads(line)) for line in child.stdout)
            if child.wait() and time.monotonic() < deadline:
                log.seek(0)
                yield Outcome("crashed", _host.describe_death(child.returncode, log.read()))
        finally:
            alarm.cancel()
            stop()


def _run_part(bundle: Bundle, part: str, results: Results, path: Path, seconds: float) -> None:
    deadline, items = time.monotonic() + seconds, Parts(bundle).of(part)
    results.append(path, part=part, items=[item.name for item in items])
    known = results.parts[part]
    wanted = [x for x in items if not (outcome := known[x.name]) or outcome.status == "skipped"]
    for _, group in itertools.groupby(wanted, lambda item: item.process):
        left = [item.name for item in group]
        while left and time.monotonic() < deadline:
            with contextlib.closing(
                _in_one_child(worker_command(bundle, part, left), deadline)
            ) as outcomes:
                for name, outcome in zip(left.copy(), outcomes, strict=False):
                    left.remove(name)
                    results.append(path, part=part, item=name, outcome=outcome)
                    print(f"{outcome.status:7}  {name}  {outcome.detail}".rstrip(), flush=True)


def run(archive: Path, parts: list[str], path: Path, patience: float) -> int:
    """An item that the file of results holds is not run again, unless it was skipped."""
    results = Results()
    if path.exists():
        results.read(path)
    with tempfile.TemporaryDirectory() as folder:
        bundle = Bundle.unpack(archive, Path(folder))
        setting = _setting(bundle)
        path.parent.mkdir(parents=True, exist_ok=True)
        results.append(path, setting=setting)
        print(f"{setting}.")
        for part in parts:
            print(f"\n== {part}", flush=True)
            _run_part(bundle, part, results, path, patience * SECONDS[part])
    print()
    all_outcomes = [outcome for part in parts for outcome in results.parts[part].values()]
    for part in parts:
        counts = Counter(x.status if x else "not run in time" for x in results.parts[part].values())
        print(f"{part}: {', '.join(f'{n} {status}' for status, n in counts.items()) or 'nothing'}")
    print(f"The results are in {path}.")
    return int(any(not x or x.status in FAILURES for x in all_outcomes))
