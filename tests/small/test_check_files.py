"""`tf-int64 check`, on each format of a saved model."""

import importlib
import json
import logging
import os
import zipfile
from unittest import mock

import keras
import pytest
import tensorflow as tf

from _tf_int64_main import cli
from children import COMMAND, run


@pytest.fixture
def check(capfd):
    def call(*arguments):
        capfd.readouterr()
        with mock.patch.dict(os.environ):
            status = cli.main(["check", *map(str, arguments)])
        logging.disable(logging.NOTSET)
        return status, *capfd.readouterr()

    return call


def upsampler(keras, sample=(50, 50, 64), *more):
    layers = keras.layers
    stack = [layers.UpSampling2D(5, name="up"), layers.Conv2D(1, 5, name="conv"), *more]
    return keras.Sequential([keras.Input(sample), *stack], name="net")


def save(model, path):
    if path.suffix:
        model.save(path)
    elif isinstance(model, keras.Model):
        model.export(path, verbose=False)
    else:
        model.save(path, save_format="tf")
    return path


def edit(path, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    config = json.loads(members["config.json"])
    change(config["config"]["layers"])
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in (members | {"config.json": json.dumps(config)}).items():
            archive.writestr(name, data)
    return path


@pytest.mark.parametrize("name", ["a b;$x.keras", "model.h5", "saved"])
@pytest.mark.parametrize("library", ["keras", "tf_keras"])
def test_each_format_gives_the_same_answer(library, name, tmp_path, check):
    path = save(upsampler(importlib.import_module(library)), tmp_path / name)
    status, out, err = check(path, "--batch", 1024, "--json")
    assert (status, err) == (0, "")
    report = json.loads(out)
    assert (report["ok"], report["largest_batch"]) == (True, 536)
    found = {x["op"]: x for x in report["crossings"]}
    for op in "Conv2D", "Conv2DBackpropFilter":
        assert "conv" in found[op]["layer"] and found[op]["shape"] == [1024, 250, 250, 64]


def test_the_command_needs_no_gpu_and_no_memory_for_weights(tmp_path):
    model = keras.Sequential([keras.Input((8,), dtype="int32"), keras.layers.Embedding(4, 1024)])
    path = save(model, tmp_path / "table.keras")
    edit(path, lambda layers: layers[1]["config"].update(input_dim=2**28))  # A terabyte.
    child = run(COMMAND, "check", path, "--batch=2")
    assert "No batch stays under" in child.stdout and "[268435456, 1024]" in child.stdout
    assert child.stderr == ""


def test_the_status_is_1_if_an_op_would_raise_or_with_strict_if_one_crosses(tmp_path, check):
    path = save(upsampler(keras), tmp_path / "model.keras")
    assert [check(path, f"--batch={n}", "--strict")[0] for n in (500, 537)] == [0, 1]
    module = tf.Module()
    module.fft = tf.function(tf.signal.fft).get_concrete_function(
        tf.TensorSpec([None, 2**20], tf.complex64)
    )
    tf.saved_model.save(module, tmp_path / "fft", module.fft)
    assert [check(tmp_path / "fft", f"--batch={n}")[0] for n in (2047, 2048)] == [0, 1]


@pytest.mark.parametrize("name", ["model.keras", "saved"])
def test_open_sizes_are_asked_for(name, tmp_path, check):
    path = save(upsampler(keras, (None, None, 64)), tmp_path / name)
    status, _, err = check(path, "--batch=2")
    assert status == 2 and "--shape" in err
    assert "is 536" in check(path, "--batch=2", "--shape=50,50,64")[1]
    assert "can't have samples" in check(path, "--batch=2", "--shape=50,50,3")[2]


@pytest.mark.parametrize("name", ["model.keras", "model.h5"])
@pytest.mark.parametrize("library", ["keras", "tf_keras"])
def test_code_in_a_file_runs_only_if_it_is_trusted(library, name, tmp_path, check):
    keras, mark = importlib.import_module(library), tmp_path / "ran"
    function = eval(f"lambda x: (open({str(mark)!r}, 'w').close(), x)[1]")
    path = save(upsampler(keras, (50, 50, 64), keras.layers.Lambda(function)), tmp_path / name)
    mark.unlink()
    status, _, err = check(path, "--batch=2")
    assert (status, mark.exists()) == (2, False) and "--trust" in err
    assert (check(path, "--batch=2", "--trust")[0], mark.exists()) == (0, True)


def test_a_module_is_imported_only_if_the_user_names_it(tmp_path, monkeypatch, check):
    (tmp_path / "own_layers.py").write_text(
        "import keras, pathlib\n"
        "pathlib.Path(__file__).with_name('ran').touch()\n"
        "@keras.saving.register_keras_serializable('own')\n"
        "class Up(keras.layers.UpSampling2D): pass\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    names = {"module": "own_layers", "class_name": "Up", "registered_name": "own>Up"}
    path = edit(save(upsampler(keras), tmp_path / "m.keras"), lambda x: x[1].update(names))
    status, _, err = check(path, "--batch=2")
    assert (status, (tmp_path / "ran").exists()) == (2, False) and "--import" in err
    assert "is 536" in check(path, "--batch=2", "--import=own_layers")[1]


@pytest.mark.parametrize("name", ["model.keras", "model.h5", "saved"])
def test_a_damaged_file_gets_one_line_and_stays_as_it_is(name, tmp_path, check):
    path = save(upsampler(keras), tmp_path / name)
    file = path / "saved_model.pb" if path.is_dir() else path
    whole = file.read_bytes()
    for damaged in b"", whole[:9], whole[: len(whole) // 2], whole[:8] + whole[:7:-1]:
        file.write_bytes(damaged)
        status, out, err = check(path, "--batch=2")
        assert (status, out, err.count("\n"), file.read_bytes()) == (2, "", 1, damaged)
        assert err.startswith(f"tf-int64 check: {path}: ")


def test_a_wrong_path_or_description_gets_one_line(tmp_path, check):
    model = upsampler(keras)
    model.save_weights(tmp_path / "only.weights.h5")
    edit(save(model, tmp_path / "odd.keras"), lambda x: x[2]["config"].update(filters="many\n"))
    for name, words in [
        ("no\nsuch.keras", "No such file"),
        ("", "no saved_model.pb"),
        ("only.weights.h5", "weights but no model"),
        ("odd.keras", "can't be traced"),
    ]:
        status, _, err = check(tmp_path / name, "--batch=2")
        assert (status, err.count("\n"), words in err) == (2, 1, True), err
