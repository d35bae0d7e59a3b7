"""`tf-int64 check` on a script, which it stops at its first training step."""

import json
import textwrap

import pytest

from benchmarks import parts
from children import COMMAND, needs_no_gpu, run

MODEL = """
import os, sys, numpy as np, tensorflow as tf, {0} as keras
os.chdir(os.path.dirname(__file__))
model = keras.Sequential([keras.Input((50, 50, 64)), keras.layers.UpSampling2D(5),
                          keras.layers.Conv2D(1, 5), keras.layers.GlobalAveragePooling2D()])
batch = int(sys.argv[1])
x, y = np.broadcast_to(np.float64(0), [5000, 50, 50, 64]), np.zeros([5000, 1])
"""


@pytest.fixture
def check(tmp_path):
    def call(body, *arguments, library="keras"):
        script = tmp_path / "a script.py"
        script.write_text(MODEL.format(library) + textwrap.dedent(body))
        child = run(COMMAND, "check", script, *arguments, check=False)
        assert list(tmp_path.iterdir()) == [script], "it has saved something"
        return child

    return call


@pytest.mark.parametrize("library", ["keras", "tf_keras"])
def test_fit_is_checked_at_its_own_batch_and_nothing_is_saved(library, check):
    body = """
    model.compile("adam", "mse")
    model.save("before.keras")
    print("noise", model.predict(x[:1]))
    try:
        model.fit(x, y, batch_size=batch, callbacks=[keras.callbacks.ModelCheckpoint("c.keras")])
    except BaseException:
        pass
    finally:
        open("after.txt", "w")
    """
    child = check(body, "1024", "--json", library=library)
    report = json.loads(child.stdout)
    assert (child.returncode, child.stderr) == (0, "")
    assert (report["batch"], report["largest_batch"]) == (1024, 536)
    assert report["jit_compile"] == (library == "keras") and "save" in report["notes"][0]


def test_a_function_of_the_users_own_at_another_batch(check):
    body = """
    optimizer = keras.optimizers.SGD()
    scale = tf.function(lambda x: x / np.float32(255), [tf.TensorSpec(None, tf.float32)])
    tf.train.Checkpoint(model=model).save("checkpoint")

    @tf.function
    def train(batches, rate):
        images, labels = next(batches)
        with tf.GradientTape() as tape:
            loss = rate * tf.reduce_mean((model(images) - labels) ** 2)
        optimizer.apply(tape.gradient(loss, model.trainable_variables), model.trainable_variables)

    data = scale(x[:batch]), y[:batch].astype("float32")
    assert sys.argv[2:] == ["--json"]
    train(iter(tf.data.Dataset.from_tensor_slices(data).batch(batch)), 0.1)
    """
    child = check(body, "4", "--batch", "600", "--strict", "--", "--json")
    assert child.returncode == 1 and child.stdout.startswith("At batch 600, the step runs")
    assert "is 536" in child.stdout and "train, without XLA" in child.stdout


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("1 / 0", "raised ZeroDivisionError"),
        ("with tf.GradientTape(): open('trained', 'w')", "runs eagerly"),
        ("model.compile('sgd', 'mse'); model.fit(x[..., :3], y)", "incompatible with the layer"),
    ],
)
def test_a_script_that_cant_be_checked_gets_the_cause(body, words, check):
    child = check(body, "2")
    assert (child.returncode, child.stdout, child.stderr.count("\n")) == (2, "", 1)
    assert words in child.stderr


@needs_no_gpu
@pytest.mark.parametrize(
    "name",
    [
        "transducer",
        "LSTM at batch 512",
        *(
            pytest.param(name, marks=pytest.mark.long)
            for name in (
                "VGG16 at batch 128, with XLA",
                "SimpleRNN at batch 512",
                "LSTM at batch 6000",
                "LSTM at batch 512, in bfloat16",
            )
        ),
    ],
)
def test_the_estimate_is_near_the_allocators_peak(name):
    step = parts.ESTIMATED[name]
    peak = parts.measured_peak(*step)
    assert parts.estimated_peak(*step) == pytest.approx(peak, rel=parts.ESTIMATE_TARGET)
