"""C++ statements for PTX instructions. An unknown opcode or modifier is an error."""

import re
from collections.abc import Callable

from . import arithmetic
from .arithmetic import decode, encode
from .syntax import Instruction, Unsupported, elements, literal, width

_SPACES = {"global", "shared", "local", "const", "param"}
# One kernel runs at a time, and one that orders its accesses runs on one core, so scopes,
# orderings and cache hints have no effect.
ORDERING = {"volatile", "relaxed", "acquire", "release", "acq_rel", "sc"}
_HINTS = ORDERING | {"weak", "cta", "gpu", "sys", "gl", "nc", "ca", "cg", "cs", "lu", "cv"}
_HINTS |= {"wb", "wt", "L1", "L2", "noftz"}
_ASYNC_COPY = {"async", "commit_group", "wait_group", "wait_all"}
_MATRIX_LOAD = {"sync", "aligned", "m8n8", "x1", "x2", "x4", "trans", "shared"}
_MATRIX_SHAPES = {"m16n8k4", "m16n8k8", "m16n8k16"}
_ATOMICS = {
    "add": "old+x",
    "exch": "x",
    "cas": "old==x?y:old",
    "min": "old<x?old:x",
    "max": "old>x?old:x",
    "inc": "old>=x?0:old+1",
    "dec": "old==0||old>x?x:old-1",
    "and": "old&x",
    "or": "old|x",
    "xor": "old^x",
}
_SPECIAL = {
    "_": "sink",
    "WARP_SZ": "32u",
    "%laneid": "t->lane",
    "%lanemask_eq": "(1u<<t->lane)",
    "%lanemask_lt": "((1u<<t->lane)-1)",
    "%lanemask_le": "((2u<<t->lane)-1)",
    "%lanemask_ge": "(~0u<<t->lane)",
    "%lanemask_gt": "(~1u<<t->lane)",
}


def identifier(name: str) -> str:
    """A C++ identifier that no other PTX name maps to."""
    return "v" + re.sub(r"[^A-Za-z0-9]", lambda match: f"_{ord(match[0]):x}", name)


def space_of(instruction: Instruction) -> str:
    spaces = (modifier.partition("::")[0] for modifier in instruction.modifiers)
    return next((space for space in spaces if space in _SPACES), "generic")


class Translator:
    """Translates the instructions of one function.

    `resolve` gives the C++ for a register, or for the address of a variable.
    """

    def __init__(self, resolve: Callable[[str], str]) -> None:
        self._resolve = resolve
        self.pauses = 0
        self._handlers: dict[str, tuple[Callable[[Instruction], str], set[str]]] = {
            **{op: (self._arithmetic, known) for op, known in arithmetic.MODIFIERS.items()},
            **dict.fromkeys(("ld", "ldu", "st"), (self._access, _SPACES | _HINTS | {"v2", "v4"})),
            **dict.fromkeys(("atom", "red"), (self._atomic, _SPACES | _HINTS | set(_ATOMICS))),
            **dict.fromkeys(("membar", "fence", "nanosleep"), (lambda _: "", _HINTS)),
            "prefetch": (lambda _: "", {"global", "L2"}),
            **dict.fromkeys(
                ("bar", "barrier"),
                (self._barrier, {"sync", "warp", "red", "and", "or", "popc", "aligned", "cta"}),
            ),
            "setp": (self._set_predicate, arithmetic.MODIFIERS["setp"]),
            "mov": (self._move, set()),
            "cvta": (self._convert_address, _SPACES | {"to"}),
            "shfl": (self._shuffle, {"sync", "up", "down", "bfly", "idx"}),
            "vote": (self._vote, {"sync", "all", "any", "ballot"}),
            "redux": (self._reduce_warp, {"sync", "add", "min", "max", "and", "or", "xor"}),
            "cp": (self._copy, _SPACES | _HINTS | _ASYNC_COPY),
            "ldmatrix": (self._load_matrices, _MATRIX_LOAD),
            "mma": (self._multiply_matrices, {"sync", "aligned", "row", "col", *_MATRIX_SHAPES}),
            "bra": (lambda branch: f"goto {identifier(branch.operands[0])};", {"uni"}),
            "call": (self._call, {"uni"}),
            "ret": (lambda _: "return kDone;", {"uni"}),
            "exit": (lambda _: "return kDone;", set()),
            "trap": (lambda _: "b->fault(b,kTrap,0);", set()),
        }

    def statement(self, instruction: Instruction, time_slice: bool = False) -> str:
        handler, known = self._handlers.get(instruction.opcode, (None, set()))
        modifiers = {m.partition("::")[0] for m in instruction.modifiers}
        if handler is None or modifiers - known - set(instruction.types):
            raise Unsupported(f"the instruction {instruction}")
        code = handler(instruction)
        if time_slice:
            code = f"if(!--turns){{{self._pause('kReady')}}}{code}"
        return f"if({self._value(instruction.guard)}){{{code}}}" if instruction.guard else code

    def _pause(self, state: str) -> str:
        self.pauses += 1
        return f"t->resume={self.pauses};return {state};resume{self.pauses}:;"

    def _value(self, operand: str) -> str:
        if operand in _SPECIAL:
            return _SPECIAL[operand]
        if index := re.fullmatch(r"%(n?tid|n?ctaid)\.([xyz])", operand):
            return f"{'t' if index[1] == 'tid' else 'b'}->{index[1]}[{'xyz'.index(index[2])}]"
        if operand[0] == "!":
            return f"!{self._value(operand[1:])}"
        if operand[0] in "-0123456789":
            bits = literal(operand)
            return f"{bits}u" if bits < 2**32 else f"{bits}ull"
        base, plus, offset = operand.partition("+")
        if plus:
            return f"({self._value(base.strip())}+{literal(offset.strip())}ull)"
        return self._resolve(operand)

    def _pointer(self, instruction: Instruction, operand: str, size: int) -> str:
        address = self._value(operand.strip("[] "))
        space = space_of(instruction)
        if space == "param":
            return f"(u8*){address}"
        return f"{'Shared' if space == 'shared' else 'Checked'}<{size}>(b,{address})"

    def _arithmetic(self, instruction: Instruction) -> str:
        result, *arguments = map(self._value, instruction.operands)
        return f"{result}={arithmetic.expression(instruction, arguments)};"

    def _set_predicate(self, instruction: Instruction) -> str:
        how, ptx_type = instruction.modifiers[0], instruction.types[0]
        left, right, *other = map(self._value, instruction.operands[1:])
        if ptx_type.endswith("x2"):
            pairs = [(arithmetic.lane(left, i), arithmetic.lane(right, i)) for i in (0, 1)]
            tests = [arithmetic.compare(how, ptx_type[:-2], *pair) for pair in pairs]
        else:
            test = arithmetic.compare(how, ptx_type, left, right)
            tests = [test, f"!{test}"]
        if other:
            logic = next(m for m in instruction.modifiers if m in ("and", "or", "xor"))
            tests = [f"{test} {logic} {other[0]}" for test in tests]
        first, _, second = instruction.operands[0].partition("|")
        if not second:
            return f"{self._value(first)}={tests[0]};"
        assignments = f"{self._value(first.strip())}={tests[0]};{self._value(second.strip())}=q;"
        return f"{{bool q={tests[1]};{assignments}}}"

    def _move(self, instruction: Instruction) -> str:
        into, source = ([self._value(e) for e in elements(o)] for o in instruction.operands)
        size = width(instruction.types[0]) // max(len(into), len(source))
        if len(into) > 1:
            parts = "".join(f"{r}=(u{size})(v>>{i * size});" for i, r in enumerate(into))
            return f"{{u64 v={source[0]};{parts}}}"
        if len(source) > 1:
            source = [f"(u64)(u{size}){r}<<{i * size}" for i, r in enumerate(source)]
        return f"{into[0]}={'|'.join(source)};"

    def _convert_address(self, instruction: Instruction) -> str:
        # A shared address is an offset into the block's memory; all others are generic already.
        result, address = map(self._value, instruction.operands)
        if space_of(instruction) == "shared":
            address += "-b->shared" if "to" in instruction.modifiers else "+b->shared"
        return f"{result}={address};"

    def _access(self, instruction: Instruction) -> str:
        stores = instruction.opcode == "st"
        registers, address = instruction.operands[::-1] if stores else instruction.operands
        values = [self._value(register) for register in elements(registers)]
        ptx_type = instruction.types[0]
        size = width(ptx_type) // 8
        kind = ptx_type if ptx_type[0] == "s" else f"u{8 * size}"
        if not stores:
            moves = [f"{v}=Load<{kind}>(p+{i * size});" for i, v in enumerate(values)]
        else:
            store = "StoreIfChanged" if space_of(instruction) in ("global", "generic") else "Store"
            moves = [f"{store}<{kind}>(p+{i * size},{v});" for i, v in enumerate(values)]
        return (
            f"{{u8*p={self._pointer(instruction, address, size * len(values))};{''.join(moves)}}}"
        )

    def _atomic(self, instruction: Instruction) -> str:
        operands = instruction.operands
        result, address, *arguments = operands if instruction.opcode == "atom" else ["_", *operands]
        ptx_type = instruction.types[0]
        size = width(ptx_type)
        formula = next(_ATOMICS[m] for m in instruction.modifiers if m in _ATOMICS)
        x, y = self._value(arguments[0]), self._value(arguments[-1])
        if ptx_type.endswith("x2"):
            new = arithmetic.expression(Instruction("add", [ptx_type], [], None), ["bits", x])
        else:
            values = {"old": "bits", "x": x, "y": y}
            new = re.sub("old|x|y", lambda name: decode(ptx_type, values[name[0]]), formula)
            new = encode(ptx_type, new)
        return (
            f"{{u8*p={self._pointer(instruction, address, size // 8)};auto bits=Load<u{size}>(p);"
            f"StoreIfChanged<u{size}>(p,{new});{self._value(result)}=bits;}}"
        )

    def _exchange(self, mask: str, value: str) -> str:
        return f"t->mask={self._value(mask)};t->value={value};{self._pause('kInWarp')}"

    def _barrier(self, instruction: Instruction) -> str:
        modifiers, operands = instruction.modifiers, instruction.operands
        if "warp" in modifiers:
            return self._exchange(operands[0], "0")
        if len(operands) != (3 if "red" in modifiers else 1):
            raise Unsupported(f"a barrier for part of a block: {instruction}")
        if "red" not in modifiers:
            return self._pause("kAtBarrier")
        outcomes = {"and": "b->votes==b->voters", "or": "b->votes!=0", "popc": "b->votes"}
        outcome = next(outcomes[m] for m in modifiers if m in outcomes)
        vote = f"t->value={self._value(operands[2])};"
        return f"{vote}{self._pause('kAtBarrier')}{self._value(operands[0])}={outcome};"

    def _shuffle(self, instruction: Instruction) -> str:
        results, value, lane, clamp, mask = instruction.operands
        result, _, in_range = results.partition("|")
        mode = f"kShuffle{instruction.modifiers[1].title()}"
        return (
            f"{self._exchange(mask, self._value(value))}"
            f"{{bool ok;{self._value(result.strip())}="
            f"Shuffle<{mode}>(b,t,{self._value(lane)},{self._value(clamp)},ok);"
            f"{self._value(in_range.strip() or '_')}=ok;}}"
        )

    def _vote(self, instruction: Instruction) -> str:
        result, predicate, mask = instruction.operands
        outcome = "Ballot(b,t)==t->mask" if "all" in instruction.modifiers else "Ballot(b,t)"
        return f"{self._exchange(mask, self._value(predicate))}{self._value(result)}={outcome};"

    def _reduce_warp(self, instruction: Instruction) -> str:
        result, value, mask = instruction.operands
        formula = _ATOMICS[instruction.modifiers[1]]
        kind = "s32" if instruction.types == ["s32"] and formula != _ATOMICS["add"] else "u32"
        return (
            f"{self._exchange(mask, self._value(value))}{self._value(result)}="
            f"ReduceWarp(b,t,[]({kind} old,{kind} x){{return {formula};}});"
        )

    def _copy(self, instruction: Instruction) -> str:
        if "global" not in instruction.modifiers:  # The copy is made at once, so none is awaited.
            return ""
        to, source, size, *given = (self._value(o.strip("[] ")) for o in instruction.operands)
        return f"CopyToShared<{size}>(b,{to},{source},{given[0] if given else size});"

    def _load_matrices(self, instruction: Instruction) -> str:
        results, address = instruction.operands
        transposes = int("trans" in instruction.modifiers)
        return self._exchange("-1", self._value(address.strip("[] "))) + "".join(
            f"{self._value(result)}=LoadFragment<{transposes}>(b,t,{matrix});"
            for matrix, result in enumerate(elements(results))
        )

    def _multiply_matrices(self, instruction: Instruction) -> str:
        result_type, operand_type, *_ = instruction.types
        if result_type != "f32" or operand_type not in ("f16", "bf16", "tf32"):
            raise Unsupported(f"the instruction {instruction}")
        d, a, b, c = ([self._value(e) for e in elements(o)] for o in instruction.operands)
        product = f"Multiply<{len(b)},Terms_{operand_type}>(f-t->lane,t->lane,sums);"
        return (
            f"f->fragments.Offer({{{{{','.join(f'(u32){x}' for x in a)}}},"
            f"{{{','.join(f'(u32){x}' for x in b)}}}}});{self._exchange('-1', '0')}"
            f"{{f32 sums[]={{{','.join(decode('f32', x) for x in c)}}};{product}"
            f"{''.join(f'{x}=Encode_f32(sums[{i}]);' for i, x in enumerate(d))}}}"
        )

    def _call(self, instruction: Instruction) -> str:
        arguments = map(self._value, call_arguments(instruction))
        return f"{identifier(callee(instruction))}({','.join(['b', 't', *arguments])});"


def call_arguments(call: Instruction) -> list[str]:
    """Its result, if it has one, comes first, as in a function's parameters."""
    return [name for operand in call.operands if operand[0] == "(" for name in elements(operand)]


def callee(call: Instruction) -> str:
    return next(operand for operand in call.operands if operand[0] != "(")
