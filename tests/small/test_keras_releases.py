"""Each Keras that pip allows is corrected, and one that can't be stops the import."""

import importlib.metadata
import shutil
import sys
from pathlib import Path

import keras
import pytest
from packaging.requirements import Requirement

from children import TESTS, on_gpu, run
from installed_keras import NAMES, needs_keras_3
from tf_int64 import _release
from tf_int64._fixes import older
from tf_int64._fixes.fix import Edit, Unfit, Wrapper

#: It prints the behaviours that are wrong with the package, on two logical CPUs.
WRONG = """
    import tensorflow as tf, tf_int64, {0}
    from tf_int64._fixes import libraries, probes
    (cpu,) = tf.config.list_physical_devices("CPU")
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
    tf.config.set_visible_devices([], "GPU")
    print({0}.__version__, [x for x in libraries.cures("{0}") if not probes.passes(x, {0})])
"""


def _allowed_releases():
    """The last tested release of each minor version that pip allows beside this TensorFlow."""
    needs = map(Requirement, importlib.metadata.requires("tensorflow"))
    (allowed,) = (need.specifier for need in needs if need.name == "keras")
    releases = allowed.filter(_release.TESTED_KERAS["keras"])
    if sys.version_info[:2] == (3, 10):
        releases = (release for release in releases if older.is_before(release, "3.13"))
    return list({release.rpartition(".")[0]: release for release in releases}.values())


@pytest.mark.long
@pytest.mark.parametrize("release", _allowed_releases())
def test_each_tested_release(release, tmp_path):
    wanted = [f"keras=={release}", *["dm-tree"] * release.startswith("3.0.")]
    run(sys.executable, "-m", "pip", "install", "--no-deps", "-t", tmp_path, *wanted)
    path = {"PYTHONPATH": f"{tmp_path}:{TESTS}"}
    child = on_gpu(WRONG.format("keras"), **path)
    assert child.stdout == f"{release} []\n" and "checking keras" not in child.stderr
    if not older.misreports_replicas(release):
        scenes = "short_batches('keras', 2); loss_in_a_function('keras', 2)"
        on_gpu(f"from replicas import *; {scenes}", "--gpus=2", **path)


@pytest.mark.long
@pytest.mark.parametrize("library", NAMES)
def test_each_probe_fails_on_stock_and_passes_once_corrected(library):
    off = {"CUDA_VISIBLE_DEVICES": "-1", "TF_INT64_DISABLE": "1"}
    verdicts = run(sys.executable, "-m", "tf_int64._fixes.probes", library, **off).stdout
    assert "cured" in verdicts and "wrong" not in verdicts and "right on stock" not in verdicts


@pytest.fixture
def changed_keras(tmp_path):
    """Gives the variables for a Keras in which the losses count their values by `expression`."""

    def change(expression):
        shutil.copytree(Path(keras.__file__).parent, tmp_path / "keras")
        with (tmp_path / "keras/src/losses/loss.py").open("a") as source:
            source.write(
                "\n\ndef reduce_values(values, sample_weight=None, reduction=None):\n"
                "    import tensorflow as tf\n"
                f"    count = tf.cast({expression}, values.dtype)\n"
                "    mean = tf.math.divide_no_nan(ops.sum(values), count)\n"
                "    return scale_loss_for_distribution(mean)\n"
            )
        return {"PYTHONPATH": str(tmp_path)}

    return change


@needs_keras_3
@pytest.mark.long
def test_a_correction_that_is_no_longer_needed_is_skipped(changed_keras):
    path = changed_keras("tf.size(values, tf.int64)")
    first, second = (on_gpu(WRONG.format("keras"), **path) for _ in range(2))
    assert first.stdout == second.stdout == f"{keras.__version__} []\n"
    assert "checking keras" in first.stderr and "checking keras" not in second.stderr


@needs_keras_3
@pytest.mark.long
def test_a_correction_that_is_needed_and_does_not_fit_stops_the_import(changed_keras):
    path = changed_keras("tf.reduce_prod(tf.shape(values))")
    child = on_gpu("import tf_int64, keras", check=False, **path)
    assert child.returncode and "ImportError" in child.stderr and "loss counts" in child.stderr
    assert (
        f'pip install --force-reinstall --no-deps "{_release.keras_to_install("keras")}"'
        in child.stderr
    )


@needs_keras_3
@pytest.mark.long
def test_a_keras_that_is_imported_afresh_is_corrected_again():
    script = """
    import tf_int64, keras
    keras.config.set_backend("tensorflow")
    assert all(fix.is_applied() for fix in tf_int64._fixes.FIXES if fix.module.startswith("keras"))
    """
    on_gpu(script)


def sample(first, second=2, *others, named=3, **options):
    return first, second, others, named, options


@pytest.mark.parametrize(
    ("fix", "words"),
    [
        (Edit(__name__, "sample", {"no_such_call(": "print("}), "no `no_such_call"),
        (Edit(__name__, "no_such_function"), "no such function"),
        (Wrapper(__name__, "sample", lambda stock, first: None), "parameters have changed"),
    ],
)
def test_a_fix_that_does_not_fit_changes_nothing(fix, words):
    before = sample.__code__
    with pytest.raises(Unfit, match=words):
        fix.apply()
    assert sample.__code__ is before


def test_a_wrapper_gets_every_kind_of_argument(monkeypatch):
    monkeypatch.setattr(sample, "__code__", sample.__code__)
    Wrapper(__name__, "sample", lambda stock, *given, **named: [stock(*given, **named)]).apply()
    assert sample(1) == [(1, 2, (), 3, {})]
    assert sample(1, 5, 6, named=7, more=8) == [(1, 5, (6,), 7, {"more": 8})]


def test_fixes_of_one_function_compose_and_each_is_applied_once(monkeypatch):
    stock = sample.__code__
    monkeypatch.setattr(sample, "__code__", stock)
    fixes = [
        Edit(__name__, "sample", {"return (first": "{} + 10"}),
        Edit(__name__, "sample", {"first + 10": "2 * ({})"}),
        Wrapper(__name__, "sample", lambda stock, *given, **named: stock(*given, **named)[0]),
        Wrapper(__name__, "sample", lambda stock, *given, **named: -stock(*given, **named)),
    ]
    for fix in 2 * fixes:
        fix.apply()
    assert sample(1) == -22
    assert all(fix.is_applied() and fix.stock is stock for fix in fixes)
