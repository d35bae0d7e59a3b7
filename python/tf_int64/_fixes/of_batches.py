"""The fixes to Keras 3 and tf-keras for empty batches, and for training on several replicas."""

from . import replicas
from .fix import Edit, Fix, Wrapper

_LAYER = "layers.normalization.batch_normalization"


def _kept(statistic: str) -> dict[str, str]:
    update = f"moving_{statistic} * self.momentum + {statistic} * (1.0 - self.momentum)"
    return {update: f"_empty.choose(is_empty, moving_{statistic}, {{}})"}


def _selected(statistic: str) -> dict[str, str]:
    branches = f"lambda: {statistic}, lambda: self.moving_{statistic}"
    return {
        f"control_flow_util.smart_cond(input_batch_size > 0, {branches})": (
            f"tf.where(input_batch_size > 0, {statistic}, self.moving_{statistic})"
        )
    }


# tf-keras looks only at the batch axis, and only under a strategy.
_ANY_EMPTY_INPUT = {
    "self._support_zero_size_input()": "{} or _empty.may_be(inputs)",
    "tf.shape(inputs)[0]": "_empty.shortest_side(inputs)",
}

#: Statements for Keras 3's batch norm, once it has a batch's moments and the moving ones.
AFTER_MOMENTS = (
    "shared_mean = mean if self.synchronized and mask is None else None"
    "; is_empty = _empty.detect(inputs, shared_mean)"
    "; mean = _empty.choose(is_empty, moving_mean, mean)"
    "; variance = _empty.choose(is_empty, moving_variance, variance)"
)
KEPT_STATISTICS = _kept("mean") | _kept("variance")

BATCH_NORM = Edit(
    f"keras.src.{_LAYER}",
    "BatchNormalization.call",
    {"mean, variance = self._moments(inputs, mask)": f"{{}}; {AFTER_MOMENTS}"} | KEPT_STATISTICS,
)
RENORM = Edit(
    f"keras.src.{_LAYER}",
    "BatchNormalization.call",
    {
        "self._update_renorm_statistics(mean, variance)": (
            "_empty.undo(is_empty, self.non_trainable_weights, lambda: {})"
        )
    },
)

_STATISTICS: list[Fix] = [
    BATCH_NORM,
    RENORM,
    Edit(
        f"tf_keras.src.{_LAYER}",
        "BatchNormalizationBase.call",
        _ANY_EMPTY_INPUT
        | {
            "backend.relu(moving_stddev * moving_stddev - self.epsilon)": (
                "_empty.choose(_empty.detect(inputs), self.moving_variance, {})"
            )
        },
    ),
    Edit(f"tf_keras.src.{_LAYER}", "BatchNormalizationBase._moments", _ANY_EMPTY_INPUT),
    Edit(
        f"tf_keras.src.{_LAYER}",
        "BatchNormalizationBase._fused_batch_norm",
        _ANY_EMPTY_INPUT | _selected("mean") | _selected("variance"),
    ),
]

#: With lengths, this is the last sample and not the last step. It is not used, but must exist.
#: Where one of these does not fit, the call raises by itself, so they have no probe.
AGAINST_ERRORS: list[Fix] = [
    Edit(module, function, {"outputs[-1]": "{} if sequence_lengths is None else None"})
    for module, function in [
        ("keras.src.backend.tensorflow.rnn", "_cudnn_gru"),
        ("keras.src.backend.tensorflow.rnn", "_cudnn_lstm"),
        ("tf_keras.src.layers.rnn.gru", "gpu_gru"),
        ("tf_keras.src.layers.rnn.lstm", "gpu_lstm"),
    ]
]

# A function that was made before the import is made again.
_FIRST_TIME = "force = _replicas.is_new(self) or force"

_SHARES: list[Fix] = [
    Wrapper("keras.src.losses.loss", "reduce_weighted_values", replicas.reduce_loss),
    Wrapper("keras.src.losses.loss", "scale_loss_for_distribution", replicas.scale_loss),
    Wrapper("keras.src.losses.loss", "unscale_loss_for_distribution", replicas.unscale_loss),
    Wrapper("tf_keras.src.utils.losses_utils", "scale_loss_for_distribution", replicas.scale_loss),
    Edit(
        "keras.src.models.model",
        "Model._maybe_symbolic_build",
        {"self.distribute_strategy.reduce(": "_replicas.first(self.distribute_strategy, "},
    ),
    Edit(
        "keras.src.models.model",
        "Model.make_train_function",
        {"self.train_step": "_replicas.weighing(self, {})"},
        first=_FIRST_TIME,
    ),
    Edit(
        "keras.src.trainers.compile_utils",
        "CompileLoss.call",
        {"tree.flatten(y_p)[0].shape[0]": "_replicas.samples(tree.flatten(y_p)[0])"},
    ),
    Edit(
        "tf_keras.src.engine.training",
        "Model.make_train_function",
        {"run(run_step,": "run(_replicas.weighing(model, run_step),"},
        first=_FIRST_TIME,
    ),
]

CURES = {"empty_batches": _STATISTICS, "unequal_shares": _SHARES}
