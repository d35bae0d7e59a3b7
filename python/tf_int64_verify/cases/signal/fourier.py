"""Fourier transforms."""

from typing import Any

from ..shared.by_sample import Samples, by_sample
from ..shared.empty import empty_case, ones

_COMPLEX, _REAL = ones(5, 4, 4, 4, dtype="complex64"), ones(5, 4, 4, 4)

empty_case("FFT", "FFT2D", "FFT3D", "IFFT", "IFFT2D", "IFFT3D", input=_COMPLEX)
for _rank, _suffix in enumerate(["", "2D", "3D"], 1):
    empty_case(f"RFFT{_suffix}", input=_REAL, fft_length=[4] * _rank)
    empty_case(f"IRFFT{_suffix}", input=_COMPLEX, fft_length=[4] * _rank)
empty_case("FFTND", "IFFTND", "IRFFTND", input=_COMPLEX, fft_length=[4, 4], axes=[2, 3])
empty_case("RFFTND", input=_REAL, fft_length=[4, 4], axes=[2, 3])


def _transforms(suffix: str, *lengths: int) -> None:
    """An op of any rank has no CPU kernel, and does as that of rank 2."""
    whole, half = (None, *lengths), (None, *lengths[:-1], lengths[-1] // 2 + 1)
    numbers = {"striped": True, "scale": 1 + 2j}
    for name, x, result, dtype, result_type in [
        ("FFT", Samples(whole, numbers), whole, "complex64", "complex64"),
        ("IFFT", Samples(whole, numbers), whole, "complex64", "complex64"),
        ("RFFT", Samples(whole), half, "float32", "complex64"),
        ("IRFFT", Samples(half, numbers), whole, "complex64", "float32"),
    ]:
        others: dict[str, Any] = {"fft_length": list(lengths)} if "R" in name else {}
        of_any_rank = {"fft_length": list(lengths), "axes": [1, 2]}
        by_sample(
            name + suffix,
            inputs={"input": x},
            result=result,
            others=of_any_rank if suffix == "ND" else others,
            dtype=dtype,
            like=(f"{name}2D", others) if suffix == "ND" else None,
            result_type=result_type,
            mostly_zero=True,
        )


_transforms("", 400)
_transforms("2D", 12, 50)
_transforms("3D", 3, 10, 20)
_transforms("ND", 9, 64)
