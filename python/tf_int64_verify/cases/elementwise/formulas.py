"""Elementwise ops whose oracle is the CPU's kernel, in the narrowest type that the GPU's takes."""

from functools import partial
from typing import Any

import numpy as np

from ... import on_cpu
from ...comparison import Arrays, Call
from ...data import Array
from ...problem import Maker, Problem
from ...registry import fixed_case, hook_case
from ..shared.by_row import WHOLE_NUMBERS

#: How the patterns' numbers are brought into a formula's domain.
_SIGNED: dict[str, Any] = {"scale": 1 / 4}
_FRACTIONS: dict[str, Any] = {"scale": 1 / 16}
_POSITIVE: dict[str, Any] = {"unsigned": True, "scale": 1 / 4, "offset": 1.25}
_PROBABILITIES: dict[str, Any] = {"unsigned": True, "scale": 1 / 16, "offset": 1 / 4}
_COUNTS: dict[str, Any] = {"unsigned": True}
_SHIFTS: dict[str, Any] = {"unsigned": True, "scale": 1 / 2}
_COMPLEX: dict[str, Any] = {"scale": 1 + 2j, "offset": 3}


def _formulas(
    ops: str,
    *,
    inputs: dict[str, dict[str, Any]],
    others: dict[str, Any] | None = None,
    dtype: str = "float16",
    result: str | None = None,
    exact: bool = False,
    mostly_zero: bool = False,
) -> None:
    """Registers a case for each of the ops, which are parted by spaces.

    `inputs` are large, with those fields of `Pattern`, and `others` are small. `result` is the
    output's type, if it differs. An op that gives 0 at 0 may be `mostly_zero`, which leaves room
    on the host for a wide type.
    """
    small, result_type = others or {}, result or dtype

    def build(op: str, make: Maker) -> Problem:
        patterns = {
            name: make.batch(1001, **{"striped": True} | how) for name, how in inputs.items()
        }

        def oracle(*index: Array) -> Array:
            values: dict[str, Any] = {name: x.at(*index) for name, x in patterns.items()}
            return on_cpu.evaluate(op, make.dtype, **values, **small)

        return Problem(
            patterns | small,
            next(iter(patterns.values())).shape,
            oracle,
            dtype=result_type,
            inexact=np.issubdtype(result_type, np.inexact) and not exact,
            mostly_zero=mostly_zero,
        )

    for op in ops.split():
        hook_case(op, "formula", dtypes=(dtype,))(partial(build, op))


_formulas(
    "Abs Asinh Atan BesselI0 BesselI0e BesselI1 BesselI1e BesselJ0 BesselJ1 Ceil Cos Cosh Erf Erfc "
    "Expm1 Floor Inv Reciprocal Rint Round Sin Sinh Tan ZerosLike",
    inputs={"x": _SIGNED},
)
_formulas("Tanh", inputs={"x": _SIGNED}, mostly_zero=True)
_formulas("IsFinite IsInf IsNan", inputs={"x": _SIGNED}, result="bool")
_formulas("Acos Asin Atanh", inputs={"x": _FRACTIONS})
_formulas(
    "Acosh BesselK0 BesselK0e BesselK1 BesselK1e BesselY0 BesselY1 Digamma Lgamma Log Log1p Rsqrt "
    "Sqrt",
    inputs={"x": _POSITIVE},
)
_formulas("Dawsn Expint FresnelCos FresnelSin Spence", inputs={"x": _POSITIVE}, dtype="float32")
_formulas("Erfinv Ndtri", inputs={"x": _PROBABILITIES}, dtype="float32")
_formulas("LeakyRelu Relu6 Selu", inputs={"features": WHOLE_NUMBERS})
_formulas(
    "CheckNumerics CheckNumericsV2", inputs={"tensor": WHOLE_NUMBERS}, others={"message": "checked"}
)
_formulas("FakeQuantWithMinMaxArgs", inputs={"inputs": {"scale": 3 / 16}}, dtype="float32")

_formulas("Conj", inputs={"input": _COMPLEX}, dtype="complex64")
_formulas(
    "Angle Imag Real",
    inputs={"input": _COMPLEX},
    dtype="complex64",
    result="float32",
    mostly_zero=True,
)
_formulas(
    "ComplexAbs", inputs={"x": _COMPLEX}, dtype="complex64", result="float32", mostly_zero=True
)
_formulas(
    "Complex",
    inputs={"real": WHOLE_NUMBERS, "imag": WHOLE_NUMBERS},
    dtype="float32",
    result="complex64",
    mostly_zero=True,
)

_formulas(
    "Add Atan2 Div DivNoNan FloorDiv MulNoNan RealDiv TruncateDiv Xdivy Xlog1py Xlogy",
    inputs={"x": _SIGNED, "y": _POSITIVE},
)
_formulas("Pow", inputs={"x": _POSITIVE, "y": _SIGNED})
_formulas("LeftShift RightShift", inputs={"x": WHOLE_NUMBERS, "y": _SHIFTS}, dtype="int8")
_formulas(
    "NextAfter", inputs={"x1": WHOLE_NUMBERS, "x2": WHOLE_NUMBERS}, dtype="float32", exact=True
)
_formulas("ApproximateEqual", inputs={"x": _COUNTS, "y": _COUNTS}, dtype="float32", result="bool")
_formulas("Igamma IgammaGradA Igammac", inputs={"a": _POSITIVE, "x": _POSITIVE}, dtype="float32")
_formulas(
    "Betainc", inputs={"a": _PROBABILITIES, "b": _POSITIVE, "x": _PROBABILITIES}, dtype="float32"
)
# Where both inputs are 0, the CPU and the GPU differ.
_formulas("Polygamma", inputs={"a": _COUNTS}, others={"x": 12.0}, dtype="float32")
_formulas("Zeta", inputs={"x": _POSITIVE}, others={"q": 12.0}, dtype="float32")

_formulas(
    "InvGrad ReciprocalGrad RsqrtGrad SigmoidGrad TanhGrad",
    inputs={"y": _POSITIVE, "dy": WHOLE_NUMBERS},
)
# Where both inputs are 0, XLA and the CPU differ.
_formulas("SqrtGrad", inputs={"y": _POSITIVE | {"striped": False}, "dy": WHOLE_NUMBERS})
_formulas("EluGrad SeluGrad", inputs={"gradients": WHOLE_NUMBERS, "outputs": _FRACTIONS})
_formulas(
    "LeakyReluGrad Relu6Grad SoftplusGrad SoftsignGrad",
    inputs={"gradients": WHOLE_NUMBERS, "features": WHOLE_NUMBERS},
)
_formulas("RandomGammaGrad", inputs={"alpha": _POSITIVE, "sample": _POSITIVE}, dtype="float32")
_formulas(
    "FakeQuantWithMinMaxArgsGradient",
    inputs={"gradients": WHOLE_NUMBERS, "inputs": WHOLE_NUMBERS},
    dtype="float32",
)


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


@fixed_case("_TensorToHashBucketFast", "wide", dtype="int64")
def hash_of_wide_integers(draw: Arrays) -> Call:
    x = draw.normal(301, deviation=4)
    return Call({"input": x, "num_buckets": 97}, expected=[on_cpu.bucket_of(x, 97)])
