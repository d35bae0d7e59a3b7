"""C++ expressions for PTX's arithmetic. Arguments and results are bit patterns."""

from .syntax import Instruction, Unsupported, width

OPERATOR = {"add": "+", "sub": "-", "mul": "*", "div": "/", "and": "&", "or": "|", "xor": "^"}
_ORDER = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_UNSIGNED_ORDER = {"lo": "<", "ls": "<=", "hi": ">", "hs": ">="}
_LIBM = {"lg2": "log2", "abs": "fabs"} | {name: name for name in ("sqrt", "sin", "cos", "tanh")}
_TO_INTEGER = {"rni": "nearbyint", "rzi": "trunc", "rmi": "floor", "rpi": "ceil"}
_TESTS = {
    "finite": "__builtin_isfinite",
    "infinite": "!!__builtin_isinf",
    "number": "!__builtin_isnan",
    "notanumber": "__builtin_isnan",
}
_DIRECTED = {"rz": "kToZero", "rm": "kDown", "rp": "kUp"}

_COMPARISONS = {*_ORDER, *_UNSIGNED_ORDER, *(f"{how}u" for how in _ORDER), "nan", "num"}
_ROUNDING = {"rn", "ftz", "sat", *_DIRECTED}
_APPROXIMATE = {"rn", "approx", "full", "ftz"}

#: Every arithmetic opcode, with the modifiers that are modelled.
MODIFIERS: dict[str, set[str]] = {
    opcode: modifiers
    for opcodes, modifiers in [
        ("add sub", _ROUNDING | {"cc"}),
        ("mul mad fma", _ROUNDING | {"lo", "hi", "wide", "cc"}),
        ("addc subc madc", {"lo", "hi", "cc"}),
        ("div rcp rsqrt ex2 lg2 abs sqrt sin cos tanh", _APPROXIMATE),
        ("min max", {"ftz", "NaN"}),
        ("and or xor not rem shl shr copysign popc clz brev bfe bfi prmt selp vmax4", set()),
        ("neg", {"ftz"}),
        ("bfind", {"shiftamt"}),
        ("shf", {"l", "r", "wrap", "clamp"}),
        ("set", _COMPARISONS | {"ftz"}),
        ("setp", _COMPARISONS | {"ftz", "and", "or", "xor"}),
        ("testp", set(_TESTS)),
        ("cvt", _ROUNDING | {"rna", *_TO_INTEGER}),
    ]
    for opcode in opcodes.split()
}


def is_real(ptx_type: str) -> bool:
    return "f" in ptx_type


def decode(ptx_type: str, bits: str) -> str:
    """The C++ value of `bits`. 16-bit floats widen to float."""
    if is_real(ptx_type):
        return f"Decode_{ptx_type}({bits})"
    return f"(({'bool' if ptx_type == 'pred' else ptx_type.replace('b', 'u')})({bits}))"


def encode(ptx_type: str, value: str) -> str:
    return f"Encode_{ptx_type}({value})" if is_real(ptx_type) else value


def lane(bits: str, index: int) -> str:
    """One half of a packed pair."""
    return f"(u16)({bits}>>{16 * index})"


def pack(low: str, high: str) -> str:
    return f"((u32)(u16)({low})|(u32)(u16)({high})<<16)"


def compare(how: str, ptx_type: str, left: str, right: str) -> str:
    a, b = decode(ptx_type, left), decode(ptx_type, right)
    if not is_real(ptx_type):
        return f"({a}{(_ORDER | _UNSIGNED_ORDER)[how]}{b})"
    unordered = f"__builtin_isunordered({a},{b})"
    if how in ("nan", "num"):
        return unordered if how == "nan" else f"!{unordered}"
    if how == "ne":
        return f"__builtin_islessgreater({a},{b})"
    ordered = f"({a}{_ORDER[how[:2]]}{b})"
    return ordered if how in _ORDER else f"({unordered}||{ordered})"


def expression(instruction: Instruction, arguments: list[str]) -> str:
    """The bits that an arithmetic instruction writes, from the bits that it reads."""
    ptx_type = instruction.types[-1]
    if instruction.opcode == "cvt":
        return _convert(instruction, arguments)
    if instruction.opcode == "selp":
        return f"({arguments[2]}?{arguments[0]}:{arguments[1]})"
    if instruction.opcode == "testp":
        return f"({_TESTS[instruction.modifiers[0]]}({decode(ptx_type, arguments[0])}))"
    if not ptx_type.endswith("x2"):
        return _scalar(instruction, ptx_type, arguments)
    low, high = (
        _scalar(instruction, ptx_type[:-2], [lane(bits, index) for bits in arguments])
        for index in (0, 1)
    )
    return pack(low, high)


def _scalar(instruction: Instruction, ptx_type: str, arguments: list[str]) -> str:
    if instruction.opcode == "set":
        holds = compare(instruction.modifiers[0], ptx_type, *arguments)
        result = instruction.types[0].removesuffix("x2")
        return encode(result, f"{holds}?1.f:0.f") if is_real(result) else f"({holds}?~0u:0u)"
    if not is_real(ptx_type):
        return _integer(instruction, ptx_type, arguments)
    value = _real(instruction, ptx_type, [decode(ptx_type, bits) for bits in arguments])
    return encode(ptx_type, f"Clamp01({value})" if "sat" in instruction.modifiers else value)


def direction_of(instruction: Instruction) -> str | None:
    return next((_DIRECTED[m] for m in instruction.modifiers if m in _DIRECTED), None)


def _real(instruction: Instruction, ptx_type: str, x: list[str]) -> str:
    op = "fma" if instruction.opcode == "mad" else instruction.opcode
    suffix = "" if ptx_type == "f64" else "f"
    if direction := direction_of(instruction):
        if ptx_type != "f32":
            raise Unsupported(f"directed rounding in {instruction}")
        terms = {
            "add": f"{x[0]},1,{x[1]}",
            "sub": f"{x[0]},1,-{x[1]}",
            "mul": f"{x[0]},{x[1]},-0.f",
            "fma": ",".join(x),
        }
        return f"DirectedFma({terms[op]},{direction})"
    if op in OPERATOR:
        return f"({x[0]}{OPERATOR[op]}{x[1]})"
    if op in _LIBM:
        return f"__builtin_{_LIBM[op]}{suffix}({x[0]})"
    if op in ("min", "max"):
        return f"{op.title()}<{int('NaN' in instruction.modifiers)}>({x[0]},{x[1]})"
    if op == "fma":  # A 16-bit result comes from a double, so that it is rounded once.
        return f"__builtin_fma{'f' if ptx_type == 'f32' else ''}({','.join(x)})"
    if op == "copysign":
        return f"__builtin_copysign{suffix}({x[1]},{x[0]})"
    return {
        "neg": f"(-{x[0]})",
        "ex2": f"Exp2({x[0]})",
        "rcp": f"(1/{x[0]})",
        "rsqrt": f"(1/__builtin_sqrt{suffix}({x[0]}))",
    }[op]


def _integer(instruction: Instruction, ptx_type: str, bits: list[str]) -> str:
    op, modifiers = instruction.opcode, instruction.modifiers
    size = width(ptx_type)
    x = [decode(ptx_type, argument) for argument in bits]
    if "sat" in modifiers:
        raise Unsupported(str(instruction))
    if op in ("mul", "mad", "madc"):
        if "hi" in modifiers:
            double = f"{ptx_type[0]}{128 if size == 64 else 64}"
            product = f"(u64)(({double}){x[0]}*{x[1]}>>{size})"
        else:
            product = f"((u64){x[0]}*(u64){x[1]})"
        if op == "mul":
            return product
        op, bits = op.replace("mad", "add"), [product, bits[2]]
    if op in ("addc", "subc") or "cc" in modifiers:
        carries = f"{int(op.endswith('c'))},{int('cc' in modifiers)}"
        return f"{op[:3].title()}Carry<u{size},{carries}>({bits[0]},{bits[1]},carry)"
    if op in ("div", "rem"):
        return f"{op.title()}({x[0]},{x[1]})"
    if op in OPERATOR:
        return f"({bits[0]}{OPERATOR[op]}{bits[1]})"
    if op in ("min", "max"):
        return f"({x[0]}{'<' if op == 'min' else '>'}{x[1]}?{x[0]}:{x[1]})"
    if op == "vmax4":
        if set(instruction.types) != {"s32"}:
            raise Unsupported(str(instruction))
        pairs = {at: [f"(s8)({word}>>{at})" for word in bits[:2]] for at in range(0, 32, 8)}
        return (
            "("
            + "|".join(f"(u32)(u8)({a}>{b}?{a}:{b})<<{at}" for at, (a, b) in pairs.items())
            + ")"
        )
    if op == "shf":
        flags = f"{int('l' in modifiers)},{int('wrap' in modifiers)}"
        return f"FunnelShift<{flags}>({','.join(bits)})"
    if op == "bfind":
        return f"FindBit({x[0]},{int('shiftamt' in modifiers)})"
    if op == "not":
        return f"({'!' if ptx_type == 'pred' else '~'}{x[0]})"
    helper = {
        "shl": "ShiftLeft",
        "shr": "ShiftRight",
        "bfe": "ExtractBits",
        "bfi": "InsertBits",
        "prmt": "PermuteBytes",
        "neg": "-",
        "abs": "Abs",
        "popc": "__builtin_popcountll",
        "clz": "LeadingZeros",
        "brev": "ReverseBits",
    }[op]
    return f"({helper}({','.join([x[0], *bits[1:]])}))"


def _convert(instruction: Instruction, arguments: list[str]) -> str:
    to, source = instruction.types
    value = decode(source, arguments[0])
    if to.endswith("x2"):
        return pack(encode(to[:-2], decode(source, arguments[1])), encode(to[:-2], value))
    for modifier in instruction.modifiers:
        if modifier in _TO_INTEGER:
            value = f"__builtin_{_TO_INTEGER[modifier]}{'' if source == 'f64' else 'f'}({value})"
    saturates = "sat" in instruction.modifiers
    if not is_real(to):
        if is_real(source):
            return f"RealToInteger<{to}>({value})"
        return f"ClampTo<{to}>({value})" if saturates else f"({to}){value}"
    if direction := direction_of(instruction):
        if to != "f32" or source in ("s64", "u64"):
            raise Unsupported(f"directed rounding in {instruction}")
        value = f"Directed({value},0,{direction})"
    if not is_real(source):
        value = f"({'f32' if to == 'f32' else 'f64'}){value}"
    return encode(to, f"Clamp01({value})" if saturates else value)
