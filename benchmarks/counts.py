"""A child process, on the counting simulator: what the kernels of each call do, as JSON lines."""

import json
import sys
from typing import Any, TextIO

from . import launch_log, machine_code, switch
from .count_cases import CASES, Case

_PER_ELEMENT = "instructions", "divisions", "wide_divisions", "atomics"
_TOTALS = *_PER_ELEMENT, "requests", "sectors", "least_sectors"
# Stock's transposes are right only up to 2^30, and the rest are the same kernels up to 2^31.
_OURS, _STOCK = 2**32 + 2**24, 2**30


def _count(case: Case, elements: int, log: TextIO) -> dict[str, Any] | None:
    """None if cuDNN does the work."""
    inputs = case.inputs(elements)
    log.read()
    result = case.call(*inputs)
    lines = log.read().splitlines()
    if any(line.startswith("cudnn") for line in lines):
        return None
    kernels = launch_log.counted_kernels(lines)
    totals = {name: sum(kernel[name] for kernel in kernels) for name in _TOTALS}
    widths = [sum(x) for x in zip(*(kernel["bytes_by_width"] for kernel in kernels), strict=True)]
    main = max(kernels, key=lambda kernel: kernel["instructions"])
    codes = [machine_code.assemble(kernel["image"], kernel["kernel"]) for kernel in kernels]
    code = codes[kernels.index(main)]
    sizes = [x.shape.num_elements() for x in [*inputs, result]]
    least = sum(n * x.dtype.size for n, x in zip(sizes, [*inputs, result], strict=True))
    return {
        "kernel": main["kernel"],
        "registers": code.registers,
        "spilled_bytes": max(x.spilled_bytes for x in codes),
        "occupancy": code.occupancy(main["block_threads"], main["shared_bytes"]),
        "holds_wide_division": code.divides_wide,
        **{name: totals[name] / max(sizes) for name in _PER_ELEMENT},
        "traffic": sum(widths) / least,
        "sectors_per_request": totals["sectors"] / totals["requests"],
        "efficiency": totals["least_sectors"] / totals["sectors"],
        "width": 2 ** widths.index(max(widths)),
    }


def main(log: TextIO, names: list[str]) -> None:
    for name in names or CASES:
        case = CASES[name]
        ours = _count(case, _OURS, log)
        with switch.stock():
            stock = _count(case, _STOCK, log)
            wide = _count(case, _OURS, log) if case.stock_is_wide else None
        found = {"is_aligned": case.is_aligned, "ours": ours, "stock": stock, "wide": wide}
        print(json.dumps([name, found]), flush=True)


if __name__ == "__main__":
    with open(sys.argv[1]) as file:
        main(file, sys.argv[2:])
