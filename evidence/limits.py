"""The limits that the simulator's libraries have, each as the calls on its two sides."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from . import cudnn
from .bundle import Step


@dataclass(frozen=True)
class Limit:
    name: str
    #: The largest size that the simulator takes.
    size: int
    call: Callable[[int], Step]
    is_costly: bool = False

    @property
    def is_small(self) -> bool:
        return self.size < 2**20 and not self.is_costly


def _pool(mode: int, backward: bool, batch: int, channels: int) -> Step:
    window = {"window": [2, 2], "stride": [2, 2], "padding": [0, 0], "pooled": [2, 2]}
    layout = {"dims": [batch, channels, 4, 4], "dtype": cudnn.HALF, "channels_last": False}
    return {"kind": "pool", "mode": mode, "backward": backward, **window, **layout}


def _lrn(batch: int) -> Step:
    return {
        "kind": "lrn",
        "dims": [batch, 8, 2, 2],
        "dtype": cudnn.FLOAT,
        "window": 5,
        "backward": False,
    }


def _batch_norm(step: str, batch: int, pixels: int) -> Step:
    layout = {"dims": [batch, 1, pixels, 1], "dtype": cudnn.HALF, "channels_last": False}
    return {
        "kind": "batch_norm",
        "mode": cudnn.SPATIAL,
        "ops": cudnn.NORMALIZE,
        "step": step,
        **layout,
    }


def _rnn(steps: int, batch: int, inputs: int) -> Step:
    network = {"cell": cudnn.TANH, "layers": 1, "directions": 1, "batch_major": False}
    return {
        "kind": "rnn",
        "dims": [steps, batch, inputs, 2],
        "dtype": cudnn.HALF,
        "trains": False,
        **network,
    }


def _convolution(batch: int, pixels: int) -> Step:
    dims, ones, none = [batch, 1, pixels, 1], [1, 1], [0, 0]
    window = {"stride": ones, "dilation": ones, "before": none, "after": none, "step": "forward"}
    shapes = {"dims": dims, "filters": [1] * 4, "results": dims}
    return {"kind": "convolve", "dtype": cudnn.HALF, "channels_last": True, **shapes, **window}


def _ctc(steps: int, labels: int, deterministic: bool = False) -> Step:
    return {"kind": "ctc", "dims": [steps, 2, 3], "labels": labels, "deterministic": deterministic}


def _fft(length: int, batch: int) -> Step:
    return {"kind": "fft", "length": length, "batch": batch}


LIMITS = [
    Limit("Pooling's batch", 65535, lambda n: _pool(cudnn.AVERAGE, False, n, 1)),
    Limit("Pooling's channels", 262140, partial(_pool, cudnn.AVERAGE, False, 1)),
    Limit(
        "The channels of max pooling's deterministic gradient",
        65535,
        partial(_pool, cudnn.DETERMINISTIC_MAXIMUM, True, 1),
    ),
    Limit("LRN's batch", 65535, _lrn),
    Limit("Batch norm's batch in inference", 65535, lambda n: _batch_norm("inference", n, 4)),
    Limit("Batch norm's batch in training", 880801, lambda n: _batch_norm("training", n, 4)),
    Limit("The elements of batch norm's channel", 2**31 - 512, partial(_batch_norm, "training", 1)),
    Limit("An RNN's steps", 65535, lambda n: _rnn(n, 1, 2)),
    Limit("An RNN's sequences of 2^10 elements", 2**21 - 1, lambda n: _rnn(4, n, 256)),
    Limit("An RNN's inputs, with 2 weights each", 2**30 - 5, partial(_rnn, 1, 1)),
    Limit("A convolution's samples of 2^10 elements", 2**21 - 1, lambda n: _convolution(n, 1024)),
    Limit("The elements of a convolution's one sample", 2**31 - 1, partial(_convolution, 1)),
    Limit("The CTC loss's steps", 65535, lambda n: _ctc(n, 2)),
    Limit("The CTC loss's labels", 2047, partial(_ctc, 5000)),
    Limit("The deterministic CTC loss's labels", 255, lambda n: _ctc(600, n, deterministic=True)),
    Limit("FFTs of 128 points in 4 GiB of workspace", 2**21, partial(_fft, 128)),
    Limit(
        "FFTs of 131 points in 4 GiB of workspace", 2**26 // 131, partial(_fft, 131), is_costly=True
    ),
    Limit(
        "A batched triangular solve's right-hand sides",
        524280,
        lambda n: {"kind": "triangular_solve", "sides": n},
    ),
]
#: The most matrices that a plan gives a batched solver. The simulator takes more.
PIECES: list[Step] = [
    {"kind": "cholesky", "batch": 65535},
    {"kind": "svd", "side": 2, "batch": 65535},
    {"kind": "solve", "side": 32, "batch": 65535},
    {"kind": "inverse", "side": 32, "batch": 65535},
    {"kind": "tridiagonal_solve", "rows": 256, "batch": 65535},
]
