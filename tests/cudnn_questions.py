"""Asks a cuDNN, NVIDIA's or the simulator's, which calls it takes and how much scratch they need.

    python cudnn_questions.py LIBRARY < questions.json > answers.jsonl

cuDNN checks a call on the host before it launches anything. Here it has no context to launch in,
so a call that passes those checks fails at its launch, and counts as taken.
The numbers in the calls are the enumerators of cuDNN's headers.
"""

import array
import ctypes
import json
import math
import sys
from collections.abc import Sequence
from ctypes import byref, c_double, c_float, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path
from typing import Any

FLOAT, DOUBLE, HALF, BFLOAT16 = 0, 1, 2, 9
MAXIMUM, AVERAGE, DETERMINISTIC_MAXIMUM = 0, 2, 3
SPATIAL, PERSISTENT = 1, 2
TANH, LSTM, GRU = 1, 2, 3

# `cudnnCreate` needs a card. In its place NVIDIA's library gets a handle that holds an A100's
# properties, by their index as ints: the grid's and a block's limits, the registers of a block, the
# multiprocessors, a warp, and the shared memory of a block. The others differ between releases:
# the compute capability, a multiprocessor's threads, and whether a launch can be cooperative.
_A100 = dict(enumerate([2**31 - 1, 65535, 65535, 1024, 1024, 64, 65536, 108, 32, 49152, 166912]))
_HANDLES = {
    8700: _A100 | {19: 800, 236: 800, 21: 2048, 14: 1},
    92900: _A100 | {27: 800, 16: 2048, 19: 1, 13: 65536, 14: 32, 15: 1024, 29: 108},
}
_PARTS_OF_8 = "ops_infer", "ops_train", "cnn_infer", "cnn_train", "adv_infer", "adv_train"
_REFUSALS = "BAD_PARAM", "NOT_SUPPORTED", "ARCH_MISMATCH"

_ONE, _ZERO = byref(c_float(1)), byref(c_float(0))
_EPSILON = c_double(1e-3)
_DATA = [c_void_p(0x1000_0000_0000 + (i << 40)) for i in range(13)]


class Refused(Exception):
    pass


def _array(values: Sequence[Any], kind: Any = c_int) -> Any:
    return (kind * len(values))(*values)


def _strides(dims: Sequence[int], channels_last: bool) -> list[int]:
    order = [0, *range(2, len(dims)), 1] if channels_last else list(range(len(dims)))
    return [math.prod(dims[i] for i in order[order.index(axis) + 1 :]) for axis in range(len(dims))]


class Cudnn:
    """Each public method is a kind of question. It returns sizes in bytes, or raises Refused."""

    def __init__(self, library: str) -> None:
        is_nvidias = Path(library).is_absolute()
        if is_nvidias and library.endswith(".8"):
            for part in _PARTS_OF_8:
                ctypes.CDLL(str(Path(library).with_name(f"libcudnn_{part}.so.8")))
        self._api = ctypes.CDLL(library)
        self._api.cudnnGetErrorString.restype = ctypes.c_char_p
        if is_nvidias:
            fields = _HANDLES[self._api.cudnnGetVersion()]
            self._memory = _array([fields.get(i, 0) for i in range(8192)])
            self._handle = c_void_p(ctypes.addressof(self._memory))
        else:
            self._handle = c_void_p()
            self._call("Create", byref(self._handle))

    def _call(self, name: str, *arguments: Any) -> None:
        status = getattr(self._api, f"cudnn{name}")(*arguments)
        text = self._api.cudnnGetErrorString(status).decode()
        if any(refusal in text for refusal in _REFUSALS):
            raise Refused(f"cudnn{name}: {text}")

    def _size(self, name: str, *arguments: Any) -> c_size_t:
        size = c_size_t()
        self._call(name, self._handle, *arguments, byref(size))
        return size

    def _descriptor(self, kind: str, setter: str, *arguments: Any) -> c_void_p:
        made = c_void_p()
        self._call(f"Create{kind}Descriptor", byref(made))
        self._call(setter, made, *arguments)
        return made

    def _tensor(self, dims: Sequence[int], dtype: int, channels_last: bool = False) -> c_void_p:
        layout = len(dims), _array(dims), _array(_strides(dims, channels_last))
        return self._descriptor("Tensor", "SetTensorNdDescriptor", dtype, *layout)

    def pool(
        self,
        dims: list[int],
        dtype: int,
        channels_last: bool,
        mode: int,
        window: int,
        stride: int,
        backward: bool,
    ) -> dict[str, int]:
        rank, sides = len(dims) - 2, [min(window, side) for side in dims[2:]]
        settings = mode, 0, rank, _array(sides), _array([0] * rank), _array([stride] * rank)
        pooling = self._descriptor("Pooling", "SetPoolingNdDescriptor", *settings)
        pooled = [(size - side) // stride + 1 for size, side in zip(dims[2:], sides, strict=True)]
        x, y = (self._tensor(each, dtype, channels_last) for each in (dims, dims[:2] + pooled))
        start = self._handle, pooling, _ONE
        if backward:
            inputs = y, _DATA[0], y, _DATA[1], x, _DATA[2]
            self._call("PoolingBackward", *start, *inputs, _ZERO, x, _DATA[3])
        else:
            self._call("PoolingForward", *start, x, _DATA[0], _ZERO, y, _DATA[1])
        return {}

    def lrn(self, dims: list[int], dtype: int, window: int, backward: bool) -> dict[str, int]:
        settings = window, c_double(1), c_double(0.5), c_double(1)
        start = self._handle, self._descriptor("LRN", "SetLRNDescriptor", *settings), 0, _ONE
        x = self._tensor(dims, dtype, channels_last=True)
        if backward:
            inputs = x, _DATA[0], x, _DATA[1], x, _DATA[2]
            self._call("LRNCrossChannelBackward", *start, *inputs, _ZERO, x, _DATA[3])
        else:
            self._call("LRNCrossChannelForward", *start, x, _DATA[0], _ZERO, x, _DATA[1])
        return {}

    def batch_norm(
        self, dims: list[int], dtype: int, channels_last: bool, mode: int, adds: bool, step: str
    ) -> dict[str, int]:
        """`step` is "inference", "training" or "backward". `adds` fuses a side input and ReLU."""
        x, vector = (
            self._tensor(dims, dtype, channels_last),
            self._tensor([1, dims[1], 1, 1], FLOAT),
        )
        images, vectors = [(x, data) for data in _DATA[:5]], _DATA[5:11]
        if step == "inference":
            arguments = *images[0], *images[1], vector, *vectors[:4], _EPSILON
            self._call(
                "BatchNormalizationForwardInference", self._handle, mode, _ONE, _ZERO, *arguments
            )
            return {}
        ops, relu = 0, None
        if adds:
            ops = 2
            relu = self._descriptor("Activation", "SetActivationDescriptor", 1, 0, c_double(0))
        reserve = self._size("GetBatchNormalizationTrainingExReserveSpaceSize", mode, ops, relu, x)
        if step == "training":
            name, count = "BatchNormalizationForwardTrainingEx", 3
            arguments = _ONE, _ZERO, *sum(images[:3], ()), vector, *vectors[:2], c_double(1)
            arguments += *vectors[2:4], _EPSILON, *vectors[4:]
        else:
            name, count = "BatchNormalizationBackwardEx", 5
            arguments = _ONE, _ZERO, _ONE, _ZERO, *sum(images, ()), vector, *vectors[:4]
            arguments += _EPSILON, *vectors[4:]
        workspace = self._size(f"Get{name}WorkspaceSize", mode, ops, *[x] * count, vector, relu)
        scratch = _DATA[11], workspace, _DATA[12], reserve
        self._call(name, self._handle, mode, ops, *arguments, relu, *scratch)
        return {"workspace": workspace.value, "reserve": reserve.value}

    def rnn(
        self,
        dims: list[int],
        dtype: int,
        cell: int,
        layers: int,
        directions: int,
        batch_major: bool,
        trains: bool,
    ) -> dict[str, int]:
        """`dims` are the steps, the batch, the inputs and the units."""
        steps, batch, inputs, units = dims
        precision = dtype, DOUBLE if dtype == DOUBLE else FLOAT, int(dtype == HALF)
        sizes = inputs, units, units, layers
        settings = 0, cell, 2, directions - 1, 0, *precision, *sizes, None, 1
        network = self._descriptor("RNN", "SetRNNDescriptor_v8", *settings)
        weights = self._size("GetRNNWeightSpaceSize", network)
        self._tensor([layers * directions, batch, units], dtype)
        lengths = (c_int * batch).from_buffer(array.array("i", [steps]) * batch)
        x, y = (
            self._descriptor(
                "RNNData",
                "SetRNNDataDescriptor",
                *(dtype, 2 * batch_major, steps, batch, width, lengths, byref(c_double(0))),
            )
            for width in (inputs, directions * units)
        )
        workspace = c_size_t()
        reserve = self._size("GetRNNTempSpaceSizes", network, int(trains), x, byref(workspace))
        for sequences in x, y:
            self._call("DestroyRNNDataDescriptor", sequences)
        found = {"weights": weights.value, "workspace": workspace.value, "reserve": reserve.value}
        if max(found.values()) >= 2**63:
            raise Refused("a size has wrapped")
        return found

    def _backend(self, kind: int, attributes: dict[int, tuple[int, list[Any]]]) -> c_void_p:
        """A finalized descriptor of the graph API. An attribute is its type and its values."""
        made = c_void_p()
        self._call("BackendCreateDescriptor", kind, byref(made))
        for name, (code, values) in attributes.items():
            element = {0: c_void_p, 3: c_int64, 4: c_float, 15: c_void_p}.get(code, c_int)
            values = _array(values, element)
            self._call("BackendSetAttribute", made, name, code, c_int64(len(values)), values)
        if status := self._api.cudnnBackendFinalize(made):
            raise Refused(f"descriptor {kind}: {self._api.cudnnGetErrorString(status).decode()}")
        return made

    def _integer(self, descriptor: c_void_p, name: int) -> int:
        count, value = c_int64(), c_int64()
        self._call(
            "BackendGetAttribute", descriptor, name, 3, c_int64(1), byref(count), byref(value)
        )
        return value.value

    def convolve(
        self,
        dims: list[int],
        dtype: int,
        channels_last: bool,
        outputs: int,
        window: int,
        depthwise: bool,
        step: str,
    ) -> dict[str, int]:
        """`step` is "forward", "input" or "filter". It gives the least workspace of any engine."""
        handle, data_type, integer, real, mode, child = 0, 1, 3, 4, 7, 15
        rank = len(dims) - 2
        filters = [dims[1], 1] if depthwise else [outputs, dims[1]]

        def tensor(uid: int, sizes: list[int]) -> tuple[int, list[c_void_p]]:
            layout = {902: (integer, sizes), 903: (integer, _strides(sizes, channels_last))}
            others = {900: (integer, [32]), 901: (data_type, [dtype]), 906: (integer, [uid])}
            return child, [self._backend(17, layout | others)]

        ones, padding = (integer, [1] * rank), (integer, [window // 2] * rank)
        settings = {100: (data_type, [DOUBLE if dtype == DOUBLE else FLOAT]), 101: (mode, [1])}
        settings |= {102: ones, 103: ones, 104: padding, 105: padding, 106: (integer, [rank])}
        parts = [(real, [1.0]), (real, [0.0]), (child, [self._backend(1, settings)])]
        parts += [tensor(1, filters + [window] * rank), tensor(2, dims)]
        parts += [tensor(3, [dims[0], filters[0], *dims[2:]])]
        kind, first = {"forward": (10, 700), "input": (12, 706), "filter": (11, 712)}[step]
        operation = self._backend(kind, dict(enumerate(parts, first)))
        owner = handle, [self._handle]
        graph = self._backend(15, {800: owner, 801: (child, [operation])})
        workspaces = []
        for index in range(self._integer(graph, 802)):
            try:
                engine = self._backend(2, {1300: (child, [graph]), 1301: (integer, [index])})
                configuration = self._backend(3, {300: (child, [engine])})
                plan = self._backend(5, {400: owner, 401: (child, [configuration])})
            except Refused:
                continue
            workspaces.append(self._integer(plan, 402))
            if not workspaces[-1]:
                break  # Some later engines need a handle of cuBLAS, and so a card.
        if not workspaces:
            raise Refused("no engine takes it")
        return {"workspace": min(workspaces)}


def main() -> None:
    cudnn = Cudnn(sys.argv[1])
    for kind, arguments in json.load(sys.stdin):
        try:
            print(json.dumps(getattr(cudnn, kind)(**arguments)))
        except Refused as refusal:
            print(json.dumps(str(refusal)))


if __name__ == "__main__":
    main()
