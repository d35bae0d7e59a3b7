"""Generators whose oracle is Philox in NumPy. It computes any element from the counter alone."""

import numpy as np

from ...data import Array
from ...problem import Given, Maker, Problem
from ...registry import case

Words = tuple[int, ...]
_WORD = 2**32 - 1
_PHILOX = 1  # The `alg` argument.


def _philox(key: Words, stream: Words, position: Array) -> Array:
    """Philox-4x32-10 (Salmon et al., 2011), as four words along a new first axis.

    The counter's low 64 bits are `position`, and its high ones are the two words of `stream`.
    """
    word, shift = np.uint64(_WORD), np.uint64(32)
    position = position.astype(np.uint64)
    a, b = position & word, position >> shift
    c, d = (np.full_like(position, value) for value in stream)
    for step in range(10):
        first = np.uint64((key[0] + step * 0x9E3779B9) & _WORD)
        second = np.uint64((key[1] + step * 0xBB67AE85) & _WORD)
        left, right = a * np.uint64(0xD2511F53), c * np.uint64(0xCD9E8D57)
        a, b, c, d = (
            (right >> shift) ^ b ^ first,
            right & word,
            (left >> shift) ^ d ^ second,
            left & word,
        )
    return np.stack([a, b, c, d]).astype(np.int64)


def _uniform(key: Words, stream: Words, index: Array, bits: int) -> Array:
    """The elements at `index` of a uniform tensor whose type has `bits` bits of fraction."""
    words = np.choose(index % 4, _philox(key, stream, index // 4))
    return np.asarray(words % 2**bits / 2**bits)


def _keyed(make: Maker, shape: tuple[int, ...]) -> tuple[Words, Words, dict[str, object]]:
    """A key, a stream, and the arguments that give them to an op."""
    key, stream = (make.seed + 1, 0), (make.seed + 2, 0)
    arguments = {
        "shape": list(shape),
        "key": Given(np.array(key[:1]), "uint64"),
        "counter": Given(np.array([0, stream[0]]), "uint64"),
        "alg": _PHILOX,
    }
    return key, stream, arguments


@case("StatelessRandomUniformV2")
def uniform(make: Maker) -> Problem:
    """Stock is right too. Every plain distribution, and so dropout, shares this kernel."""
    shape = (make.count(999), 999)
    key, stream, arguments = _keyed(make, shape)
    return Problem(
        {**arguments, "dtype": make.dtype},
        shape,
        lambda i, j: _uniform(key, stream, i * 999 + j, bits=10),
    )


@case("StatelessRandomGammaV3")
def gamma(make: Maker) -> Problem:
    """With an alpha of 1 it is an exponential distribution, which rejects no sample."""
    shape = (make.count(1000), 1000)
    key, stream, arguments = _keyed(make, shape)

    def oracle(i: Array, j: Array) -> Array:
        _, _, high, low = _philox(key, stream, 256 * (i * 1000 + j))
        return np.asarray(-np.log1p(-(high % 2**20 * 2**32 + low) / 2**52))

    return Problem(
        {**arguments, "alpha": Given(np.array(1), make.dtype)}, shape, oracle, inexact=True
    )


@case("StatelessMultinomial")
def multinomial(make: Maker) -> Problem:
    """Two classes of each row are equally likely, so the one with the larger noise is drawn.

    The large tensors are the op's own: float32 noise and scores for every class of every sample.
    """
    rows, classes = 4, make.pick(4096, 64)
    samples = make.count(rows, classes)
    likely = np.array([[row, classes - 1 - row] for row in range(rows)])
    logits = np.full((rows, classes), -1000)
    np.put_along_axis(logits, likely, 0, axis=1)
    # TensorFlow scrambles a seed into a key and a stream, with this fixed key.
    mixed = tuple(map(int, _philox((0x3EC8F720, 0x02461E29), (7, 0), np.array([make.seed]))[:, 0]))

    def oracle(row: Array, sample: Array) -> Array:
        index = (row * samples + sample) * classes + likely[row].T
        first, second = _uniform(mixed[:2], mixed[2:], index, bits=23)
        return np.asarray(np.where(first > second, likely[row, 0], likely[row, 1]))

    arguments = {
        "logits": Given(logits, make.dtype),
        "num_samples": samples,
        "seed": [make.seed, 7],
        "output_dtype": "int64",
    }
    return Problem(
        arguments,
        (rows, samples),
        oracle,
        dtype="int64",
        copies=classes + 1,
        unseen=rows * samples * classes,
    )
