"""Finds where a thread pauses, and which registers must survive a pause."""

from .syntax import NAME, Function, Instruction, Label

COOPERATIVE = {"bar", "barrier", "shfl", "vote", "redux", "ldmatrix", "mma"}
_NO_RESULT = {"st", "cp", "red", "bra", "call", "nanosleep", "prefetch"}
_ON_CHIP = {"param", "shared", "local", "const"}


def touches_global_memory(item: Instruction | Label) -> bool:
    """Whether this may access global memory, directly or by a generic address."""
    return (
        isinstance(item, Instruction)
        and item.opcode in ("ld", "ldu", "st", "atom", "red")
        and not any(modifier.partition("::")[0] in _ON_CHIP for modifier in item.modifiers)
    )


def label_places(function: Function) -> dict[str, int]:
    return {item.name: at for at, item in enumerate(function.body) if isinstance(item, Label)}


def results_and_arguments(item: Instruction) -> tuple[set[str], set[str]]:
    """The names that an instruction writes, and those that it reads."""
    is_barrier = item.opcode in ("bar", "barrier") and "red" not in item.modifiers
    count = 0 if item.opcode in _NO_RESULT or is_barrier else 1
    results, arguments = item.operands[:count], [*item.operands[count:], item.guard or ""]
    return set(NAME.findall(" ".join(results))), set(NAME.findall(" ".join(arguments)))


def registers_between_blocks(function: Function) -> set[str]:
    """The registers that some run of instructions after a label reads before it writes them."""
    exposed: set[str] = set()
    written: set[str] = set()
    for item in function.body:
        if isinstance(item, Label):
            written = set()
            continue
        results, arguments = results_and_arguments(item)
        exposed |= (arguments | (results if item.guard else set())) - written
        written = set() if item.opcode == "bra" else written | results
    return exposed & set(function.registers)


def time_slices(function: Function) -> set[int]:
    """The backward branches of loops over global memory.

    Threads take turns there. Run to its end, one thread of a grid-stride loop would use a few
    bytes of every cache line that it loads, and a thread that polls would never be answered.
    """
    labels = label_places(function)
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
    labels = label_places(function)

    def mask(names: set[str]) -> int:
        return sum(bit.get(name, 0) for name in names)

    steps: list[tuple[int, int, list[int]]] = []  # (read, overwritten, successors)
    for at, item in enumerate(function.body):
        if isinstance(item, Label):
            steps.append((0, 0, [at + 1]))
            continue
        results, arguments = results_and_arguments(item)
        read, overwritten = mask(arguments), 0 if item.guard else mask(results)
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
