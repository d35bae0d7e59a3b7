"""The simulator refuses whatever NVIDIA's cuDNN refuses, and asks for as much scratch space."""

import functools
import json
import math
import random
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pytest

from children import COMMAND, TESTS, host_environment, needs_no_gpu, run
from evidence import cudnn as q

# With a driver, NVIDIA's library would launch its kernels on pointers that are not mapped.
pytestmark = [pytest.mark.long, needs_no_gpu]

# The releases whose handles `cudnn_questions` knows. The first is that of TensorFlow 2.14.1.
WHEELS = {
    8: ["nvidia-cudnn-cu11==8.7.0.84", "nvidia-cublas-cu11==11.11.3.6"],
    9: ["nvidia-cudnn-cu12==9.29.0.40", "nvidia-cublas-cu12==12.9.*"],
}
COUNT = 3000
LIMITS = 65535, 4 * 65535, 880801

Question = dict[str, Any]
#: Sizes in bytes, or the reason for a refusal.
Answer = dict[str, int] | str


def spread(draw: random.Random, bits: int) -> int:
    return int(2 ** draw.uniform(0, bits))


def stretched(draw: random.Random, dims: list[int], most: int = 2**31 - 1) -> list[int]:
    """`dims`, often with one of them at or just above a limit, or of any size."""
    axis = draw.choice([0, 0, 1, draw.randrange(len(dims))])
    filling = (2**31 - 1) // (math.prod(dims) // dims[axis])
    sizes = [dims[axis], draw.choice(LIMITS), draw.choice(LIMITS), filling, spread(draw, 24)]
    dims[axis] = min(draw.choice(sizes) + draw.randrange(2), most)
    return dims


def images(draw: random.Random, rank: int) -> list[int]:
    sides = [spread(draw, 6) for _ in range(rank)]
    return stretched(draw, [spread(draw, 3), spread(draw, 7), *sides])


def either(draw: random.Random) -> bool:
    return draw.random() < 0.5


def pool(draw: random.Random) -> Question:
    dims = images(draw, draw.choice([2, 3]))
    side, stride = draw.choice([1, 2, 3, 7]), draw.choice([1, 2, 3])
    window = [min(side, size) for size in dims[2:]]
    return {
        "dims": dims,
        "pooled": [(size - min(side, size)) // stride + 1 for size in dims[2:]],
        "dtype": draw.choice([q.FLOAT, q.DOUBLE, q.HALF, q.BFLOAT16]),
        "channels_last": either(draw),
        "mode": draw.choice([q.MAXIMUM, q.AVERAGE, q.DETERMINISTIC_MAXIMUM]),
        "window": window,
        "stride": [stride] * len(window),
        "padding": [0] * len(window),
        "backward": either(draw),
    }


def lrn(draw: random.Random) -> Question:
    return {
        "dims": images(draw, 2),
        "dtype": draw.choice([q.FLOAT, q.HALF]),
        "window": draw.choice([5, draw.randrange(1, 19, 2)]),
        "backward": either(draw),
    }


def batch_norm(draw: random.Random) -> Question:
    dims, dtype = images(draw, 2), draw.choice([q.FLOAT, q.HALF])
    channels_last, mode = either(draw), draw.choice([q.SPATIAL, q.PERSISTENT])
    # TensorFlow fuses a side input only here.
    can_add = channels_last and mode == q.PERSISTENT and dtype == q.HALF and dims[1] % 4 == 0
    return {
        "dims": dims,
        "dtype": dtype,
        "channels_last": channels_last,
        "mode": mode,
        "ops": q.THEN_ADD_AND_RELU if can_add else q.NORMALIZE,
        "step": draw.choice(["inference", "training", "backward"]),
    }


def rnn(draw: random.Random) -> Question:
    dims = [spread(draw, 12), spread(draw, 12), spread(draw, 13), spread(draw, 14)]
    return {
        "dims": stretched(draw, dims, most=2**20),
        "dtype": draw.choice([q.FLOAT, q.DOUBLE, q.HALF]),
        "cell": draw.choice([q.TANH, q.LSTM, q.GRU]),
        "layers": draw.choice([1, 1, 2, 3, 12]),
        "directions": draw.choice([1, 2]),
        "batch_major": either(draw),
        "trains": either(draw),
    }


def ctc(draw: random.Random) -> Question:
    dims = stretched(draw, [spread(draw, 12), spread(draw, 8), spread(draw, 12) + 1], most=2**18)
    labels = min(draw.choice([spread(draw, 12), 255, 256, 2047, 2048]), 2**22 // dims[1])
    return {"dims": dims, "labels": labels, "deterministic": either(draw)}


def convolve(draw: random.Random) -> Question:
    rank, window = draw.choice([2, 3]), draw.choice([1, 3, 5])
    dims = images(draw, rank)
    filters = [dims[1], 1] if draw.random() < 0.25 else [spread(draw, 7), dims[1]]
    return {
        "dims": dims,
        "filters": filters + [window] * rank,
        "results": [dims[0], filters[0], *dims[2:]],
        "dtype": draw.choice([q.FLOAT, q.DOUBLE, q.HALF]),
        "channels_last": either(draw),
        **dict.fromkeys(["stride", "dilation"], [1] * rank),
        **dict.fromkeys(["before", "after"], [window // 2] * rank),
        "step": draw.choice(["forward", "input", "filter"]),
    }


Kind = Callable[[random.Random], Question]


@functools.cache
def questions(kind: Kind) -> list[Question]:
    draw = random.Random(kind.__name__)
    return [kind(draw) for _ in range(COUNT)]


def ask(kind: Kind, library: str | Path, *prefix: str) -> list[Answer]:
    child = subprocess.run(
        [*prefix, sys.executable, TESTS / "cudnn_questions.py", library],
        input=json.dumps([(kind.__name__, question) for question in questions(kind)]),
        env=host_environment() | {"PYTHONPATH": str(TESTS.parent), "TF_INT64_DISABLE": "1"},
        capture_output=True,
        text=True,
    )
    assert child.returncode == 0, child.stderr[-3000:]
    return [json.loads(line) for line in child.stdout.splitlines()]


@pytest.fixture(scope="module", params=WHEELS)
def library(
    request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory
) -> Iterator[Path]:
    folder = tmp_path_factory.mktemp("cudnn")
    install = "pip", "install", "--no-deps", "--no-compile", "--target", folder
    run(sys.executable, "-m", *install, *WHEELS[request.param])
    yield folder / f"nvidia/cudnn/lib/libcudnn.so.{request.param}"
    shutil.rmtree(folder)


def is_laxer(simulated: Answer, real: Answer) -> bool:
    if isinstance(simulated, str):
        return False
    return isinstance(real, str) or any(simulated[name] < real[name] for name in real)


@pytest.mark.parametrize("kind", [pool, lrn, batch_norm, rnn, ctc, convolve])
def test_the_simulator_is_at_least_as_strict(kind: Kind, library: Path) -> None:
    large = "accept" if library.suffix == ".9" else "refuse"
    simulator = COMMAND, "sim", f"--cudnn-large={large}", "--"
    real, simulated = ask(kind, library), ask(kind, "libcudnn.so.9", *simulator)
    rows = list(zip(questions(kind), simulated, real, strict=True))
    laxer = [row for row in rows if is_laxer(*row[1:])]
    assert not laxer, f"{len(laxer)} of {COUNT}, such as {laxer[:3]}"
    # Neither passes by taking everything, or by refusing it.
    assert sum(isinstance(answer, dict) for answer in simulated) > COUNT / 5
    assert any(isinstance(answer, str) for answer in real)
