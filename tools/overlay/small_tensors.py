"""Compares the machine code that small tensors get on the overlay with the stock wheel's."""

import re
from collections import defaultdict
from dataclasses import dataclass

from .machine_code import Kernel

ALLOWED_GROWTH = 0.05
#: Stock has a 64-bit instance of these too, and only a large tensor gets it.
_FOR_LARGE_TENSORS = re.compile(r"(PropagateWhereIndicesKernel|concat_fixed_kernel)<.*,long>$")


@dataclass(frozen=True)
class Growth:
    """The instances of one kernel template, and the most that any has grown by."""

    instances: int
    instructions: float
    registers: float

    @property
    def is_allowed(self) -> bool:
        return max(self.instructions, self.registers) <= ALLOWED_GROWTH


def template_name(kernel: str) -> str:
    return kernel.replace("(anonymous namespace)::", "").split("<")[0].rsplit("::")[-1]


def _spellings(stock_name: str) -> list[str]:
    """The patches append the index type to a kernel's template arguments."""
    appended = f"{stock_name[:-1]},int>" if stock_name.endswith(">") else f"{stock_name}<int>"
    return [appended, stock_name]


def _plain(kernels: dict[str, Kernel]) -> dict[str, Kernel]:
    return {re.sub(r"(?<=[,>]) ", "", name): kernel for name, kernel in kernels.items()}


def compare(stock: dict[str, Kernel], patched: dict[str, Kernel]) -> dict[str, Growth]:
    """By template, for every stock kernel that has a counterpart."""
    patched, pairs = _plain(patched), defaultdict(list)
    for name, before in _plain(stock).items():
        if _FOR_LARGE_TENSORS.search(name):
            continue
        if after := next(filter(None, map(patched.get, _spellings(name))), None):
            pairs[template_name(name)].append((before, after))
    return {
        template: Growth(
            len(both),
            max(after.instructions / before.instructions for before, after in both) - 1,
            max(after.registers / before.registers for before, after in both) - 1,
        )
        for template, both in sorted(pairs.items())
    }


def unmatched(stock: dict[str, Kernel], patched: dict[str, Kernel]) -> list[str]:
    """The templates that both have, but with no instance in common."""
    shared = set(map(template_name, stock)) & set(map(template_name, patched))
    return sorted(shared - set(compare(stock, patched)))
