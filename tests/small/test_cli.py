"""The command line, and the demo's choice of a batch."""

import dataclasses
import os
import re
import shlex
import signal

import pytest

from _tf_int64_main import cli
from children import COMMAND, python, run
from tf_int64 import _host, _release, _run
from tf_int64_sim import allowance
from tf_int64_sim.allowance import GIB
from tf_int64_verify.demo import command as demo
from tf_int64_verify.demo import sizing


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("sim", "give a command"),
        ("sim -- ''", "give a command"),
        ("run ''", "give a script"),
        ("run -u -X dev --", "give a script"),
        ("check m --batch 1 --signature ''", "expected a name"),
        ("check m --batch 1 --import ' '", "expected a name"),
        ("sim --gpus 0 -- true", "whole number from 1 to 16"),
        ("sim --memory nan -- true", "number from 2"),
        ("demo --batch 0", "whole number from 16"),
        ("sim --disk -1 -- true", "number from 0"),
        ("verify --host-memory 0", "number from 1"),
        ("demo --keras 4", "invalid choice"),
        ("verify Rellu", "Did you mean Relu?"),
        ("verify --size huge", "choose from empty, small"),
        ("verify --kernels --stock", "can't go with"),
        ("verify --kernels --mode eager", "can't go with"),
        ("verify --mode lazy", "invalid choice"),
    ],
)
def test_bad_arguments_get_a_clear_error(arguments, words, capsys):
    with pytest.raises(SystemExit, match="2"):
        cli.main(shlex.split(arguments))
    assert words in capsys.readouterr().err


@pytest.mark.parametrize("command", ["demo", "verify"])
def test_a_patched_tensorflow_is_not_passed_off_as_stock(command, monkeypatch, capsys):
    monkeypatch.setattr(_release, "installed", lambda: "2.14.1+int64")
    with pytest.raises(SystemExit, match="2"):
        cli.main([command, "--stock"])
    assert "needs a stock TensorFlow" in capsys.readouterr().err


@pytest.mark.parametrize(
    "prefix", ["F0000 00:00:17.5 12 a.h:9]", "2024-01-02 03:04:05.6: F a.h:9]"]
)
def test_a_death_is_told_by_its_fatal_line(prefix):
    assert _host.describe_death(-6, f"before\n{prefix} too large\nafter") == "SIGABRT: too large"


def test_sim_passes_arguments_as_text_and_returns_the_status():
    arguments = ["$HOME; echo", "--gpus", "--", "a b"]
    script = python("import sys; print(sys.argv[1:]); sys.exit(7)")
    child = run(COMMAND, "sim", "--", *script, *arguments, check=False)
    assert (child.returncode, child.stdout) == (7, f"{arguments}\n")


def test_sim_names_a_missing_program_or_compiler():
    child = run(COMMAND, "sim", "--", "no-such-program", check=False)
    assert (child.returncode, "no-such-program" in child.stderr) == (127, True)
    child = run(COMMAND, "sim", "--", "true", check=False, CXX="no-such-compiler")
    assert (child.returncode, "no-such-compiler" in child.stderr) == (1, True)


@pytest.mark.parametrize("blank", ["", " \t"])
def test_a_blank_compiler_is_the_systems(blank):
    run(COMMAND, "sim", "--", "true", CXX=blank)


@pytest.mark.parametrize(
    ("variables", "words"),
    [
        ({"CXX": 'g++ "'}, "CXX must be a command"),
        ({"CXX": "true", "XDG_CACHE_HOME": "cache"}, "made no library"),
        ({"CXX": "false", "XDG_CACHE_HOME": "a:b"}, "has a colon"),
        ({"TF_INT64_HOST_MEMORY": "9" * 305}, "number of GiB"),
    ],
)
def test_sim_names_a_bad_variable(variables, words, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    child = run(COMMAND, "sim", "--", "true", check=False, **variables)
    assert child.returncode and words in child.stderr and "Traceback" not in child.stderr


def test_a_program_on_the_simulator_is_ended_by_a_broken_pipe():
    child = run(COMMAND, "sim", "--", "sh", "-c", "kill -PIPE $$", check=False)
    assert child.returncode == -signal.SIGPIPE


@pytest.mark.parametrize("arguments", ["-u a.py", "-W ignore -m a", "-c pass", "-", "-V", "-ma"])
def test_run_takes_pythons_options(arguments):
    assert _run.names_a_program(arguments.split())


def _huge(path):
    path.touch()
    os.truncate(path, 2**36)


@pytest.mark.parametrize(
    ("command", "make", "words"),
    [
        ("verify Relu --record", _huge, "line 1 of"),
        ("verify Relu --record", lambda path: path.write_text("[" * 10**5), "line 1 of"),
        ("verify Relu --record", os.mkfifo, "not a regular file"),
        ("check --batch 1", _huge, "the limit is 2,147,483,647"),
        ("check --batch 1", os.mkfifo, "a pipe"),
    ],
)
def test_a_file_that_has_no_end_in_sight_is_refused(command, make, words, tmp_path):
    path = tmp_path / "saved_model.pb"
    make(path)
    bounded = "timeout", "60", "prlimit", f"--data={GIB}"
    child = run(*bounded, COMMAND, *command.split(), path, check=False, OPENBLAS_NUM_THREADS="1")
    assert child.returncode == 2 and words in child.stderr


@pytest.fixture
def host_with(monkeypatch):
    def make(share, disk):
        sizes = {"share": share * GIB, "disk_limit": disk * GIB}
        host = dataclasses.replace(allowance.find(), **sizes)
        monkeypatch.setattr(allowance, "find", lambda *_: host)
        return host

    monkeypatch.setattr(_host, "is_simulated", lambda: True)
    return make


@pytest.mark.parametrize(
    ("simulated", "asked", "batch"), [(False, None, 1024), (True, None, 544), (True, 537, 544)]
)
def test_the_demos_batch(simulated, asked, batch, monkeypatch):
    monkeypatch.setattr(_host, "is_simulated", lambda: simulated)
    assert sizing.choose_batch(asked) == batch


def test_a_demo_that_does_not_fit_names_the_largest_that_does(host_with, capsys):
    host = host_with(share=8, disk=2)
    assert demo.run(1024, keras=3, stock=False) == 1
    said = capsys.readouterr().out
    assert re.search(r"Batch 1024 needs 1\d\.\d GiB .* can spare 8.0 GiB of memory", said)
    smaller = int(re.search(r"`tf-int64 demo --batch (\d+)` fits", said)[1])
    assert smaller >= 537 and not sizing.refusal(smaller, host)
    assert sizing.refusal(smaller + 16, host)


@pytest.mark.parametrize(("share", "disk"), [(5, 0), (1, 100)])
def test_the_demo_never_falls_below_the_limit(host_with, share, disk, capsys):
    host_with(share, disk)
    assert demo.run(None, keras=3, stock=False) == 1
    assert "`tf-int64 verify ResizeNearestNeighbor/float16`" in capsys.readouterr().out
