"""The form of a kernel that adds what it executes to the `Counters` of `kernel_abi.h`."""

import itertools
from collections.abc import Callable, Iterator

from . import flow
from .inlining import InlinedModule
from .program import Program
from .statements import Translator, space_of
from .syntax import Function, Instruction


def _is_free(instruction: Instruction) -> bool:
    """Whether machine code has no instruction for it: it names a register or a parameter."""
    return instruction.opcode in ("mov", "cvta") or space_of(instruction) == "param"


class _CountingTranslator(Translator):
    def __init__(self, resolve: Callable[[str], str], sites: Iterator[int]) -> None:
        super().__init__(resolve)
        self._sites = sites

    def statement(self, instruction: Instruction, time_slice: bool = False) -> str:
        counters = [] if _is_free(instruction) else ["instructions"]
        if instruction.opcode in ("div", "rem") and instruction.types[0][0] in "su":
            counters.append("wide_divisions" if "64" in instruction.types[0] else "divisions")
        counts = "".join(f"++b->counters->{counter};" for counter in counters)
        return counts + super().statement(instruction, time_slice)

    def _pointer(self, instruction: Instruction, operand: str, size: int) -> str:
        pointer = super()._pointer(instruction, operand, size)
        if not flow.touches_global_memory(instruction):
            return pointer
        atomics = int(instruction.opcode in ("atom", "red"))
        return f"({self._note(operand, size)},b->counters->atomics+={atomics},{pointer})"

    def _copy(self, instruction: Instruction) -> str:
        copy = super()._copy(instruction)
        return copy and f"{self._note(instruction.operands[1], instruction.operands[2])};{copy}"

    def _note(self, operand: str, size: int | str) -> str:
        address = self._value(operand.strip("[] "))
        return f"b->counters->note(b->counters,t-b->threads,{next(self._sites)},{address},{size})"


class CountingProgram(Program):
    def __init__(self, module: InlinedModule, kernel: Function) -> None:
        super().__init__(module, kernel)
        self._sites = itertools.count()

    def _translator(self, resolve: Callable[[str], str]) -> Translator:
        return _CountingTranslator(resolve, self._sites)
