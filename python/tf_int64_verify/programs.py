"""Graphs for the ops that can't be called alone: collectives, XLA's launches and tensor arrays.

Each takes tensors on the first GPU, and returns what the op leaves there. In a collective, the
second GPU contributes `y`.
"""

import itertools
from collections.abc import Callable
from typing import Any

import tensorflow as tf
from tensorflow.python.ops import nccl_ops

raw = tf.raw_ops
_KEYS = itertools.count(2**20)


def _on_both(first: Callable[[], Any], second: Callable[[], Any]) -> Any:
    with tf.device("/GPU:1"):
        theirs = second()
    with tf.device("/GPU:0"):
        ours = first()
        with tf.control_dependencies([theirs]):
            return tf.identity(ours)


def _group(hint: str) -> dict[str, Any]:
    key = next(_KEYS)
    return {"group_size": 2, "group_key": key, "instance_key": key, "communication_hint": hint}


def _call(op: str, value: Any, **arguments: Any) -> Any:
    if "AllToAll" not in op:
        return getattr(raw, op)(input=value, **arguments)
    shares = getattr(raw, op)(input=tf.reshape(value, [2, -1, value.shape[1]]), **arguments)
    return tf.reshape(shares, value.shape)


def collective(op: str, hint: str, x: Any, y: Any) -> Any:
    arguments = _group(hint)
    if "Reduce" in op:
        arguments |= {"merge_op": "Add", "final_op": "Div"}
    if op == "CollectiveReduce":
        arguments["subdiv_offsets"] = [0]
    elif op == "CollectiveGather":
        arguments["shape"] = x.shape

    def call(value: Any) -> Any:
        if op.endswith("V2"):  # Without a token for each, one end would wait for the other's end.
            arguments["ordering_token"] = [raw.VarHandleOp(dtype=tf.float32, shape=[])]
        return _call(op, value, **arguments)

    return _on_both(lambda: call(x), lambda: call(y))


def by_communicator(op: str, x: Any, y: Any) -> Any:
    key, settings = next(_KEYS), {"reduction": "Add"} if "Reduce" in op else {}

    def call(rank: int, value: Any) -> Any:
        communicator = raw.CollectiveInitializeCommunicator(
            group_key=key, rank=rank, group_size=2, communication_hint="ring"
        )
        groups = tf.constant([], tf.int32)
        return _call(op, value, communicator=communicator, group_assignment=groups, **settings)

    return _on_both(lambda: call(0, x), lambda: call(1, y))


def broadcast(version: str, hint: str, _: Any, y: Any) -> Any:
    arguments, shape = _group(hint), y.shape.as_list()
    send, receive = (getattr(raw, f"CollectiveBcast{end}{version}") for end in ("Send", "Recv"))
    sent = {} if version else {"shape": shape}
    return _on_both(
        lambda: receive(T=y.dtype, shape=shape, **arguments),
        lambda: send(input=y, **sent, **arguments),
    )


def nccl(op: str, x: Any, y: Any) -> Any:
    with tf.device("/GPU:0"):
        x = tf.identity(x)
    with tf.device("/GPU:1"):
        y = tf.identity(y)
        spread = nccl_ops.broadcast(y) if op == "Broadcast" else None
    with tf.device("/GPU:0"):
        if op == "Broadcast":
            return tf.identity(spread)
        if op != "NcclAllReduce":
            return nccl_ops.reduce_sum([x, y])
    ours, theirs = nccl_ops.all_sum([x, y])
    return _on_both(lambda: ours, lambda: theirs)


def compiled(op: str, x: Any, y: Any) -> Any:
    if op == "XlaLaunch":
        return tf.function(lambda x, y: x + y, jit_compile=True, autograph=False)(x, y)
    with tf.xla.experimental.jit_scope():
        return x + y


def joined_array(op: str, parts: int, x: Any, y: Any) -> Any:
    handle, flow = raw.TensorArrayV3(size=parts, dtype=x.dtype)
    for index in range(parts):
        value = y if index % 2 else x
        flow = raw.TensorArrayWriteV3(handle=handle, index=index, value=value, flow_in=flow)
    array = {"handle": handle, "flow_in": flow, "dtype": x.dtype}
    if "Gather" in op:
        return raw.TensorArrayGatherV3(indices=list(range(parts)), **array)
    return raw.TensorArrayConcatV3(**array).value


def parted_array(op: str, parts: int, x: Any) -> Any:
    handle, flow = raw.TensorArrayV3(size=parts, dtype=x.dtype)
    rows, array = x.shape[0] // parts, {"handle": handle, "flow_in": flow}
    if "Split" in op:
        flow = raw.TensorArraySplitV3(value=x, lengths=[rows] * parts, **array)
    else:
        stacked = tf.reshape(x, [parts, rows, x.shape[1]])
        flow = raw.TensorArrayScatterV3(value=stacked, indices=list(range(parts)), **array)
    return raw.TensorArrayReadV3(handle=handle, index=parts - 1, flow_in=flow, dtype=x.dtype)


def added_in_array(x: Any, y: Any) -> Any:
    forward, flow = raw.TensorArrayV3(size=1, dtype=x.dtype)
    handle, flow = raw.TensorArrayGradV3(handle=forward, flow_in=flow, source="sum")
    for value in x, y:
        flow = raw.TensorArrayWriteV3(handle=handle, index=0, value=value, flow_in=flow)
    return raw.TensorArrayReadV3(handle=handle, index=0, flow_in=flow, dtype=x.dtype)


def unset_in_array(shape: list[int], dtype: str) -> Any:
    handle, flow = raw.TensorArrayV3(size=1, dtype=dtype, element_shape=shape)
    return raw.TensorArrayReadV3(handle=handle, index=0, flow_in=flow, dtype=dtype)


def pushed_to_lists(x: Any) -> Any:
    element = {"element_shape": x.shape[1:], "element_dtype": x.dtype}
    lists = tf.reshape(raw.EmptyTensorList(max_num_elements=-1, **element), [1])
    lists = raw.TensorListPushBackBatch(input_handles=lists, tensor=x)
    return raw.TensorListGetItem(input_handle=tf.reshape(lists, []), index=0, **element)
