"""Finds where a thread pauses, and which registers must survive a pause."""

from .syntax import NAME, Function, Instruction, Label

COOPERATIVE = {"bar", "barrier", "shfl", "vote"}
_NO_RESULT = {"st", "red", "bra", "call", "nanosleep"}
_ON_CHIP = {"param", "shared", "local", "const"}


def touches_global_memory(item: Instruction | Label) -> bool:
    """Whether this may access global memory, directly or by a generic address."""
    return (
        isinstance(item, Instruction)
        and item.opcode in ("ld", "ldu", "st", "atom", "red")
        and not any(modifier.partition("::")[0] in _ON_CHIP for modifier in item.modifiers)
    )


def _labels(function: Function) -> dict[str, int]:
    return {item.name: at for at, item in enumerate(function.body) if isinstance(item, Label)}


def time_slices(function: Function) -> set[int]:
    """The backward branches of loops over global memory.

    Threads take turns there. Run to its end, one thread of a grid-stride loop would use a few
    bytes of every cache line that it loads, and a thread that polls would never be answered.
    """
    labels = _labels(function)
    return {
        at
        for at, item in enumerate(function.body)
        if isinstance(item, Instruction)
        and item.opcode == "bra"
        and any(map(touches_global_memory, function.body[labels[item.operands[0]] : at]))
    }


def surviving_registers(function: Function, pauses: set[int]) -> set[str]:
    """The registers that are live across any of the instructions at `pauses`."""
    if not pauses:
        return set()
    bit = {name: 1 << index for index, name in enumerate(function.registers)}
    labels = _labels(function)

    def mask(operands: list[str]) -> int:
        return sum({bit.get(name, 0) for operand in operands for name in NAME.findall(operand)})

    steps: list[tuple[int, int, list[int]]] = []  # (read, overwritten, successors)
    for at, item in enumerate(function.body):
        if isinstance(item, Label):
            steps.append((0, 0, [at + 1]))
            continue
        is_barrier = item.opcode in ("bar", "barrier") and "red" not in item.modifiers
        results = 0 if item.opcode in _NO_RESULT or is_barrier else 1
        read = mask([*item.operands[results:], item.guard or ""])
        overwritten = 0 if item.guard else mask(item.operands[:results])
        successors = [labels[item.operands[0]]] if item.opcode == "bra" else []
        if item.guard or item.opcode not in ("bra", "ret", "exit", "trap"):
            successors.append(at + 1)
        steps.append((read, overwritten, successors))

    live = [0] * (len(steps) + 1)
    changed = True
    while changed:
        changed = False
        for at in reversed(range(len(steps))):
            read, overwritten, successors = steps[at]
            after = 0
            for successor in successors:
                after |= live[successor]
            before = read | (after & ~overwritten)
            changed |= before != live[at]
            live[at] = before
    survivors = 0
    for at in pauses:
        survivors |= live[at]
    return {name for name, flag in bit.items() if survivors & flag}
