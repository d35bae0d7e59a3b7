"""The machine code and the PTX that a build of our kernels holds."""

import ctypes
import itertools
import re
from dataclasses import dataclass
from pathlib import Path


class _Entry(ctypes.Structure):
    """As `Image` in `kernels/images.h`."""

    _fields_ = (
        ("module", ctypes.c_char_p),
        ("target", ctypes.c_char_p),
        ("code", ctypes.c_void_p),
        ("bytes", ctypes.c_long),
    )


@dataclass(frozen=True)
class Image:
    module: str
    target: str
    code: bytes

    @property
    def is_ptx(self) -> bool:
        return self.target.startswith("compute_")


def images_in(library: Path) -> list[Image]:
    """In the order in which the package offers them to the driver."""
    table = ctypes.pointer(_Entry.in_dll(ctypes.CDLL(str(library)), "tf_int64_images"))
    entries = itertools.takewhile(lambda x: x.module, map(table.__getitem__, itertools.count()))
    return [
        Image(x.module.decode(), x.target.decode(), ctypes.string_at(x.code, x.bytes))
        for x in entries
    ]


def modules_of_kernels(images: list[Image]) -> dict[str, str]:
    return {
        kernel: image.module
        for image in images
        if image.is_ptx
        for kernel in re.findall(r"\.entry (\w+)", image.code.decode())
    }
