"""Finds the PTX and the machine code in a CUDA module image."""

import struct

from .syntax import Unsupported

_MAGIC = b"\x50\xed\x55\xba"
_PTX, _MACHINE_CODE = 1, 2
_LZ4, _ZSTD = 0x2000, 0x8000


def _entry(image: bytes, wanted: int, architecture: int | None = None) -> bytes | None:
    """A fat binary's first entry of a kind."""
    at, size = struct.unpack_from("<HQ", image, 6)
    end = at + size
    while at < end:
        kind, _, header, padded, packed = struct.unpack_from("<HHIQI", image, at)
        (target,) = struct.unpack_from("<I", image, at + 28)
        flags, _, unpacked = struct.unpack_from("<QQQ", image, at + 40)
        if kind == wanted and architecture in (None, target):
            data = image[at + header : at + header + (packed or padded)]
            if flags & _ZSTD:
                raise Unsupported("a fat binary compressed with zstd")
            if flags & _LZ4:
                import lz4.block

                data = lz4.block.decompress(data, uncompressed_size=unpacked)
            return data
        at += header + padded
    return None


def read_ptx(image: bytes) -> str:
    """Returns the PTX of `image`, which is PTX text or a fat binary."""
    text = _entry(image, _PTX) if image.startswith(_MAGIC) else image
    if text is None:
        raise Unsupported("a module without PTX")
    return text.decode().rstrip("\0")


def read_machine_code(image: bytes, architecture: int) -> bytes | None:
    return _entry(image, _MACHINE_CODE, architecture) if image.startswith(_MAGIC) else None
