"""Fourier transforms."""

from ..shared.empty import empty_case, ones

_COMPLEX, _REAL = ones(5, 4, 4, 4, dtype="complex64"), ones(5, 4, 4, 4)

empty_case("FFT", "FFT2D", "FFT3D", "IFFT", "IFFT2D", "IFFT3D", input=_COMPLEX)
for _rank, _suffix in enumerate(["", "2D", "3D"], 1):
    empty_case(f"RFFT{_suffix}", input=_REAL, fft_length=[4] * _rank)
    empty_case(f"IRFFT{_suffix}", input=_COMPLEX, fft_length=[4] * _rank)
empty_case("FFTND", "IFFTND", "IRFFTND", input=_COMPLEX, fft_length=[4, 4], axes=[2, 3])
empty_case("RFFTND", input=_REAL, fft_length=[4, 4], axes=[2, 3])
