"""Finds the launch sites of one file, and says of each why it is 32-bit, if it is."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from . import cpp
from .widths import Widths, narrowing_cast

_CONFIG = re.compile(r"\bGet(?:Gpu|Cuda)(?:([23])D)?LaunchConfig\w*(?=\s*(?:<[^;()]*>\s*)?\()")
_LOOP_MACRO = re.compile(r"\b(?:GPU|CUDA)_\w+_KERNEL_LOOP(?=\s*\()")
_GRID_RANGE = re.compile(r"\b(?:Gpu|GpuSmall|Cuda)GridRange[XYZ](?:<([^()]*)>)?(?=\s*\()")
_BLOCK_INDEX = re.compile(r"\b(?:blockIdx\.|hipBlockIdx_)[xyz]\b")
_TO_32_BIT = re.compile(r"\bTo32Bit(?:Const)?(?=\s*[<(])")
_LAUNCH = re.compile(r"\b(?:Gpu|Cuda)Launch(?:Indexed)?Kernel(?=\s*\()|>>>(?=\(\w)(?<=[\w) ]>>>)")
_SIZE_TEST = re.compile(r"(?i)int32_?max|INT_MAX|<int(32)?(_t)?>::(max|highest)|32_?bit")

# A file that has none of these has no site.
MARKERS = (b"Launch", b"_KERNEL_LOOP", b"GridRange", b"lockIdx", b"To32Bit", b"<<<")
KINDS = ("launch config", "loop macro", "grid range", "blockIdx", "To32Bit", "launch arguments")


@dataclass(frozen=True)
class Site:
    kind: str
    path: str
    function: str
    line: int
    cause: str | None  # Why it is 32-bit. None if it is not.

    @property
    def key(self) -> str:
        return f"{self.path}:{self.function}"


@dataclass(frozen=True)
class Helpers:
    """What is 32-bit in a tree's own launch helpers."""

    narrow_configs: frozenset[str]
    narrow_macros: frozenset[str]
    narrow_thread_counts: bool

    @staticmethod
    def read(launch_config: str, kernel_helper: str) -> "Helpers":
        """Takes the text of gpu_launch_config.h and of gpu_kernel_helper.h."""
        header = cpp.Source(launch_config).text
        configs = set(
            re.findall(r"\b(Get\w+LaunchConfig\w*)\(\s*(?:const )?int(?:32\w*)? ", header)
        )
        configs |= {name.replace("Gpu", "Cuda") for name in configs}
        bodies = dict(
            re.findall(r"#define (\w+_KERNEL_LOOP)\(.*?\)(.*)", kernel_helper.replace("\\\n", " "))
        )
        macros = {name for name, body in bodies.items() if re.search(r"\bint(32\w*)?\b", body)}
        macros |= {name for name, body in bodies.items() if any(m in body for m in macros)}
        counts = re.search(r"struct GpuLaunchConfig \{[^}]*\bint virtual_thread_count", header)
        return Helpers(frozenset(configs), frozenset(macros), bool(counts))


class _Scanner:
    def __init__(self, raw: str, helpers: Helpers) -> None:
        self.source = cpp.Source(raw)
        self.text = self.source.text
        self.helpers = helpers
        self.widths = Widths(self.source, helpers.narrow_thread_counts)

    def _arguments(self, match: re.Match[str]) -> list[str]:
        return cpp.arguments(self.text, self.text.index("(", match.end()))

    def statement_before(self, position: int) -> str:
        before = re.sub(r"\{\w*\}|\{$", "()", self.text[max(position - 400, 0) : position])
        return re.split(r"[;{}]", before)[-1]

    def config(self, match: re.Match[str], _: cpp.Scope) -> str | None:
        if match[0] in self.helpers.narrow_configs:
            return f"this tree's {match[0]} takes an int"
        counts = self._arguments(match)[: int(match[1] or 1)]
        return self.widths.of_count(", ".join(counts), match.start())

    def loop_macro(self, match: re.Match[str], _: cpp.Scope) -> str | None:
        if match[0] in self.helpers.narrow_macros:
            return f"this tree's {match[0]} counts in int"
        index, count, *_axis = [*self._arguments(match), "", ""]
        body = cpp.closing(self.text, self.text.index("(", match.end())) + 1
        return self.widths.of_count(count, match.start()) or self._copied_to_int(index, body)

    def grid_range(self, match: re.Match[str], _: cpp.Scope) -> str | None:
        start = match.start()
        if match[1] and (cause := self.widths.of_type(match[1], start)):
            return f"the range is {cause}"
        if cause := self.widths.of_count("".join(self._arguments(match)), start):
            return cause
        before = self.statement_before(start)
        loop = re.search(r"for \((?:const )?([\w: ]+?)&? (\w+) :[\s\w:]*$", before)
        if not loop:
            return None
        if loop[1] != "auto" and (cause := self.widths.of_type(loop[1], start)):
            return f"`{loop[2]}` is {cause}"
        header = self.text.rindex("for (", 0, start) + len("for ")
        return self._copied_to_int(loop[2], cpp.closing(self.text, header) + 1)

    def _copied_to_int(self, index: str, body: int) -> str | None:
        """A 64-bit loop is no use if its body goes on in an int. A remainder is small."""
        assignments = re.compile(rf"\b(\w+) =\s([^;]*\b{re.escape(index)}\b[^;]*);")
        for match in assignments.finditer(self.text, body, self.source.statement_end(body)):
            value = re.sub(r"\[[^\]]*\]|\w*[lL]dg\([^;]*\)", "", match[2])
            found = self.widths.declaration(match[1], match.end(1) + 1)
            if not found or "%" in value or not re.search(rf"\b{re.escape(index)}\b", value):
                continue
            if self.widths.of_type(found.type, found.position) == found.type:
                return f"`{index}` is stored in {found.type} `{match[1]}`"
        return None

    def block_index(self, match: re.Match[str], function: cpp.Scope) -> str | None:
        before = self.statement_before(match.start())
        if target := re.search(r"(\w+)\s*[-+]?=(?!=)", before):
            if cause := self.widths.of_variable(target[1], match.start()):
                return cause
            before = before[target.end() :]
        value = before + self.text[match.start() : self.text.find(";", match.start())]
        if cast := narrowing_cast(value):
            return cast
        left = re.search(r"(?<![.\w])(?<!\* )(\w+) \* $", before)
        right = re.compile(r" \* (\w+)\b(?!\.)").match(self.text, match.end())
        factor = left or (None if before.endswith("* ") else right)
        if factor and (cause := self.widths.of_variable(factor[1], match.start())):
            return f"it is multiplied in 32 bits: {cause}"
        # blockIdx.x * blockDim.x is an unsigned product. Only a striding kernel's grid is small.
        strides = "gridDim" in self.text[function.body : function.end]
        product = re.search(r"blockIdx\.(\w) \* blockDim\.\1|blockDim\.(\w) \* blockIdx\.\2", value)
        if product and not strides and "x" in product.groups():
            return f"{product[0]} is computed in 32 bits"
        return None

    def to_32_bit(self, match: re.Match[str], function: cpp.Scope) -> str | None:
        if any(map(_SIZE_TEST.search, self.source.conditions(match.start(), function))):
            return None
        return "no test of the size encloses it"

    def launch(self, match: re.Match[str], _: cpp.Scope) -> str | None:
        return narrowing_cast(", ".join(self._arguments(match)))


def find(path: str, raw: str, helpers: Helpers) -> Iterator[Site]:
    """Yields the sites of one file."""
    patterns = (_CONFIG, _LOOP_MACRO, _GRID_RANGE, _BLOCK_INDEX, _TO_32_BIT, _LAUNCH)
    if not any(pattern.search(raw) for pattern in patterns):
        return
    scan = _Scanner(raw, helpers)
    judges: tuple[Callable[[re.Match[str], cpp.Scope], str | None], ...] = (
        scan.config,
        scan.loop_macro,
        scan.grid_range,
        scan.block_index,
        scan.to_32_bit,
        scan.launch,
    )
    for kind, pattern, judge in zip(KINDS, patterns, judges, strict=True):
        for match in pattern.finditer(scan.text):
            function = scan.source.function_at(match.start())
            if match[0] == ">>>" and "<<<" not in scan.statement_before(match.start()):
                continue
            # Outside a function it is a declaration, and inside a helper it is that helper's own
            # definition: the sites are their callers.
            if not function or any(helper.match(function.name + "(") for helper in patterns):
                continue
            line = scan.source.line(match.start())
            yield Site(kind, path, function.qualified_name, line, judge(match, function))
