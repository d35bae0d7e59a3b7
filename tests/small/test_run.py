"""`tf-int64 run`: a script that never names the package has it, and so do its workers."""

import sys

import pytest

from children import COMMAND, ON_GPU, run

SCRIPT = """
import concurrent.futures, multiprocessing, os, subprocess, sys

def is_guarded():
    os.environ["TF_INT64_SPLIT_AT"] = "1000"  # Too late, if the package came before the script.
    import keras, tensorflow as tf
    try:
        tf.raw_ops.DenseToCSRSparseMatrix(dense_input=tf.ones([2, 1000]), indices=[[0, 0]])
    except tf.errors.ResourceExhaustedError:
        fixes = sys.modules["tf_int64"]._fixes.FIXES
        return all(fix.stock for fix in fixes if fix.module.startswith("keras."))
    return False

if __name__ == "__main__" and sys.argv[1:] == ["alone"]:
    print(is_guarded())
elif __name__ == "__main__":
    for method in "fork", "spawn":
        with concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context(method)) as pool:
            print(pool.submit(is_guarded).result(), flush=True)
    subprocess.run([sys.executable, __file__, "alone"])
    print(is_guarded())
"""


@pytest.fixture
def script(tmp_path):
    (tmp_path / "train.py").write_text(SCRIPT)
    return tmp_path / "train.py"


def test_a_script_and_its_workers_have_the_package(script):
    assert run(*ON_GPU, COMMAND, "run", script).stdout.split() == ["True"] * 4


def test_a_module_has_it_and_plain_python_does_not(script):
    module = "-m", "train", "alone"
    assert run(*ON_GPU, COMMAND, "run", *module, PYTHONPATH=str(script.parent)).stdout == "True\n"
    assert run(*ON_GPU, sys.executable, script, "alone").stdout == "False\n"


def test_a_script_gets_its_arguments_and_gives_its_status_as_under_python(script):
    script.write_text(
        "import sys; print(__name__, sys.argv, sys.path[0], 'tensorflow' in sys.modules); exit(7)"
    )
    arguments = script, "--help", "$HOME; a b", "--", "-m", ""
    ours, plain = (run(*x, *arguments, check=False) for x in ([COMMAND, "run"], [sys.executable]))
    assert (ours.returncode, ours.stdout) == (7, plain.stdout)


def test_a_script_can_not_mistake_the_wrong_release_for_no_tensorflow(script):
    script.with_name("tensorflow.py").write_text('__version__ = "2.13.1"')
    script.write_text("try: import tensorflow\nexcept ImportError: print('went on')")
    child = run(COMMAND, "run", script, check=False)
    assert (child.returncode, child.stdout) == (1, "")
    assert "this is TensorFlow 2.13.1" in child.stderr


@pytest.mark.parametrize(("given", "words"), [([], "give a script"), (["no.py"], "can't open")])
def test_a_missing_script_is_named(given, words):
    child = run(COMMAND, "run", *given, check=False)
    assert (child.returncode, words in child.stderr) == (2, True)
