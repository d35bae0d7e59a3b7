"""Parses the parts of a PTX module that one kernel needs."""

import re
import struct
from dataclasses import dataclass, field
from functools import cached_property


class Unsupported(Exception):
    """The PTX holds something that the simulator does not model."""


TYPE = re.compile(r"pred|[usb](8|16|32|64)|f(16|32|64)|bf16|tf32|(f16|bf16|s16|u16)x2")
NAME = re.compile(r"(?<![\w.$%])[%A-Za-z_$][\w$]*")

_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/|^\s*\.(?:loc|file)\s[^\n]*", re.M | re.S)
_TOKEN = re.compile(r"\s*(?:([{}])|([\w$]+)\s*:(?!:)|([^;]*);)")
_VARIABLE = re.compile(
    r"\.(?P<space>global|const|shared|local|param)\s+(?P<qualifiers>(?:\.\w+\s*(?:\d+\s+)?)+?)\s*"
    r"(?<=\s)(?P<name>[%\w$]+)\s*(?:\[(?P<count>\d*)\])?\s*(?:=\s*\{?(?P<values>[^}]*)\}?)?\s*$"
)
_MODULE_VARIABLE = re.compile(r"^(?:\.\w+\s+)?\.(?:global|const|shared)\s[^;(]*(?=;)", re.M)


def width(ptx_type: str) -> int:
    """Bits in a value of this type. A predicate takes a byte."""
    if ptx_type == "pred":
        return 8
    return 32 if ptx_type.endswith("x2") else int(ptx_type.lstrip("usbft"))


def split(text: str) -> list[str]:
    """Splits a list of operands at the commas outside braces and parentheses."""
    return [part.strip() for part in re.findall(r"\{[^}]*\}|\([^)]*\)|[^,\s][^,]*", text)]


def elements(operand: str) -> list[str]:
    """The members of a `{vector}` or a `(list)`, or the operand alone."""
    return split(operand[1:-1]) if operand[0] in "{(" else [operand]


def literal(text: str) -> int:
    """The bits of a numeric literal."""
    if re.fullmatch(r"0[fFdD][0-9A-Fa-f]+", text):
        return int(text[2:], 16)
    if re.fullmatch(r"-?(0[xX][0-9A-Fa-f]+|0|[1-9]\d*)U?", text):
        return int(text.rstrip("U"), 0) % 2**64
    raise Unsupported(f"the literal {text}")


@dataclass
class Variable:
    """Addressable memory. An `extern` shared array has size 0."""

    name: str
    space: str
    size: int
    align: int
    initializer: str = ""
    element_size: int = 1

    def initial_bytes(self) -> bytes:
        values = (struct.pack("<Q", literal(value)) for value in split(self.initializer))
        return b"".join(value[: self.element_size] for value in values)


@dataclass
class Instruction:
    opcode: str
    modifiers: list[str]
    operands: list[str]
    guard: str | None

    @cached_property
    def types(self) -> list[str]:
        return [modifier for modifier in self.modifiers if TYPE.fullmatch(modifier)]

    def __str__(self) -> str:
        return f"{'.'.join([self.opcode, *self.modifiers])} {', '.join(self.operands)}"


@dataclass
class Label:
    name: str


@dataclass
class Function:
    """A kernel or device function. Names declared in inner scopes are made unique."""

    name: str
    parameters: list[Variable]
    max_threads: int = 1024
    registers: dict[str, str] = field(default_factory=dict)
    variables: dict[str, Variable] = field(default_factory=dict)
    body: list[Instruction | Label] = field(default_factory=list)

    def instructions(self) -> list[Instruction]:
        return [item for item in self.body if isinstance(item, Instruction)]


def _parse_variable(text: str) -> Variable:
    match = _VARIABLE.search(text.strip())
    if not match:
        raise Unsupported(f"the declaration {text.strip()}")
    words = re.findall(r"\w+", match["qualifiers"])
    element = width(next(word for word in words if TYPE.fullmatch(word))) // 8
    # After `.ptr`, an alignment describes the pointee.
    aligned = "align" in words and "ptr" not in words
    align = int(words[words.index("align") + 1]) if aligned else element
    count = 1 if match["count"] is None else int(match["count"] or 0)
    size = element * count
    return Variable(match["name"], match["space"], size, align, match["values"] or "", element)


def _declared_registers(statement: str) -> dict[str, str]:
    match = re.fullmatch(r"\.reg\s*\.(\w+)\s+([^.]*)", statement)
    if not match:
        raise Unsupported(f"the declaration {statement}")
    names = []
    for declared in split(match[2]):
        base, _, count = declared.rstrip(">").partition("<")
        names += [f"{base}{i}" for i in range(int(count))] if count else [base]
    return dict.fromkeys(names, match[1])


def _parse_instruction(statement: str) -> Instruction:
    match = re.fullmatch(r"(?:@(\S+)\s+)?([\w.:]+)\s*(.*)", statement, re.S)
    if not match:
        raise Unsupported(f"the statement {statement}")
    opcode, *modifiers = match[2].split(".")
    return Instruction(opcode, modifiers, split(" ".join(match[3].split())), match[1])


class Module:
    """PTX text, parsed on demand: a module can hold thousands of kernels."""

    def __init__(self, text: str) -> None:
        self._text = _COMMENT.sub("", text)

    @cached_property
    def variables(self) -> dict[str, Variable]:
        parsed = map(_parse_variable, _MODULE_VARIABLE.findall(self._text))
        return {variable.name: variable for variable in parsed}

    def function(self, name: str) -> Function | None:
        """The function's definition, or None if the module only declares it."""
        head = re.search(
            rf"\.(?:entry|func)\s*(\([^)]*\))?\s*{re.escape(name)}(?![\w$])"
            r"\s*(\([^)]*\))?([^{;()]*)\{",
            self._text,
        )
        if not head:
            return None
        declared = [text for group in head.group(1, 2) if group for text in elements(group)]
        function = Function(name, [_parse_variable(text) for text in declared])
        if bound := re.search(r"\.(?:max|req)ntid\s+(\d+)(?:,\s*(\d+))?(?:,\s*(\d+))?", head[3]):
            x, y, z = (int(extent or 1) for extent in bound.groups())
            function.max_threads = x * y * z
        self._parse_body(function, head.end())
        return function

    def _parse_body(self, function: Function, at: int) -> None:
        scopes: list[dict[str, str]] = [{}]
        # A label can be used before it is declared, so names are resolved at the end.
        pending: list[tuple[Instruction, list[dict[str, str]]]] = []

        def declare(name: str) -> str:
            if len(scopes) == 1:
                return name
            return scopes[-1].setdefault(name, f"{name}${at}")

        while scopes:
            token = _TOKEN.match(self._text, at)
            if not token:
                raise Unsupported(f"the unfinished body of {function.name}")
            at = token.end()
            brace, label, statement = token.groups()
            if brace == "{":
                scopes.append({})
            elif brace:
                scopes.pop()
            elif label:
                function.body.append(Label(declare(label)))
            elif statement.startswith(".reg"):
                for name, ptx_type in _declared_registers(statement.strip()).items():
                    function.registers[declare(name)] = ptx_type
            elif statement.startswith(".pragma") or not statement:
                continue
            elif statement.startswith("."):
                variable = _parse_variable(statement)
                variable.name = declare(variable.name)
                function.variables[variable.name] = variable
            else:
                instruction = _parse_instruction(statement.strip())
                function.body.append(instruction)
                if len(scopes) > 1:
                    pending.append((instruction, scopes.copy()))
        for instruction, visible in pending:
            rename(instruction, {old: new for scope in visible for old, new in scope.items()})


def rename(instruction: Instruction, names: dict[str, str]) -> None:
    def renamed(text: str) -> str:
        return NAME.sub(lambda name: names.get(name[0], name[0]), text)

    instruction.operands = [renamed(operand) for operand in instruction.operands]
    instruction.guard = instruction.guard and renamed(instruction.guard)
