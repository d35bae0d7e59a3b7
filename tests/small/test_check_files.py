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
    module.size = tf.function(lambda x: tf.size(x)).get_concrete_function(
        tf.TensorSpec([None, 2**20])
    )
    tf.saved_model.save(module, tmp_path / "size", module.size)
    assert [check(tmp_path / "size", f"--batch={n}")[0] for n in (2047, 2048)] == [0, 1]
    assert [check(path, "--batch=500", f"--memory={n}")[0] for n in ("80GB", 8)] == [0, 1]


@pytest.mark.parametrize("name", ["model.keras", "saved"])
def test_open_sizes_are_asked_for(name, tmp_path, check):
    path = save(upsampler(keras, (None, None, 64)), tmp_path / name)
    status, _, err = check(path, "--batch=2")
    assert status == 2 and "--shape" in err
    for shape in "50,50,64", "50x50x64", "(50, 50, 64)":
        assert "is 536" in check(path, "--batch=2", "--shape", shape)[1]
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
        ("odd.keras", "'<=' not supported"),
    ]:
        status, _, err = check(tmp_path / name, "--batch=2")
        assert (status, err.count("\n"), words in err) == (2, 1, True), err


@pytest.mark.parametrize("name", ["model.keras", "model.h5"])
@pytest.mark.parametrize("library", ["keras", "tf_keras"])
def test_layers_and_losses_need_not_be_registered(library, name, tmp_path, monkeypatch, check):
    module = f"own_{library}_{name[-2:]}"
    (tmp_path / f"{module}.py").write_text(
        f"import {library} as keras, tensorflow as tf\n"
        "class Double(keras.layers.Layer):\n"
        "    def call(self, x): return 2 * x\n"
        "def contrastive(_, z): return tf.reduce_logsumexp(z @ tf.transpose(z), 1)\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    own = importlib.import_module(module)
    model = own.keras.Sequential([own.keras.Input((8,)), own.keras.layers.Dense(64), own.Double()])
    model.compile("adam", own.contrastive, metrics=["mae"])
    status, out, err = check(
        save(model, tmp_path / name), "--batch=65536", "--import", module, "--json"
    )
    assert (status, err) == (0, "")
    assert json.loads(out)["largest_tensor"] == 2**32


def test_a_loss_that_cant_be_loaded_is_named_beside_the_verdict(tmp_path, check):
    def own(y, z):
        return z

    model = upsampler(keras)
    model.compile("sgd", own)
    status, out, _ = check(save(model, tmp_path / "model.keras"), "--batch=2")
    verdict = out.partition("\n\n")[0]
    assert status == 0 and "as far as the check can see" in verdict and "--import" in verdict


def test_a_module_lends_a_file_only_what_is_its_own(tmp_path, monkeypatch, check):
    (tmp_path / "borrowing.py").write_text("from shutil import rmtree\n")
    monkeypatch.syspath_prepend(tmp_path)
    function = {"module": "shutil", "class_name": "function", "config": "rmtree"}
    path = save(upsampler(keras), tmp_path / "m.keras")
    edit(path, lambda layers: layers[2]["config"].update(activation=function))
    status, _, err = check(path, "--batch=2", "--import=borrowing")
    assert status == 2 and "rmtree is not Keras's own" in err


@pytest.mark.parametrize("name", ["model.keras", "saved"])
def test_inputs_are_named_or_left_out_if_their_shape_is_known(name, tmp_path, check):
    scale, steps = keras.Input((), name="scale"), keras.Input((None, 8), name="steps")
    output = keras.layers.Multiply()([keras.layers.Reshape((1, 1))(scale), steps])
    path = save(keras.Model([scale, steps], output), tmp_path / name)
    for shapes in ["50,8"], ["steps=50,8"], ["()", "50,8"], ["steps=50x8", "scale=()"]:
        status, out, err = check(path, "--batch=2", "--json", *(f"--shape={x}" for x in shapes))
        assert (status, err, json.loads(out or "{}").get("largest_tensor")) == (0, "", 800)
    assert "--shape steps=" in check(path, "--batch=2")[2]
    assert "no input x, but scale, steps" in check(path, "--batch=2", "--shape=x=1")[2]


@pytest.mark.parametrize("library", ["keras", "tf_keras"])
def test_strings_and_preprocessing_layers(library, tmp_path, check):
    keras = importlib.import_module(library)
    layers = keras.layers
    text, word, number = (
        keras.Input((1,), dtype="string"),
        keras.Input((), dtype="string"),
        keras.Input((3,)),
    )
    with tf.device("/CPU:0"):
        tokens, scaled = (
            layers.TextVectorization(output_sequence_length=100),
            layers.Normalization(),
        )
        tokens.adapt(["a b c"])
        scaled.adapt(tf.ones([4, 3]))
        pooled = layers.GlobalAveragePooling1D()(layers.Embedding(9, 512)(tokens(text)))
        looked_up = layers.StringLookup(vocabulary=["a", "b"], output_mode="one_hot")(word)
        joined = layers.Concatenate()([pooled, layers.Dense(2)(looked_up), scaled(number)])
        path = save(keras.Model([text, word, number], joined), tmp_path / "model.keras")
    status, out, err = check(path, "--batch=1000", "--json")
    assert (status, err) == (0, "")
    assert json.loads(out)["largest_tensor"] == 1000 * 100 * 512


def test_an_oversized_file_is_refused_unread(tmp_path):
    (tmp_path / "saved").mkdir()
    with (tmp_path / "saved/saved_model.pb").open("wb") as file:
        file.truncate(6 << 30)
    with zipfile.ZipFile(tmp_path / "bomb.keras", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("metadata.json", '{"keras_version": "3"}')
        archive.writestr("config.json", b" " * 2**26)
    (tmp_path / "piped").mkdir()
    for name in "pipe.keras", "pipe.py", "piped/config.json", "piped/metadata.json":
        os.mkfifo(tmp_path / name)
    for name, words in [
        ("saved", "the limit is 2,147,483,647"),
        ("bomb.keras", "the limit is 33,554,432"),
        ("pipe.keras", "a pipe"),
        ("pipe.py", "not a regular file"),
        ("piped", "not a regular file"),
    ]:
        capped = "prlimit", f"--data={2**29}", COMMAND, "check", tmp_path / name, "--batch=2"
        child = run(*capped, check=False)
        assert (child.returncode, words in child.stderr) == (2, True), child.stderr
