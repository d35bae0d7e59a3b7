"""Build step: compiles the `.cu` files with NVRTC, and writes their images as a C++ table."""

import argparse
import ctypes
import hashlib
import os
import sys
from pathlib import Path

# Machine code loads on every driver of its CUDA major release, and on later cards of its own
# generation. The PTX is for cards newer than all of these, whose drivers can compile it.
_MACHINE_CODE = (90, 80, 70, 60)
_PTX = 80


def _load_nvrtc() -> ctypes.CDLL:
    """The oldest NVRTC of a Python package if there is one, or else that of a CUDA toolkit."""
    toolkit = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))
    folders = [
        Path(entry, "nvidia", name, "lib") for name in ("cuda_nvrtc", "cu13") for entry in sys.path
    ]
    for folder in [*folders, toolkit / "lib64"]:
        for library in sorted(folder.glob("libnvrtc.so.*")):
            for builtins in folder.glob("libnvrtc-builtins.so.*"):
                ctypes.CDLL(str(builtins))
            return ctypes.CDLL(str(library))
    sys.exit("NVRTC was not found: pip install nvidia-cuda-nvrtc-cu11, or set CUDA_HOME")


class _Compiler:
    def __init__(self, tile_step: int) -> None:
        self._flags = ["--std=c++17", f"-DTF_INT64_TILE_STEP={tile_step}"]
        self._nvrtc = _load_nvrtc()

    def architectures(self) -> set[int]:
        count = ctypes.c_int()
        self._nvrtc.nvrtcGetNumSupportedArchs(ctypes.byref(count))
        supported = (ctypes.c_int * count.value)()
        self._nvrtc.nvrtcGetSupportedArchs(supported)
        return set(supported)

    def compile(self, source: Path, architecture: str) -> bytes:
        program = ctypes.c_void_p()
        self._nvrtc.nvrtcCreateProgram(
            ctypes.byref(program), source.read_bytes(), source.name.encode(), 0, None, None
        )
        flags = [f"--gpu-architecture={architecture}", *self._flags, f"-I{source.parent}"]
        options = (ctypes.c_char_p * len(flags))(*map(os.fsencode, flags))
        failed = self._nvrtc.nvrtcCompileProgram(program, len(flags), options)
        log = self._fetch(program, "ProgramLog").rstrip(b"\0").decode().strip()
        if failed or (log and os.environ.get("TF_INT64_WERROR") == "1"):
            sys.exit(f"{source.name} for {architecture}:\n{log}")
        image = self._fetch(program, "CUBIN" if architecture.startswith("sm_") else "PTX")
        self._nvrtc.nvrtcDestroyProgram(ctypes.byref(program))
        return image

    def compile_once(self, source: Path, architecture: str, cache: Path) -> bytes:
        """The checkout's several builds share their images, which are half of their time."""
        major, minor = ctypes.c_int(), ctypes.c_int()
        self._nvrtc.nvrtcVersion(ctypes.byref(major), ctypes.byref(minor))
        setting = repr([major.value, minor.value, self._flags, os.environ.get("TF_INT64_WERROR")])
        inputs = [source, *sorted(source.parent.glob("*h"))]
        digest = hashlib.sha256(setting.encode() + b"".join(map(Path.read_bytes, inputs)))
        kept = cache / f"{source.stem}-{architecture}-{digest.hexdigest()[:16]}"
        if not kept.exists():
            cache.mkdir(parents=True, exist_ok=True)
            unfinished = kept.with_suffix(f".{os.getpid()}")
            unfinished.write_bytes(self.compile(source, architecture))
            unfinished.replace(kept)
        return kept.read_bytes()

    def _fetch(self, program: ctypes.c_void_p, what: str) -> bytes:
        size = ctypes.c_size_t()
        getattr(self._nvrtc, f"nvrtcGet{what}Size")(program, ctypes.byref(size))
        data = ctypes.create_string_buffer(size.value)
        getattr(self._nvrtc, f"nvrtcGet{what}")(program, data)
        return data.raw


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("sources", type=Path, nargs="+")
    parser.add_argument("--tile-step", type=int, default=0, help="as in device/tuning.h")
    parser.add_argument("--cache", type=Path, required=True, help="keeps each compiled image")
    options = parser.parse_args()
    compiler = _Compiler(options.tile_step)
    targets = [f"sm_{sm}" for sm in _MACHINE_CODE if sm in compiler.architectures()]
    arrays, rows = [], []
    for source in options.sources:
        for target in [*targets, f"compute_{_PTX}"]:
            name = f"{source.stem}_{target}"
            image = compiler.compile_once(source, target, options.cache)
            text = "".join(f"\\{byte:o}" for byte in image)
            arrays.append(f'alignas(16) static const char {name}[] = "{text}";')
            rows.append(f'{{"{source.stem}", "{target}", {name}, sizeof {name} - 1}},')
    table = f"const Image tf_int64_images[] = {{{' '.join(rows)} {{}}}};"
    lines = ['#include "kernels/images.h"', "namespace tf_int64 {", *arrays, table, "}"]
    options.out.write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
