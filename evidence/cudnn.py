"""Makes the calls that our plans cut for, on NVIDIA's cuDNN or the simulator's.

The numbers in the calls are the enumerators of cuDNN's headers.
"""

import array
import contextlib
import ctypes
import functools
import math
from collections.abc import Iterator, Sequence
from ctypes import byref, c_bool, c_double, c_float, c_int, c_int64, c_size_t, c_void_p
from typing import Any

from .operands import Operands, Refused

FLOAT, DOUBLE, HALF, BFLOAT16 = 0, 1, 2, 9
MAXIMUM, AVERAGE, DETERMINISTIC_MAXIMUM = 0, 2, 3
SPATIAL, PERSISTENT = 1, 2
TANH, LSTM, GRU = 1, 2, 3

NORMALIZE, THEN_ADD_AND_RELU = 0, 2

_TYPES = {FLOAT: "float32", DOUBLE: "float64", HALF: "float16", BFLOAT16: "bfloat16"}
_REFUSALS = "BAD_PARAM", "NOT_SUPPORTED", "ARCH_MISMATCH"
_EPSILON = c_double(1e-3)
# The types of the graph API's attributes.
_HANDLE, _DATA_TYPE, _INTEGER, _REAL, _DOUBLE, _POINTER, _MODE, _HEURISTIC, _CHILD = (
    0,
    1,
    3,
    4,
    5,
    6,
    7,
    8,
    15,
)
_BOOLEAN, _POINTWISE_MODE = 2, 14
_Attribute = tuple[int, list[Any]]
_FIRST_VIRTUAL = 100
_MOST_ENGINES, _MOST_WORKSPACE = 16, 4 << 30  # TensorFlow's own limit on a workspace.


def _scales(dtype: int) -> tuple[Any, Any]:
    """One and zero, as the factors of a result and of what it replaces."""
    real = c_double if dtype == DOUBLE else c_float
    return byref(real(1)), byref(real(0))


def _array(values: Sequence[Any], kind: Any = c_int) -> Any:
    return (kind * len(values))(*values)


def _strides(dims: Sequence[int], channels_last: bool) -> list[int]:
    order = [0, *range(2, len(dims)), 1] if channels_last else list(range(len(dims)))
    return [math.prod(dims[i] for i in order[order.index(axis) + 1 :]) for axis in range(len(dims))]


class Cudnn:
    """Each public method is a kind of call. It returns sizes in bytes, or raises Refused."""

    def __init__(
        self, api: ctypes.CDLL, operands: Operands, handle: c_void_p | None = None
    ) -> None:
        self._api, self._operands, self._handle = api, operands, handle or c_void_p()
        api.cudnnGetErrorString.restype = ctypes.c_char_p
        if not handle:
            self._call("Create", byref(self._handle))

    def _call(self, name: str, *arguments: Any) -> None:
        status = getattr(self._api, f"cudnn{name}")(*arguments)
        text = f"cudnn{name}: {self._api.cudnnGetErrorString(status).decode()}"
        if any(refusal in text for refusal in _REFUSALS):
            raise Refused(text)
        if status and self._operands.are_real:
            raise RuntimeError(text)

    def _compute(self, name: str, *arguments: Any) -> None:
        self._operands.run(functools.partial(self._call, name, self._handle, *arguments))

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

    def _input(self, dims: Sequence[int], dtype: int) -> c_void_p:
        return self._operands.input(math.prod(dims), _TYPES[dtype], dims[0])

    def _output(self, dims: Sequence[int], dtype: int) -> c_void_p:
        return self._operands.output(dims[0], math.prod(dims[1:]), _TYPES[dtype])

    def pool(
        self,
        dims: list[int],
        pooled: list[int],
        dtype: int,
        channels_last: bool,
        mode: int,
        window: list[int],
        stride: list[int],
        padding: list[int],
        backward: bool,
    ) -> dict[str, int]:
        settings = mode, 0, len(window), _array(window), _array(padding), _array(stride)
        pooling = self._descriptor("Pooling", "SetPoolingNdDescriptor", *settings)
        results, (one, zero) = dims[:2] + pooled, _scales(dtype)
        x, y = (self._tensor(each, dtype, channels_last) for each in (dims, results))
        images = x, self._input(dims, dtype)
        if backward:
            given = y, self._input(results, dtype)
            out = x, self._output(dims, dtype)
            self._compute("PoolingBackward", pooling, one, *given, *given, *images, zero, *out)
        else:
            out = y, self._output(results, dtype)
            self._compute("PoolingForward", pooling, one, *images, zero, *out)
        return {}

    def lrn(self, dims: list[int], dtype: int, window: int, backward: bool) -> dict[str, int]:
        settings = window, c_double(1), c_double(0.5), c_double(1)
        lrn = self._descriptor("LRN", "SetLRNDescriptor", *settings)
        x, (one, zero) = self._tensor(dims, dtype, channels_last=True), _scales(dtype)
        name = "LRNCrossChannelBackward" if backward else "LRNCrossChannelForward"
        inputs = (x, self._input(dims, dtype)) * (3 if backward else 1)
        self._compute(name, lrn, 0, one, *inputs, zero, x, self._output(dims, dtype))
        return {}

    def batch_norm(
        self, dims: list[int], dtype: int, channels_last: bool, mode: int, ops: int, step: str
    ) -> dict[str, int]:
        """`step` is "inference", "training" or "backward"."""
        x, scales = self._tensor(dims, dtype, channels_last), _scales(dtype)
        channels = [1, dims[1]] + [1] * (len(dims) - 2)
        vector, vectors = (
            self._tensor(channels, FLOAT),
            [self._input(channels, FLOAT) for _ in range(6)],
        )
        given, out = (x, self._input(dims, dtype)), (x, self._output(dims, dtype))
        if step == "inference":
            arguments = [*scales, *given, *out, vector, *vectors[:4], _EPSILON]
            self._compute("BatchNormalizationForwardInference", mode, *arguments)
            return {}
        relu = None
        if ops != NORMALIZE:
            relu = self._descriptor("Activation", "SetActivationDescriptor", 1, 0, c_double(0))
        reserve = self._size("GetBatchNormalizationTrainingExReserveSpaceSize", mode, ops, relu, x)
        if step == "training":
            name, count = "BatchNormalizationForwardTrainingEx", 3
            arguments = [*scales, *given, *given, *out, vector, *vectors[:2], c_double(1)]
            arguments += [*vectors[2:4], _EPSILON, *vectors[4:]]
        else:
            name, count = "BatchNormalizationBackwardEx", 5
            side = x, self._output(dims, dtype) if ops == THEN_ADD_AND_RELU else given[1]
            arguments = [*scales, *scales, *given * 3, *side, *out, vector, *vectors[:4]]
            arguments += [_EPSILON, *vectors[4:]]
        workspace = self._size(f"Get{name}WorkspaceSize", mode, ops, *[x] * count, vector, relu)
        scratch = self._operands.scratch
        spaces = scratch(workspace.value), workspace, scratch(reserve.value), reserve
        self._compute(name, mode, ops, *arguments, relu, *spaces)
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
        """`dims` are the steps, the batch, the inputs and the units. Training has gradients."""
        steps, batch, inputs, units = dims
        precision = dtype, DOUBLE if dtype == DOUBLE else FLOAT, int(dtype == HALF)
        sizes = inputs, units, units, layers
        dropout = None
        if self._operands.are_real:  # It takes a handle that has a card.
            of_none = self._handle, c_float(0), None, c_size_t(0), c_int64(0)
            dropout = self._descriptor("Dropout", "SetDropoutDescriptor", *of_none)
        settings = 0, cell, 2, directions - 1, 0, *precision, *sizes, dropout, 1
        network = self._descriptor("RNN", "SetRNNDescriptor_v8", *settings)
        weights = self._size("GetRNNWeightSpaceSize", network)
        state = self._tensor([layers * directions, batch, units], dtype)
        lengths, widths = array.array("i", [steps]) * batch, (inputs, directions * units)
        on_host = (c_int * batch).from_buffer(lengths), byref(c_double(0))
        layout = dtype, 2 * batch_major, steps, batch
        x, y = (
            self._descriptor("RNNData", "SetRNNDataDescriptor", *layout, width, *on_host)
            for width in widths
        )
        workspace = c_size_t()
        reserve = self._size("GetRNNTempSpaceSizes", network, int(trains), x, byref(workspace))
        found = {"weights": weights.value, "workspace": workspace.value, "reserve": reserve.value}
        if max(found.values()) >= 2**63:
            raise Refused("a size has wrapped")
        if not self._operands.are_real:  # Every limit of a network is checked by now.
            for sequences in x, y:
                self._call("DestroyRNNDataDescriptor", sequences)
            return found

        memory, on_card = self._operands, self._operands.holding(lengths.tobytes())
        given = self._input([steps, batch, inputs], dtype)
        # Only a step's samples are alike, so these count as one, which need only be written.
        results = self._output([1, steps, batch, widths[1]], dtype)
        w = memory.scratch(weights.value)
        scratch = workspace, memory.scratch(workspace.value), reserve, memory.scratch(reserve.value)
        forward = int(trains), on_card, x, given, y, results, *(state, None, None) * 2
        self._compute("RNNForward", network, *forward, weights, w, *scratch)
        if trains:
            dx = self._output([1, steps, batch, inputs], dtype)
            backward = on_card, y, results, results, x, dx, *(state, None, None, None) * 2
            self._compute("RNNBackwardData_v8", network, *backward, weights, w, *scratch)
            sources = on_card, x, given, state, None, y, results
            dw = weights, memory.scratch(weights.value)
            self._compute("RNNBackwardWeights_v8", network, 0, *sources, *dw, *scratch)
        return found

    def ctc(self, dims: list[int], labels: int, deterministic: bool) -> dict[str, int]:
        """`dims` are the steps, the batch and the classes. Each sample has that many labels."""
        steps, batch, _ = dims
        x = self._tensor(dims, FLOAT)
        loss = self._descriptor("CTCLoss", "SetCTCLossDescriptorEx", FLOAT, 1, 0)
        lists = (
            array.array("i", [value]) * max(count, 1)
            for value, count in [(1, batch * labels), (labels, batch), (steps, batch)]
        )
        on_host = [(c_int * len(values)).from_buffer(values) for values in lists]
        method = int(not deterministic), loss
        workspace = self._size("GetCTCLossWorkspaceSize", x, x, *on_host, *method)
        if self._operands.are_real:
            results = self._output([batch], FLOAT), x, self._operands.scratch(4 * math.prod(dims))
            scratch = self._operands.scratch(workspace.value), workspace
            self._compute(
                "CTCLoss", x, self._input(dims, FLOAT), *on_host, *results, *method, *scratch
            )
        return {"workspace": workspace.value}

    def _backend(self, kind: int, attributes: dict[int, _Attribute]) -> c_void_p:
        """A finalized descriptor of the graph API. An attribute is its type and its values."""
        elements: dict[int, Any] = {
            _INTEGER: c_int64,
            _REAL: c_float,
            _DOUBLE: c_double,
            _BOOLEAN: c_bool,
        }
        elements |= dict.fromkeys([_HANDLE, _POINTER, _CHILD], c_void_p)
        made = self._blank(kind)
        for name, (code, values) in attributes.items():
            given = _array(values, elements.get(code, c_int))
            self._call("BackendSetAttribute", made, name, code, c_int64(len(values)), given)
        if status := self._api.cudnnBackendFinalize(made):
            raise Refused(f"descriptor {kind}: {self._api.cudnnGetErrorString(status).decode()}")
        return made

    def _blank(self, kind: int) -> c_void_p:
        made = c_void_p()
        self._call("BackendCreateDescriptor", kind, byref(made))
        return made

    def _integer(self, descriptor: c_void_p, name: int) -> int:
        count, value = c_int64(), c_int64()
        self._call(
            "BackendGetAttribute",
            descriptor,
            name,
            _INTEGER,
            c_int64(1),
            byref(count),
            byref(value),
        )
        return value.value

    def _every_engine(self, graph: c_void_p) -> Iterator[c_void_p]:
        for index in range(self._integer(graph, 802)):
            with contextlib.suppress(Refused):
                engine = self._backend(2, {1300: (_CHILD, [graph]), 1301: (_INTEGER, [index])})
                yield self._backend(3, {300: (_CHILD, [engine])})

    def _advised_engines(self, graph: c_void_p) -> Iterator[c_void_p]:
        """Those of cuDNN's heuristics, the best first, and then those that it falls back on."""
        for mode in 0, 2:
            with contextlib.suppress(Refused):
                advice = self._backend(4, {200: (_HEURISTIC, [mode]), 201: (_CHILD, [graph])})
                found, count = (
                    _array([self._blank(3) for _ in range(_MOST_ENGINES)], c_void_p),
                    c_int64(),
                )
                self._call(
                    "BackendGetAttribute",
                    advice,
                    202,
                    _CHILD,
                    c_int64(len(found)),
                    byref(count),
                    found,
                )
                yield from map(c_void_p, found[: count.value])

    def _plans(self, engines: Iterator[c_void_p]) -> Iterator[tuple[c_void_p, int]]:
        """Each with the bytes of its workspace."""
        for engine in engines:
            with contextlib.suppress(Refused):
                plan = self._backend(5, {400: (_HANDLE, [self._handle]), 401: (_CHILD, [engine])})
                yield plan, self._integer(plan, 402)

    def _pointwise(
        self, mode: int, x: _Attribute, added: _Attribute | None, y: _Attribute
    ) -> c_void_p:
        how = self._backend(0, {0: (_POINTWISE_MODE, [mode]), 1: (_DATA_TYPE, [FLOAT])})
        return self._backend(
            13, {750: (_CHILD, [how]), 751: x, 753: y} | ({752: added} if added else {})
        )

    def convolve(
        self,
        dims: list[int],
        filters: list[int],
        results: list[int],
        dtype: int,
        channels_last: bool,
        stride: list[int],
        dilation: list[int],
        before: list[int],
        after: list[int],
        step: str,
        epilogue: Sequence[list[int]] = (),
    ) -> dict[str, int]:
        """`step` is "forward", "input" or "filter".

        `epilogue` has each fused operation's mode, and then the dimensions of what it adds.

        Without real operands, it gives the least workspace of any engine.
        """
        shapes = {1: filters, 2: dims, 3: results}

        def tensor(uid: int) -> _Attribute:
            """Those from _FIRST_VIRTUAL on pass between operations, and have no memory."""
            shape, is_virtual = shapes.get(uid, results), uid >= _FIRST_VIRTUAL
            layout = {902: shape, 903: _strides(shape, channels_last), 900: [32], 906: [uid]}
            attributes: dict[int, _Attribute] = {name: (_INTEGER, x) for name, x in layout.items()}
            attributes[901] = _DATA_TYPE, [FLOAT if is_virtual else dtype]
            attributes[907] = _BOOLEAN, [is_virtual]
            return _CHILD, [self._backend(17, attributes)]

        # The convolution's result, and that of each pointwise operation.
        chain = [*map(tensor, range(_FIRST_VIRTUAL, _FIRST_VIRTUAL + len(epilogue))), tensor(3)]
        after_it = []
        for (mode, *added), x, y in zip(epilogue, chain, chain[1:], strict=False):
            if added:
                shapes[len(shapes) + 1] = added
            after_it.append(self._pointwise(mode, x, tensor(len(shapes)) if added else None, y))
        settings = {100: (_DATA_TYPE, [DOUBLE if dtype == DOUBLE else FLOAT]), 101: (_MODE, [1])}
        sizes = dilation, stride, after, before, [len(stride)]
        settings |= {name: (_INTEGER, values) for name, values in enumerate(sizes, 102)}
        real = _DOUBLE if dtype == DOUBLE else _REAL
        parts: list[_Attribute] = [(real, [1.0]), (real, [0.0])]
        parts += [(_CHILD, [self._backend(1, settings)]), tensor(1), tensor(2), chain[0]]
        kind, first, written = {
            "forward": (10, 700, 3),
            "input": (12, 706, 2),
            "filter": (11, 712, 1),
        }[step]
        operation = self._backend(kind, dict(enumerate(parts, first)))
        graph = self._backend(
            15, {800: (_HANDLE, [self._handle]), 801: (_CHILD, [operation, *after_it])}
        )
        if not self._operands.are_real:
            return {"workspace": self._least_workspace(graph)}
        for plan, workspace in self._plans(self._advised_engines(graph)):
            if workspace > _MOST_WORKSPACE:
                continue
            data = [
                (self._output if uid == written else self._input)(shape, dtype)
                for uid, shape in shapes.items()
            ]
            pack: dict[int, _Attribute] = {
                1000: (_INTEGER, list(shapes)),
                1001: (_POINTER, data),
                1003: (_POINTER, [self._operands.scratch(workspace)]),
            }
            self._compute("BackendExecute", plan, self._backend(16, pack))
            return {"workspace": workspace}
        raise Refused("no engine takes it")

    def _least_workspace(self, graph: c_void_p) -> int:
        workspaces = []
        for _, workspace in self._plans(self._every_engine(graph)):
            if not workspace:
                return 0  # Some later engines need a handle of cuBLAS, and so a card.
            workspaces.append(workspace)
        if not workspaces:
            raise Refused("no engine takes it")
        return min(workspaces)
