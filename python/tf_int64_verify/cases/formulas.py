"""Map: every elementwise formula, in the narrowest type that its GPU kernel takes."""

from functools import partial
from typing import Any

import numpy as np

from .. import on_cpu
from ..data import Array
from ..problem import Maker, Problem, hook_case

#: How the patterns' numbers are brought into a formula's domain.
_SIGNED: dict[str, Any] = {"scale": 1 / 4}
_FRACTIONS: dict[str, Any] = {"scale": 1 / 16}
_POSITIVE: dict[str, Any] = {"unsigned": True, "scale": 1 / 4, "offset": 1.25}
_PROBABILITIES: dict[str, Any] = {"unsigned": True, "scale": 1 / 16, "offset": 1 / 4}
_COUNTS: dict[str, Any] = {"unsigned": True}
_SHIFTS: dict[str, Any] = {"unsigned": True, "scale": 1 / 2}
_COMPLEX: dict[str, Any] = {"scale": 1 + 2j, "offset": 3}

#: Their results at 0 are 0, which leaves room on the host for their wide types.
_ZERO_AT_ZERO = {"Angle", "Complex", "ComplexAbs", "Imag", "Real", "Tanh"}
_RESULTS = {
    "bool": "ApproximateEqual IsFinite IsInf IsNan",
    "float32": "Angle ComplexAbs Imag Real",
    "complex64": "Complex",
}

_OTHER_ARGUMENTS: dict[str, dict[str, Any]] = {
    "CheckNumerics": {"message": "checked"},
    "CheckNumericsV2": {"message": "checked"},
    # Where both inputs are 0, the CPU and the GPU differ.
    "Polygamma": {"x": 12.0},
    "Zeta": {"q": 12.0},
}

#: The type, the inputs' names and numbers, and the ops.
_FORMULAS: list[tuple[str, dict[str, dict[str, Any]], str]] = [
    (
        "float16",
        {"x": _SIGNED},
        "Abs Asinh Atan BesselI0 BesselI0e BesselI1 BesselI1e BesselJ0 BesselJ1 Ceil Cos Cosh Erf "
        "Erfc Expm1 Floor Inv IsFinite IsInf IsNan Reciprocal Rint Round Sin Sinh Tan Tanh "
        "ZerosLike",
    ),
    ("float16", {"x": _FRACTIONS}, "Acos Asin Atanh"),
    (
        "float16",
        {"x": _POSITIVE},
        "Acosh BesselK0 BesselK0e BesselK1 BesselK1e BesselY0 BesselY1 Digamma Lgamma Log Log1p "
        "Rsqrt Sqrt",
    ),
    ("float32", {"x": _POSITIVE}, "Dawsn Expint FresnelCos FresnelSin Spence"),
    ("float32", {"x": _PROBABILITIES}, "Erfinv Ndtri"),
    ("float16", {"features": {}}, "LeakyRelu Relu6 Selu"),
    ("complex64", {"input": _COMPLEX}, "Angle Conj Imag Real"),
    ("complex64", {"x": _COMPLEX}, "ComplexAbs"),
    (
        "float16",
        {"x": _SIGNED, "y": _POSITIVE},
        "Add Atan2 Div DivNoNan FloorDiv MulNoNan RealDiv TruncateDiv Xdivy Xlog1py Xlogy",
    ),
    ("float16", {"x": _POSITIVE, "y": _SIGNED}, "Pow"),
    ("int8", {"x": {}, "y": _SHIFTS}, "LeftShift RightShift"),
    (
        "float16",
        {"y": _POSITIVE, "dy": {}},
        "InvGrad ReciprocalGrad RsqrtGrad SigmoidGrad TanhGrad",
    ),
    # Where both inputs are 0, XLA and the CPU differ.
    ("float16", {"y": _POSITIVE | {"striped": False}, "dy": {}}, "SqrtGrad"),
    ("float16", {"gradients": {}, "outputs": _FRACTIONS}, "EluGrad SeluGrad"),
    (
        "float16",
        {"gradients": {}, "features": {}},
        "LeakyReluGrad Relu6Grad SoftplusGrad SoftsignGrad",
    ),
    ("float32", {"a": _POSITIVE, "x": _POSITIVE}, "Igamma IgammaGradA Igammac"),
    ("float32", {"a": _PROBABILITIES, "b": _POSITIVE, "x": _PROBABILITIES}, "Betainc"),
    ("float32", {"a": _COUNTS}, "Polygamma"),
    ("float32", {"alpha": _POSITIVE, "sample": _POSITIVE}, "RandomGammaGrad"),
    ("float32", {"x": _POSITIVE}, "Zeta"),
    ("float32", {"x1": {}, "x2": {}}, "NextAfter"),
    ("float32", {"x": _COUNTS, "y": _COUNTS}, "ApproximateEqual"),
    ("float32", {"real": {}, "imag": {}}, "Complex"),
    ("float16", {"tensor": {}}, "CheckNumerics CheckNumericsV2"),
    ("float32", {"inputs": {"scale": 3 / 16}}, "FakeQuantWithMinMaxArgs"),
    ("float32", {"gradients": {}, "inputs": {}}, "FakeQuantWithMinMaxArgsGradient"),
]


def _formula(op: str, inputs: dict[str, dict[str, Any]], make: Maker) -> Problem:
    patterns = {name: make.batch(1001, **{"striped": True} | how) for name, how in inputs.items()}
    attributes = _OTHER_ARGUMENTS.get(op, {})

    def oracle(*index: Array) -> Array:
        values: dict[str, Any] = {name: x.at(*index) for name, x in patterns.items()}
        return on_cpu.evaluate(op, make.dtype, **values, **attributes)

    result = next((dtype for dtype, ops in _RESULTS.items() if op in ops.split()), make.dtype)
    return Problem(
        patterns | attributes,
        next(iter(patterns.values())).shape,
        oracle,
        dtype=result,
        inexact=np.issubdtype(result, np.inexact) and op != "NextAfter",
        mostly_zero=op in _ZERO_AT_ZERO,
    )


for _dtype, _inputs, _ops in _FORMULAS:
    for _op in _ops.split():
        hook_case(_op, "formula", (_dtype,))(partial(_formula, _op, _inputs))


@hook_case("_TensorToHashBucketFast", dtypes=("int8",))
def hashed(make: Maker) -> Problem:
    # This many buckets put 0 into the first, which leaves room on the host for the int64 result.
    buckets = 115
    x = make.batch(1001, striped=True)
    arguments = {"input": x, "num_buckets": buckets}
    return Problem(
        arguments,
        x.shape,
        lambda *i: on_cpu.bucket_of(x.at(*i), buckets),
        dtype="int64",
        mostly_zero=True,
    )
