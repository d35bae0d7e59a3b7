"""Makes a step of `fit` on several replicas count each sample once, however the batch was shared.

Keras gives every replica's mean loss the same weight, also that of a replica with no samples.
"""

import threading
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import tensorflow as tf

Step = Callable[[Any], Any]

_MIRRORED = tf.distribute.MirroredStrategy, tf.distribute.MultiWorkerMirroredStrategy
_TENSORS = tf.Tensor, tf.SparseTensor, tf.RaggedTensor


@dataclass(eq=False)
class _Share:
    """A replica's samples, among those of all replicas."""

    own: Any
    total: Any
    #: The step's graph. A function inside it is traced for each share, and captures its tensors.
    graph: Any
    was_used: bool = False


class _Replica(threading.local):
    share: _Share | None = None


replica = _Replica()
_models: weakref.WeakSet[Any] = weakref.WeakSet()


def current_share() -> _Share | None:
    if not (share := replica.share):
        return None
    graph = tf.compat.v1.get_default_graph()
    while graph is not None and graph is not share.graph:
        graph = getattr(graph, "outer_graph", None)
    return None if graph is None else share


def _is_mirrored(model: Any) -> bool:
    strategy = model.distribute_strategy
    return isinstance(strategy, _MIRRORED) and strategy.num_replicas_in_sync > 1


def is_new(model: Any) -> bool:
    """Whether the model has several replicas, and this has not been asked of it before."""
    if not _is_mirrored(model) or model in _models:
        return False
    _models.add(model)
    return True


def _sum(values: Any) -> Any:
    return tf.distribute.get_replica_context().all_reduce(tf.distribute.ReduceOp.SUM, values)


def rows(x: Any) -> Any:
    if isinstance(x, tf.RaggedTensor):
        return x.nrows()
    return tf.shape(x, tf.int64)[0]


def _average(variables: list[Any], weight: Any, count: Any, when: Any) -> None:
    """Gives each replica the mean of the values of the `count` replicas whose `weight` is 1."""
    if not variables:
        return
    own = tf.concat([tf.cast(tf.reshape(x, [-1]), tf.float64) for x in variables], 0)
    total = _sum(own * weight)

    def assign() -> None:
        parts = tf.split(total / count, [x.shape.num_elements() for x in variables])
        for variable, part in zip(variables, parts, strict=True):
            variable.assign(tf.cast(tf.reshape(part, variable.shape), variable.dtype))

    tf.cond(when, assign, lambda: None)


def _is_averaged(variable: Any) -> bool:
    """Whether each replica has its own value, and the program sees their mean."""
    kind = getattr(variable, "synchronization", None), getattr(variable, "aggregation", None)
    return kind == (tf.VariableSynchronization.ON_READ, tf.VariableAggregation.MEAN)


def weighing(model: Any, step: Step) -> Step:
    """`step`, in which losses know the replica's share and idle replicas dilute no statistics."""
    if not _is_mirrored(model):
        return step
    replicas = model.distribute_strategy.num_replicas_in_sync
    eager_shares: dict[tuple[float, float], _Share] = {}

    def weighed(data: Any) -> Any:
        batches = [x for x in tf.nest.flatten(data) if isinstance(x, _TENSORS) and x.shape.rank]
        if not batches:
            return step(data)
        own = tf.cast(rows(batches[0]), tf.float64)
        busy = tf.sign(own)
        total, all_busy = tf.unstack(_sum(tf.stack([own, busy])))
        statistics = [x for x in model.non_trainable_variables if _is_averaged(x)]
        some_idle = (all_busy > 0) & (all_busy < replicas)
        _average(statistics, 1, replicas, some_idle)
        share = _Share(own, total, tf.compat.v1.get_default_graph())
        if tf.executing_eagerly():  # Equal shares have one trace of each function in the step.
            share = eager_shares.setdefault((float(own), float(total)), share)
        replica.share = share
        try:
            outputs = step(data)
        finally:
            replica.share = None
        _average(statistics, busy, all_busy, some_idle)
        return outputs

    return weighed


def scale_loss(stock: Step, loss: Any) -> Any:
    """Weighs this replica's mean loss."""
    if not (share := current_share()):
        return stock(loss)
    share.was_used = True
    return loss * tf.cast(tf.math.divide_no_nan(share.own, share.total), loss.dtype)


def unscale_loss(stock: Step, loss: Any) -> Any:
    share = current_share()
    if not (share and share.was_used):
        return stock(loss)
    return loss * tf.cast(tf.math.divide_no_nan(share.total, share.own), loss.dtype)


def first(strategy: Any, _: Any, shares: Any, axis: None) -> Any:
    """Stands in for the mean of the replicas' batches, of which only the shape is used."""
    return strategy.experimental_local_results(shares)[0]


def _is_shared(x: Any) -> bool:
    return isinstance(x, _TENSORS) and tf.distribute.get_strategy().num_replicas_in_sync > 1


def reduce_loss(
    stock: Callable[..., Any], values: Any, weights: Any, mask: Any, reduction: Any, *others: Any
) -> Any:
    """Keras leaves the losses of a batch that is known to be empty as a vector."""
    loss = stock(values, weights, mask, reduction, *others)
    if _is_shared(loss) and loss.shape == [0] and reduction not in (None, "none"):
        return tf.reduce_sum(loss)
    return loss


def weigh_gradient(
    stock: Callable[..., Any], values: Any, weights: Any, mask: Any, reduction: Any, *others: Any
) -> Any:
    """For a Keras that does not divide a loss by the number of replicas, and reports it as it is.

    Equal shares keep their weight of 1, so that the package does not change the size of a step.
    """
    loss = stock(values, weights, mask, reduction, *others)
    if not (share := current_share()) or reduction in (None, "none", "sum"):
        return loss
    replicas = tf.distribute.get_strategy().num_replicas_in_sync
    weight = tf.cast(tf.math.divide_no_nan(replicas * share.own, share.total), loss.dtype)

    def weighed(x: Any) -> Any:
        return tf.where(weight > 0, x, tf.zeros_like(x)), lambda gradient: gradient * weight

    return tf.custom_gradient(weighed)(loss)


def averaged(gradients: list[Any]) -> list[Any]:
    """For a Keras whose replicas would each take a step with their own gradients."""
    if not current_share():
        return gradients
    given = [x for x in gradients if x is not None]
    context = tf.distribute.get_replica_context()
    means = iter(context.all_reduce(tf.distribute.ReduceOp.MEAN, given))
    return [None if x is None else next(means) for x in gradients]


def samples(x: Any) -> Any:
    """The weight of this replica's loss in a metric."""
    return rows(x) if _is_shared(x) and x.shape[0] is None else x.shape[0]
