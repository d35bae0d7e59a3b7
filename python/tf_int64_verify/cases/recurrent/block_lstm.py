"""TensorFlow's fused LSTM and GRU."""

from typing import Any

import numpy as np

from ...comparison import Arrays, Call
from ...data import Array
from ...problem import Given, Maker, Problem
from ...registry import case, fixed_case
from ..shared.by_sample import Samples, by_sample, weights
from ..shared.empty import empty_case, integers, ones


@case("LSTMBlockCell")
def lstm_input_gate(make: Maker) -> Problem:
    """The op copies its wide input beside the state. The gate reads both ends of that copy."""
    width, cells = 1000, 2
    x = make.batch(width)
    state = make.tensor(x.shape[0], cells)
    weights = np.zeros((width + cells, 4 * cells))
    weights[[0, width - 1, -1]] = 1 / 16
    unused = Given(np.zeros(cells), make.dtype)

    def oracle(n: Array, _: Array) -> Array:
        total = x.at(n, 0) + x.at(n, width - 1) + state.at(n, cells - 1)
        return np.asarray(1 / (1 + np.exp(-total / 16)))

    arguments = {
        "x": x,
        "cs_prev": state,
        "h_prev": state,
        "w": Given(weights, make.dtype),
        "b": Given(np.zeros(4 * cells), make.dtype),
        **dict.fromkeys(["wci", "wcf", "wco"], unused),
    }
    return Problem(
        arguments, state.shape, oracle, reaches=lambda n, i: (n, 0 * i), inexact=True, copies=1
    )


#: What an LSTM's gradient takes beside the arguments of its forward pass.
_SAVED = "i", "cs", "f", "o", "ci", "co", "cs_grad", "h_grad"
_PEEPHOLES = "wci", "wcf", "wco"

_STATES, _GATES = ones(3, 2), ones(7, 3, 2)
_LSTM = {"cs_prev": _STATES, "h_prev": _STATES, "w": ones(7, 8), "b": ones(8)}
_LSTM |= dict.fromkeys(_PEEPHOLES, ones(2))
_BLOCK = _LSTM | {"seq_len_max": integers(0), "x": ones(7, 3, 5)}
_GRU = {"x": ones(3, 5), "h_prev": _STATES, "w_ru": ones(7, 4), "w_c": ones(7, 2)}
_GRU |= {"b_ru": ones(4), "b_c": ones(2)}

empty_case("BlockLSTM", "BlockLSTMV2", **_BLOCK)
empty_case(
    "BlockLSTMGrad",
    "BlockLSTMGradV2",
    **_BLOCK,
    **dict.fromkeys([*_SAVED, "h"], _GATES),
    use_peephole=True,
)
empty_case(
    "LSTMBlockCellGrad", **_LSTM, **dict.fromkeys(_SAVED, _STATES), x=ones(3, 5), use_peephole=True
)
empty_case("GRUBlockCell", **_GRU)
empty_case("GRUBlockCellGrad", **_GRU, r=_STATES, u=_STATES, c=_STATES, d_h=_STATES)


def _by_sample() -> None:
    """The input is wide, and the state is not."""
    width, cells, fractions = 1000, 2, {"scale": 1 / 8}
    state, states = Samples((None, cells), fractions), Samples((2, None, cells), fractions)
    rare = Samples(state.sides, fractions | {"striped": True})
    x, xs = Samples((None, width)), Samples((2, None, width))
    first = {"cs_prev": state, "h_prev": state}
    lstm: dict[str, Any] = {"w": weights(width + cells, 4 * cells), "b": weights(4 * cells)}
    lstm |= dict.fromkeys(_PEEPHOLES, weights(cells)) | {"use_peephole": True}
    block = lstm | {"seq_len_max": np.int64(2)}
    saved = first | dict.fromkeys([*_SAVED, "h"], states)
    saved |= dict.fromkeys(["cs_grad", "h_grad"], Samples(states.sides, rare.options))
    for version in "", "V2":
        forward, backward = f"BlockLSTM{version}", f"BlockLSTMGrad{version}"
        by_sample(forward, inputs=first | {"x": xs}, result=states.sides, others=block, output=6)
        by_sample(backward, inputs=saved | {"x": xs}, result=xs.sides, others=block)
    of_step = first | dict.fromkeys(_SAVED, state) | {"x": x}
    by_sample("LSTMBlockCellGrad", inputs=of_step, result=state.sides, others=lstm)
    gru = {"w_ru": weights(width + cells, 2 * cells), "w_c": weights(width + cells, cells)}
    gru |= {"b_ru": weights(2 * cells), "b_c": weights(cells)}
    given = {"x": x, "h_prev": state}
    by_sample("GRUBlockCell", inputs=given, result=state.sides, others=gru, output=3)
    given = given | dict.fromkeys("ruc", state) | {"d_h": rare}
    by_sample("GRUBlockCellGrad", inputs=given, result=x.sides, others=gru)


_by_sample()

_BATCH, _INPUTS, _CELLS = 11, 6, 35


def _lstm_arguments(draw: Arrays, steps: tuple[int, ...] = ()) -> dict[str, Any]:
    return {
        "x": draw.normal(*steps, _BATCH, _INPUTS),
        "cs_prev": draw.normal(_BATCH, _CELLS),
        "h_prev": draw.normal(_BATCH, _CELLS),
        "w": draw.normal(_INPUTS + _CELLS, 4 * _CELLS, deviation=1 / 8),
        "b": draw.normal(4 * _CELLS),
        **{name: draw.normal(_CELLS) for name in _PEEPHOLES},
    }


@fixed_case("LSTMBlockCell", "every-gate", use_peephole=False)
@fixed_case("LSTMBlockCell", "peepholes", use_peephole=True)
def lstm_cell(draw: Arrays, use_peephole: bool) -> Call:
    return Call(_lstm_arguments(draw) | {"use_peephole": use_peephole}, tolerance=1e-2)


@fixed_case("LSTMBlockCellGrad", "every-gate")
def lstm_cell_gradient(draw: Arrays) -> Call:
    saved = {name: draw.normal(_BATCH, _CELLS) for name in _SAVED}
    return Call(_lstm_arguments(draw) | saved | {"use_peephole": False}, tolerance=1e-4)


@fixed_case("BlockLSTMV2", "three-steps")
def lstm_over_time(draw: Arrays) -> Call:
    return Call(_lstm_arguments(draw, steps=(3,)) | {"seq_len_max": np.int64(3)}, tolerance=1e-2)


@fixed_case("GRUBlockCell", "every-gate")
def gru_cell(draw: Arrays) -> Call:
    arguments = {
        "x": draw.normal(20, 6),
        "h_prev": draw.normal(20, 9),
        "w_ru": draw.normal(15, 18, deviation=1 / 4),
        "w_c": draw.normal(15, 9, deviation=1 / 4),
        "b_ru": draw.normal(18),
        "b_c": draw.normal(9),
    }
    return Call(arguments, tolerance=1e-2)
