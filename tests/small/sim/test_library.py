"""The simulator is compiled at its first use, with a stand-in for the compiler."""

import shlex
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from children import COMMAND, run

COMPILER = """
import pathlib, sys
sys.stderr.write({says!r})
pathlib.Path(sys.argv[sys.argv.index("-o") + 1]).touch()
sys.exit({status})
"""


@pytest.fixture
def start(tmp_path):
    def start(says="", status=0, **variables):
        compiler = shlex.join([sys.executable, "-c", COMPILER.format(says=says, status=status)])
        variables |= {"CXX": compiler, "XDG_CACHE_HOME": str(tmp_path / "a cache")}
        return run(COMMAND, "sim", "--", "true", check=False, **variables)

    return start


def test_it_is_compiled_once_however_many_want_it(start):
    with ThreadPoolExecutor() as pool:
        children = [*pool.map(lambda _: start(), range(3)), start()]
    assert [child.returncode for child in children] == [0] * 4
    assert sum("compiling the simulator" in child.stderr for child in children) == 1


def test_a_failure_shows_the_compilers_words_and_is_not_kept(start):
    child = start("no such header", 1)
    assert child.returncode == 1 and "Traceback" not in child.stderr
    assert "can't build the simulator:\nno such header" in child.stderr
    assert start().returncode == 0


def test_a_warning_is_an_error_only_in_the_projects_own_checks(start):
    assert start("unused variable").returncode == 0
    child = start(TF_INT64_WERROR="1")
    assert child.returncode == 1 and "unused variable" in child.stderr
