"""The CTC loss, and TensorFlow's own LSTM and GRU, on a part of the batch at a time."""

import numpy as np
import pytest
import tensorflow as tf

from on_device import assert_close, check_plan, soft_placement, split_at


def normal(*shape, seed=0, dtype=tf.float32):
    return tf.constant(np.random.default_rng([seed, *shape]).normal(size=shape) / 3, dtype)


def labelled(batch, steps, classes, most=4):
    draw = np.random.default_rng(0)
    counts = [most, *draw.integers(1, most + 1, batch - 1)]
    rows = tf.ragged.constant([draw.integers(1, classes, n) for n in counts], tf.int32)
    return rows.to_sparse(), draw.integers(steps - 3, steps + 1, batch)


@pytest.mark.parametrize(
    ("shape", "most", "threshold", "tolerance"),
    [((12, 37, 6), 4, 2000, 1e-3), ((280, 3, 11777), 256, 2**24, 1e-2)],
)
def test_the_ctc_loss_and_its_gradient_are_the_cpus(shape, most, threshold, tolerance):
    """cuDNN refuses more than 11,776 classes with more than 255 labels."""
    steps, batch, classes = shape
    logits, (labels, lengths) = normal(*shape), labelled(batch, steps, classes, most)

    def with_gradient():
        with tf.GradientTape() as tape:
            tape.watch(logits)
            loss = tf.nn.ctc_loss(labels, logits, None, lengths.astype(np.int32), blank_index=0)
        return loss, tape.gradient(loss, logits)

    with tf.device("/CPU:0"):
        expected = with_gradient()
    with soft_placement(), split_at(threshold) as events:
        got = with_gradient()
    assert ("CTCLossV2", "rows") in [(event.op, event.kind) for event in events]
    for ours, cpus in zip(got, expected, strict=True):
        assert_close(ours, cpus, tolerance)


def ctc(logits, indices):
    values, lengths = [1] * len(indices), [logits.shape[0]] * logits.shape[1]
    with tf.device("/GPU:0"):
        return tf.raw_ops.CTCLossV2(
            inputs=logits, labels_indices=indices, labels_values=values, sequence_length=lengths
        )


def test_many_classes_of_which_the_labels_take_all_the_probability():
    """The second sample has no labels, and the third more than its steps can hold."""
    few, values = normal(300, 3, 4) * 30, [*[3, 1] * 128, 2, 2]
    labels = {"labels_indices": [*([0, i] for i in range(256)), [2, 0], [2, 1]]}
    labels |= {"labels_values": values, "sequence_length": [300, 4, 2]}
    with tf.device("/GPU:0"):
        many = tf.pad(few, [[0, 0], [0, 0], [0, 12000]], constant_values=-np.inf)
        expected, got = (tf.raw_ops.CTCLossV2(inputs=x, **labels) for x in (few, many))
        with pytest.raises(tf.errors.InvalidArgumentError):
            tf.raw_ops.CTCLossV2(inputs=many, **labels | {"labels_values": [*values[1:], 12004]})
    np.testing.assert_allclose(got.loss, expected.loss, rtol=1e-5)
    np.testing.assert_allclose(got.gradient[..., :4], expected.gradient, atol=1e-5)
    assert not got.gradient[..., 4:].numpy().any()


def test_a_label_of_no_sample_is_rejected():
    """The stock kernel would count it outside its array."""
    with pytest.raises(tf.errors.InvalidArgumentError, match="not in the batch"):
        ctc(normal(4, 2, 3), [[0, 0], [10**9, 0]])


def test_a_sample_beyond_cudnn_names_the_limit_and_the_way_out():
    with pytest.raises(tf.errors.ResourceExhaustedError, match=r"2,047 labels.*dense labels"):
        ctc(normal(5000, 1, 3), [[0, i] for i in range(2048)])


def lstm(dtype):
    shapes = {"cs_prev": (45, 4), "h_prev": (45, 4), "w": (10, 16), "b": (16,)}
    shapes |= dict.fromkeys(["wci", "wcf", "wco"], (4,))
    given = {name: normal(*shapes[name], seed=at, dtype=dtype) for at, name in enumerate(shapes)}
    return given | {"use_peephole": True}


@pytest.mark.parametrize(
    ("version", "steps", "dtype"), [("", 3, tf.float32), ("V2", 2, tf.float16)]
)
def test_a_block_lstm_and_its_gradient(version, steps, dtype):
    given = lstm(dtype) | {"x": normal(3, 45, 6, dtype=dtype), "seq_len_max": steps}
    check_plan(f"BlockLSTM{version}", 600, rounds=True, **given)
    with tf.device("/GPU:0"):
        saved = getattr(tf.raw_ops, f"BlockLSTM{version}")(**given)._asdict()
    seeds = {"cs_grad": saved["h"], "h_grad": saved["o"]}
    check_plan(f"BlockLSTMGrad{version}", 600, rounds=True, **given, **saved, **seeds)


def test_the_cells_and_their_gradients():
    given = lstm(tf.float32) | {"x": normal(45, 6)}
    with tf.device("/GPU:0"):
        saved = tf.raw_ops.LSTMBlockCell(**given)._asdict()
    seeds = {"cs_grad": saved.pop("h"), "h_grad": saved["o"]}
    check_plan("LSTMBlockCellGrad", 400, rounds=True, **given, **saved, **seeds)
    given = {"x": normal(45, 6), "h_prev": normal(45, 4), "w_ru": normal(10, 8)}
    given |= {"w_c": normal(10, 4), "b_ru": normal(8), "b_c": normal(4)}
    check_plan("GRUBlockCell", 200, rounds=True, **given)
    with tf.device("/GPU:0"):
        r, u, c, h = tf.raw_ops.GRUBlockCell(**given)
    check_plan("GRUBlockCellGrad", 200, rounds=True, **given, r=r, u=u, c=c, d_h=h)


def test_the_gradient_through_peepholes_is_the_cpus():
    """The stock kernel counts two of them twice, at any size."""
    given = lstm(tf.float32) | {"x": normal(45, 6)}
    with tf.device("/CPU:0"):
        given |= tf.raw_ops.LSTMBlockCell(**given)._asdict()
        given |= {"cs_grad": given.pop("h"), "h_grad": given["o"]}
        expected = tf.raw_ops.LSTMBlockCellGrad(**given)
    with tf.device("/GPU:0"):
        got = tf.raw_ops.LSTMBlockCellGrad(**given)
    for ours, cpus in zip(got, expected, strict=True):
        assert_close(ours, cpus, 1e-4)
