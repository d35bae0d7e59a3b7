"""Asks cuSOLVER and cuFFT for the size of a workspace, which they tell only with a card.

The plans are tested against the simulator's answers, so no real one may be larger.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from ctypes import byref, c_int
from functools import partial

from . import solvers
from .operands import Refused
from .results import Outcome

#: For each call of a kind. None where the library refuses it.
Sizes = list[int | None]

_SIDES = 1, 2, 33, 128, 384, 1025, 4097, 16384, 23000, 23200, 26700, 26800, 46340
_LONG_SIDES = 2**16, 2**20, 2**23, 2**24
_SQUARES = [(n,) for n in _SIDES]
_TALL = [(m, n) for m in _SIDES + _LONG_SIDES for n in _SIDES if n <= m and m * n < 2**31]
# cuFFT pads a length with a large prime factor most when it is just over a power of two.
_LENGTHS = [(400,), (2049,), (8209,), (2**20,), (2**20 + 7,), (1024, 3**9), (8198, 2049)]
_LENGTHS += [(4099, 4099), (2049, 2), (2, 2049), (131, 131, 131), (3, 4106, 2049)]
_POINTS = 2**24


def _of_solver(name: str, *arguments: object, after: Sequence[object] = ()) -> int:
    api, handle = solvers.cusolver()
    size = c_int()
    ask = getattr(api, f"cusolverDn{name}_bufferSize")
    solvers.check(ask(handle, *arguments, byref(size), *after))
    return size.value


def _eigenvalues(name: str, n: int) -> int:
    return _of_solver(name, solvers.WITH_VECTORS, solvers.UPPER, n, None, n, None)


def _batched_svd(n: int, batch: int) -> int:
    settings = solvers.svd_settings()
    matrices = n, n, None, n, None, None, n, None, n
    return _of_solver("SgesvdjBatched", solvers.WITH_VECTORS, *matrices, after=(settings, batch))


def _fft(kind: int, lengths: tuple[int, ...]) -> int:
    return solvers.plan_fft(kind, lengths, max(_POINTS // math.prod(lengths), 1))[1]


#: A function, and the arguments of each call of it. Like TensorFlow, they name the upper half.
KINDS: dict[str, tuple[Callable[..., int], Sequence[tuple[object, ...]]]] = {
    "Cholesky": (lambda n: _of_solver("Spotrf", solvers.UPPER, n, None, n), _SQUARES),
    "LU": (lambda n: _of_solver("Sgetrf", n, n, None, n), _SQUARES),
    "Eigenvalues": (_eigenvalues, list(itertools.product(["Ssyevd", "Zheevd"], _SIDES))),
    "SVD": (partial(_of_solver, "Sgesvd"), _TALL),
    "A batch of small SVDs": (_batched_svd, list(itertools.product([2, 32], [1, 65535]))),
    "FFT": (_fft, list(itertools.product(solvers.TRANSFORMS, _LENGTHS))),
}


def sizes(kind: str) -> Sizes:
    ask, calls = KINDS[kind]

    def size(arguments: tuple[object, ...]) -> int | None:
        try:
            return ask(*arguments)
        except Refused:
            return None

    return list(map(size, calls))


def compare(kind: str, real: Sizes, simulated: Sizes) -> Outcome:
    """The simulator may refuse a call that the library takes."""
    shares = []
    for arguments, asked, most in zip(KINDS[kind][1], real, simulated, strict=True):
        if most is None:
            continue
        if asked is None or asked > most:
            answer = "a refusal" if asked is None else f"{asked:,}"
            return Outcome("wrong", f"{answer} for {arguments}, and {most:,} on the simulator")
        shares.append(asked / most)
    span = f"{min(shares):.0%} to {max(shares):.0%}"
    return Outcome("right", f"{span} of the simulator's, in {len(shares)} calls")
