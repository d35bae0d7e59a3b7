"""Vector expressions, to `lanes.h`, for the common forms of PTX's arithmetic.

A value is a list of expressions for its bits: one for up to 32 bits, and two halves for 64. A form
that is not here raises KeyError, and then runs one lane at a time.
"""

from .arithmetic import OPERATOR, direction_of, is_real
from .syntax import Instruction, width

Value = list[str]

_INTEGER_TESTS = {how: f"k{how.title()}" for how in ("eq", "lt", "le", "ne", "ge", "gt")}
_INTEGER_TESTS |= {"lo": "kLt", "ls": "kLe", "hs": "kGe", "hi": "kGt"}
_REAL_TESTS = {how: f"{how.upper()}_OQ" for how in ("eq", "lt", "le", "gt", "ge")} | {
    "ne": "NEQ_OQ",
    "equ": "EQ_UQ",
    "neu": "NEQ_UQ",
    "ltu": "NGE_UQ",
    "leu": "NGT_UQ",
    "gtu": "NLE_UQ",
    "geu": "NLT_UQ",
    "nan": "UNORD_Q",
    "num": "ORD_Q",
}
_TO_INTEGER = {"rni": 0, "rmi": 1, "rpi": 2, "rzi": 3}


def _size(ptx_type: str) -> int:
    return max(width(ptx_type), 32)


def decode(ptx_type: str, bits: str) -> str:
    """The vector of values that `bits` stands for. Narrow types widen to 32 bits."""
    size = _size(ptx_type)
    if ptx_type in ("f16", "bf16"):
        return f"DecodeLanes_{ptx_type}({bits})"
    if is_real(ptx_type):
        return f"Vf{size}({bits})"
    vector, spare = f"V{'s' if ptx_type[0] == 's' else 'u'}{size}", size - width(ptx_type)
    return f"({vector}(({bits})<<{spare})>>{spare})" if spare else f"{vector}({bits})"


def encode(ptx_type: str, value: str) -> str:
    if ptx_type in ("f16", "bf16"):
        return f"EncodeLanes_{ptx_type}({value})"
    return f"Vu{_size(ptx_type)}({value})"


def widen(bits: str, signed: bool) -> Value:
    return [f"Widen<{half},{int(signed)}>(Vu32({bits}))" for half in (0, 1)]


def narrow(value: Value, word: int = 0) -> str:
    return f"Word({value[0]},{value[1]},{word})"


def choose(mask: str, chosen: Value, other: Value) -> Value:
    return [
        f"Choose(Mask({mask}>>kLanes/2*{half}),{a},{b})"
        for half, (a, b) in enumerate(zip(chosen, other, strict=True))
    ]


def compare(how: str, ptx_type: str, left: Value, right: Value) -> str:
    """The mask of the lanes for which the comparison holds."""
    test = f"_CMP_{_REAL_TESTS[how]}" if is_real(ptx_type) else _INTEGER_TESTS[how]
    masks = [
        f"Compare<{test}>({decode(ptx_type, a)},{decode(ptx_type, b)})"
        for a, b in zip(left, right, strict=True)
    ]
    return masks[0] if len(masks) == 1 else f"JoinMasks({masks[0]},{masks[1]})"


def pack(low: str, high: str) -> str:
    return f"(({low}&0xffff)|{high}<<16)"


def argument_types(instruction: Instruction) -> list[str]:
    """The type that each of an instruction's arguments has, and perhaps some more."""
    op, ptx_type = instruction.opcode, instruction.types[-1]
    if op in ("shl", "shr"):
        return [ptx_type, "u32"]
    if op == "selp":
        return [ptx_type, ptx_type, "pred"]
    if "wide" in instruction.modifiers:
        return [ptx_type, ptx_type, f"u{2 * width(ptx_type)}"]
    return [ptx_type] * 4


def expression(instruction: Instruction, arguments: list[Value]) -> Value:
    op, ptx_type = instruction.opcode, instruction.types[-1]
    if op == "cvt":
        return _convert(instruction, arguments)
    if op == "selp":
        return choose(arguments[2][0], *arguments[:2])
    if ptx_type == "pred":
        first, last = arguments[0][0], arguments[-1][0]
        return [f"Mask(~{first})" if op == "not" else f"Mask({first}{OPERATOR[op]}{last})"]
    if ptx_type.endswith("x2"):
        low, high = (
            _part(instruction, ptx_type[:-2], [f"({bits}>>{shift})" for (bits,) in arguments])
            for shift in (0, 16)
        )
        return [pack(low, high)]
    if "wide" in instruction.modifiers:
        return _wide_product(ptx_type, arguments)
    if op in ("shl", "shr") and width(ptx_type) == 64:
        arguments = [arguments[0], widen(arguments[1][0], signed=False)]
    return [_part(instruction, ptx_type, list(bits)) for bits in zip(*arguments, strict=True)]


def _wide_product(ptx_type: str, arguments: list[Value]) -> Value:
    a, b = (decode(ptx_type, value[0]) for value in arguments[:2])
    product = [f"Vu32({a}*{b})"]
    if width(ptx_type) == 32:
        vector = f"V{ptx_type[0]}64"
        pairs = zip(widen(a, signed=False), widen(b, signed=False), strict=True)
        product = [f"Vu64(MulLowWords({vector}({x}),{vector}({y})))" for x, y in pairs]
    for addend in arguments[2:]:
        product = [f"({x}+{y})" for x, y in zip(product, addend, strict=True)]
    return product


def _part(instruction: Instruction, ptx_type: str, bits: list[str]) -> str:
    if instruction.opcode == "set":
        holds = compare(instruction.modifiers[0], ptx_type, bits[:1], bits[1:])
        result = instruction.types[0].removesuffix("x2")
        true = {"f16": 0x3C00, "bf16": 0x3F80, "f32": 0x3F800000}.get(result, 2**32 - 1)
        return {16: f"Choose({holds},Splat32({true}u),Vu32{{}})"}[width(ptx_type)]
    if not is_real(ptx_type):
        return encode(ptx_type, _integer(instruction, ptx_type, bits))
    value = _real(instruction, ptx_type, [decode(ptx_type, argument) for argument in bits])
    if "sat" in instruction.modifiers:
        value = {32: f"Clamp01Lanes({value})"}[_size(ptx_type)]
    return encode(ptx_type, value)


def _real(instruction: Instruction, ptx_type: str, x: list[str]) -> str:
    op = "fma" if instruction.opcode == "mad" else instruction.opcode
    size, a, b = _size(ptx_type), x[0], x[min(1, len(x) - 1)]
    sign = "(1ul<<63)" if size == 64 else "(1u<<31)"
    if direction := direction_of(instruction):
        one = "(Vf32{}+1)"
        terms = {"add": f"{a},{one},{b}", "sub": f"{a},{one},-{b}", "fma": ",".join(x)}
        terms["mul"] = f"{a},{b},Vf32(Splat32({sign}))"
        return f"DirectedFmaLanes<{direction}>({terms[op]})"
    if op in OPERATOR:
        return f"({a}{OPERATOR[op]}{b})"
    if op in ("min", "max"):
        return f"{op.title()}Lanes<{int('NaN' in instruction.modifiers)}>({a},{b})"
    return {
        "fma": f"{'FmaToOdd' if width(ptx_type) == 16 else 'FmaLanes'}({','.join(x)})",
        "neg": f"(-{a})",
        "abs": f"AbsLanes({a})",
        "copysign": f"Vf{size}((Vu{size}({a})&{sign})|(Vu{size}({b})&~{sign}))",
        "ex2": f"Exp2Lanes({a})",
        "rcp": f"(1/{a})",
        "sqrt": f"SqrtLanes({a})",
        "rsqrt": f"(1/SqrtLanes({a}))",
    }[op]


def _integer(instruction: Instruction, ptx_type: str, bits: list[str]) -> str:
    op, modifiers, size = instruction.opcode, instruction.modifiers, _size(ptx_type)
    x = [decode(ptx_type, argument) for argument in bits]
    signed = ptx_type[0] == "s"
    if {"cc", "sat"} & set(modifiers):
        raise KeyError(op)
    if op in ("mul", "mad"):
        product = f"{bits[0]}*{bits[1]}"
        if "hi" in modifiers:
            product = {
                "u16": f"({x[0]}*{x[1]}>>16)",
                "s16": f"Vu32({x[0]}*{x[1]}>>16)",
                "u32": f"MulHigh32<Vu64>({bits[0]},{bits[1]})",
                "s32": f"MulHigh32<Vs64>({bits[0]},{bits[1]})",
                "u64": f"MulHigh64({bits[0]},{bits[1]})",
            }[ptx_type]
        return "+".join([product, *bits[2:]])
    if op in ("div", "rem"):
        quotient = {32: f"Divide<{int(signed)}>(Vu32({x[0]}),Vu32({x[1]}))"}[size]
        return quotient if op == "div" else f"{bits[0]}-{quotient}*{bits[1]}"
    if op in OPERATOR:
        return f"{bits[0]}{OPERATOR[op]}{bits[1]}"
    if op in ("min", "max"):
        return f"{x[0]}{'<' if op == 'min' else '>'}{x[1]}?{x[0]}:{x[1]}"
    if op == "shl":
        return f"ShiftLanesLeft(Vu{size}({x[0]}),{bits[1]})"
    if op == "shr":
        return f"ShiftLanesRight({x[0]},{bits[1]})"
    if op == "shf" and {"r", "wrap"} <= set(modifiers):
        by = f"({bits[2]}&31)"
        return f"Vu32(ShiftLanesRight({x[0]},{by}))|Vu32(ShiftLanesLeft({x[1]},32-{by}))"
    if op == "prmt":
        selectors = instruction.operands[3]
        if not selectors[0].isdigit() or int(selectors.rstrip("U"), 0) & 0x8888:
            raise KeyError(op)
        sources = [int(selectors.rstrip("U"), 0) >> 4 * i & 7 for i in range(4)]
        return "|".join(
            f"({bits[at // 4]}>>{at % 4 * 8}&255)<<{8 * i}" for i, at in enumerate(sources)
        )
    return {"not": f"~{bits[0]}", "neg": f"-{bits[0]}", "abs": f"{x[0]}<0?-{x[0]}:{x[0]}"}[op]


def _convert(instruction: Instruction, arguments: list[Value]) -> Value:
    to, source = instruction.types
    values = [decode(source, bits) for bits in arguments[0]]
    saturates = "sat" in instruction.modifiers
    if direction_of(instruction) or (saturates and not (is_real(source) and to == "f32")):
        raise KeyError(to)
    if to.endswith("x2"):
        return [pack(encode(to[:-2], decode(source, arguments[1][0])), encode(to[:-2], values[0]))]
    for mode in _TO_INTEGER.keys() & set(instruction.modifiers):
        values = [f"RoundLanes<{_TO_INTEGER[mode]}>({value})" for value in values]
    sizes = _size(source), _size(to)
    if not is_real(source) and not is_real(to):
        if sizes == (32, 64):
            return widen(values[0], source[0] == "s")
        values = [narrow(arguments[0])] if sizes == (64, 32) else values
        return [encode(to, decode(to, encode(to, value))) for value in values]
    if not is_real(to):
        convert = {(32, "s32"): "RealToS32", (32, "u32"): "RealToU32"}[sizes[0], to]
        return [f"{convert}({values[0]})"]
    if not is_real(source):
        # A wider integer would be rounded twice on its way to 16 bits.
        if sizes[0] != sizes[1] or (width(to) == 16 and width(source) > 16):
            raise KeyError(to)
        values = [f"__builtin_convertvector({value},Vf{sizes[0]})" for value in values]
    elif sizes == (32, 64):
        values = [f"ToDoubles<{half}>({values[0]})" for half in (0, 1)]
    elif sizes == (64, 32):
        values = [{"f32": f"ToFloats({values[0]},{values[1]})"}[to]]
    return [encode(to, f"Clamp01Lanes({value})" if saturates else value) for value in values]
