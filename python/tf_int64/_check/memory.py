"""Estimates a step's peak of device memory, from when each tensor is made and last read."""

import itertools

import tensorflow as tf

from . import recurrent
from .buffers import Flow, Ledger
from .limits import Forecaster, is_on_cpu
from .program import Node, Program
from .report import Allocation
from .values import Value

#: No plan has scratch for a call with only smaller tensors.
_MAY_HAVE_SCRATCH = 2**26


class Estimator:
    def __init__(self, program: Program, forecast: Forecaster) -> None:
        self._flow, self._forecast = Flow(program), forecast

    def _reserve(self, node: Node, values: list[Value]) -> dict[int, int]:
        if node.operation.type != recurrent.FORWARD:
            return {}
        is_kept = not self._is_cut(node, values)
        return {recurrent.RESERVE: recurrent.reserve_bytes(node, values) * is_kept}

    def _is_cut(self, node: Node, values: list[Value]) -> bool:
        """Of a recurrent op. The gradient is cut if the forward op was."""
        return bool(self._forecast(recurrent.forward_of(node, self._flow.order), values).kind)

    def _scratch(self, node: Node, values: list[Value]) -> int:
        if node.operation.type in (recurrent.FORWARD, recurrent.BACKWARD):
            if self._is_cut(node, values):
                return recurrent.piece_bytes(node, values)
            return recurrent.workspace_bytes(node, values)
        if node.place.is_compiled or not node.operation.node or is_on_cpu(node):
            return 0
        if all(
            values[at].content.elements < _MAY_HAVE_SCRATCH for at in (*node.inputs, *node.outputs)
        ):
            return 0
        scratch: int = self._forecast(node, values).scratch_bytes
        return scratch

    def at_peak(self, values: list[Value]) -> list[Allocation]:
        """All that is in memory then, the largest first."""
        ledger = Ledger(self._flow, values)
        for node in self._flow.order:
            ledger.run(node, self._scratch(node, values), self._reserve(node, values))
        buffers = ledger.close()
        changes = [0] * (len(self._flow.order) + 2)
        for x in buffers:
            changes[x.first] += x.size
            changes[x.last + 1] -= x.size
        totals = list(itertools.accumulate(changes))
        peak = totals.index(max(totals))
        live = sorted(
            (x for x in buffers if x.size and x.first <= peak <= x.last), key=lambda x: -x.size
        )
        return [
            Allocation(
                x.role,
                x.maker.operation.type if x.maker else "",
                x.maker.layer if x.maker else "",
                bool(x.maker and x.maker.is_backward),
                x.value.shape or (),
                tf.as_dtype(x.value.dtype).name if x.value.dtype else "",
                x.size,
            )
            for x in live
        ]
