"""Finds the PTX in a CUDA module image."""

import struct

from .syntax import Unsupported

_MAGIC = b"\x50\xed\x55\xba"
_PTX_ENTRY = 1
_LZ4, _ZSTD = 0x2000, 0x8000


def read_ptx(image: bytes) -> str:
    """Returns the PTX of `image`, which is PTX text or a fat binary."""
    if not image.startswith(_MAGIC):
        return image.decode().rstrip("\0")
    at, size = struct.unpack_from("<HQ", image, 6)
    end = at + size
    while at < end:
        kind, _, header, padded, packed = struct.unpack_from("<HHIQI", image, at)
        flags, _, unpacked = struct.unpack_from("<QQQ", image, at + 40)
        if kind == _PTX_ENTRY:
            data = image[at + header : at + header + (packed or padded)]
            if flags & _ZSTD:
                raise Unsupported("a fat binary compressed with zstd")
            if flags & _LZ4:
                import lz4.block

                data = lz4.block.decompress(data, uncompressed_size=unpacked)
            return data.decode().rstrip("\0")
        at += header + padded
    raise Unsupported("a module without PTX")
