"""Finds the PTX and the machine code in CUDA's fat binaries."""

import struct
from collections.abc import Iterator

from .syntax import Unsupported

_MAGIC = b"\x50\xed\x55\xba"
_PTX, _MACHINE_CODE = 1, 2
_LZ4, _ZSTD = 0x2000, 0x8000


def _entries(data: bytes, wanted: int, architecture: int | None = None) -> Iterator[bytes]:
    """Those of one kind, in each fat binary that `data` holds."""
    at = 0
    while (at := data.find(_MAGIC, at)) >= 0:
        header, size = struct.unpack_from("<HQ", data, at + 6)
        at += header
        end = at + size
        while at < end:
            kind, _, header, padded, packed, target = struct.unpack_from("<HHIQI8xI", data, at)
            flags, _, unpacked = struct.unpack_from("<QQQ", data, at + 40)
            if kind == wanted and architecture in (None, target):
                yield _unpacked(
                    data[at + header : at + header + (packed or padded)], flags, unpacked
                )
            at += header + padded


def _unpacked(entry: bytes, flags: int, size: int) -> bytes:
    if flags & _ZSTD:
        raise Unsupported("a fat binary compressed with zstd")
    if not flags & _LZ4:
        return entry
    import lz4.block

    return bytes(lz4.block.decompress(entry, uncompressed_size=size))


def read_ptx(image: bytes) -> str:
    """Returns the PTX of `image`, which is PTX text or a fat binary."""
    text = next(_entries(image, _PTX), None) if image.startswith(_MAGIC) else image
    if text is None:
        raise Unsupported("a module without PTX")
    return text.decode().rstrip("\0")


def cubins(data: bytes, architecture: int) -> Iterator[bytes]:
    """The machine code for one card, in a module's image or in a library's `.nv_fatbin`."""
    return _entries(data, _MACHINE_CODE, architecture)
