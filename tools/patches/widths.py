"""Decides from declarations whether a type or a count has only 32 bits.

Each question is answered with the cause in words, or with None for 64 bits. A type that can't be
traced gets a cause too: the audit would rather list a doubtful site than miss it.
"""

import re
from dataclasses import dataclass

from . import cpp

_NARROW = r"(?:(?:std::)?u?int(?:16|32)(?:_t)?|unsigned(?: int)?|u?int|short|dim3)"
_WIDE = re.compile(
    r"(std::)?(u?int64(_t)?|s?size_t|ptrdiff_t)|long|(Eigen::)?DenseIndex|Eigen::Index"
)
_CAST = re.compile(
    rf"\b(?:\w+_cast|min|max)<\s*{_NARROW}\s*>\s*\(|(?<![\w>])\({_NARROW}\)|(?<![\w<]){_NARROW}\("
)
_TYPE = r"((?:\w+::)*\w+)"
_NOT_A_TYPE = {"return", "else", "case", "new", "delete", "const", "goto", "typename", "template"}
_NOT_A_COUNT = {"bool", "float", "double"}
_OPERAND = re.compile(r"(?<![\w.:])(?<!->)([A-Za-z_]\w*)\b(?!\s*(?:::|[({])|<)((?:(?:\.|->)\w+)*)")
_TENSOR32 = re.compile(r"TTypes<[^;()]*,\s*int(32)?(_t)?\s*>|Tensor32Bit")
_MAX_DEPTH = 6


def narrowing_cast(text: str) -> str | None:
    for match in _CAST.finditer(text):
        if not match[0].startswith("dim3"):
            return f"cast {match[0].rstrip('(')}"
    return None


@dataclass(frozen=True)
class Declaration:
    type: str
    value: str  # The initialiser, if any.
    position: int


class Widths:
    def __init__(self, source: cpp.Source, narrow_thread_counts: bool) -> None:
        self._source = source
        self._text = source.text
        self._narrow_thread_counts = narrow_thread_counts

    def declaration(self, name: str, position: int) -> Declaration | None:
        """Finds the nearest one in the function, or else one outside all functions."""
        pattern = re.compile(
            rf"{_TYPE}(?:\s+const)?(?:\s*&\s*|\s+)(?:\w+(?: = [^,;()]*)?,\s*)*?"
            rf"{name}\s*(=(?!=)|[;,:()\[{{])"
        )
        function = self._source.function_around(position)
        local = pattern.finditer(self._text, function.start, position + 1) if function else []
        found = [match for match in local if match[1] not in _NOT_A_TYPE]
        if not found and name.endswith("_"):
            found = [
                match
                for match in pattern.finditer(self._text)
                if match[1] not in _NOT_A_TYPE and not self._source.function_around(match.start())
            ]
        if not found:
            return None
        match = found[-1]
        value = cpp.expression(self._text, match.end()) if match[2] in "=({" else ""
        return Declaration(match[1], value.strip(), match.start())

    def of_type(self, name: str, position: int, depth: int = 0) -> str | None:
        name = name.removeprefix("const ").strip()
        if re.fullmatch(_NARROW, name):
            return name
        if _WIDE.fullmatch(name) or name.endswith(" long"):
            return None
        if depth > _MAX_DEPTH:
            return f"{name}, which can't be traced"
        function = self._source.function_around(position)
        if function and (aliases := self._aliases(name, function.start, position)):
            return self._of_alias(name, aliases[-1], depth)
        scope = function
        while scope:
            if name in scope.template_parameters:
                return self._of_template_parameter(name, scope, depth)
            scope = scope.parent
        for alias in reversed(self._aliases(name, 0, position)):
            if not self._source.function_around(alias.start()):
                return self._of_alias(name, alias, depth)
        return f"{name}, which can't be traced"

    def _aliases(self, name: str, start: int, end: int) -> list[re.Match[str]]:
        name = re.escape(name)
        pattern = re.compile(rf"\busing {name}\s*=\s*([^;]+);|\btypedef ([^;]+) {name};")
        return list(pattern.finditer(self._text, start, end))

    def _of_alias(self, name: str, alias: re.Match[str], depth: int) -> str | None:
        target = alias[1] or alias[2]
        if variable := re.fullmatch(r"decltype\((\w+)\)", target):
            if re.search(rf"\(auto {variable[1]}\)", self._text[: alias.start()]):
                return None  # The lambda of DispatchGpuIndexType, which gets both widths.
            cause = self.of_count(variable[1], alias.start(), depth + 1)
        else:
            cause = self.of_type(target, alias.start(), depth + 1)
        return cause and f"{name}, which is {cause}"

    def _of_template_parameter(self, name: str, scope: cpp.Scope, depth: int) -> str | None:
        holds_data = rf"\b{name}\s*(const\s*)?\*|(TTypes|flat|vec|matrix)<(const )?{name}\b"
        if name != "IndexT" and re.search(holds_data, self._text[scope.start : scope.end]):
            return f"{name}, the type of the op's indices, which may be int32"
        place, causes = scope.template_parameters.index(name), []
        for use in re.finditer(rf"\b{re.escape(scope.name)}<", self._text):
            given = cpp.arguments(self._text, use.end() - 1)
            if place < len(given) and not scope.start <= use.start() <= scope.end:
                causes.append(self.of_type(given[place], use.start(), depth + 1))
        if None in causes:
            return None
        if name == "IndexT" and not any(re.fullmatch(_NARROW, cause or "") for cause in causes):
            return None  # The series' convention, and its launch is in another file.
        return f"{name}, which this file never instantiates with 64 bits"

    def of_variable(self, name: str, position: int) -> str | None:
        """Looks at the variable's type alone."""
        found = self.declaration(name, position)
        if not found or found.type in _NOT_A_COUNT:
            return None
        if found.type == "auto":
            return self.of_count(found.value, found.position)
        cause = self.of_type(found.type, found.position)
        return cause and f"`{name}` is {cause}"

    def of_count(self, count: str, position: int, depth: int = 0) -> str | None:
        """Looks at every variable that the count is computed from, and at their initialisers."""
        if cast := narrowing_cast(count):
            return cast
        if depth > _MAX_DEPTH:
            return None
        for operand in _OPERAND.finditer(re.sub(r"\[[^\]]*\]|\.dim\w*\(\w*\)", ".size", count)):
            name, members = operand.groups()
            if members:
                cause = self._of_member(name, members, position)
            else:
                cause = self._of_operand(name, position, depth)
            if cause:
                return cause
        return None

    def _of_operand(self, name: str, position: int, depth: int) -> str | None:
        found = self.declaration(name, position)
        if not found or re.fullmatch(r"k[A-Z]\w*", name) or found.type in _NOT_A_COUNT:
            return None
        constant = re.search(r"const(expr)?\s+$", self._text[: found.position][-20:])
        if constant and (constant[1] or re.fullmatch(r"\d+", found.value)):
            return None
        if found.type != "auto" and (cause := self.of_type(found.type, found.position, depth)):
            return f"`{name}` is {cause}"
        cause = self.of_count(found.value, found.position, depth + 1)
        return cause and f"`{name}` is computed in 32 bits: {cause}"

    def _of_member(self, name: str, members: str, position: int) -> str | None:
        if "virtual_thread_count" in members:
            return "virtual_thread_count is 32-bit" if self._narrow_thread_counts else None
        if function := self._source.function_around(position):
            before = self._text[function.start : position]
            for match in re.finditer(rf"((?:TTypes<[^<>]*>::)?\w+)[\s&*]+{name}\s*[,)=;]", before):
                if _TENSOR32.search(match[1]):
                    return f"`{name}` is a tensor with int indices"
        field = re.split(r"\.|->", members)[-1]
        for match in re.finditer(rf"\b({_NARROW}) {field}\s*[;=]", self._text):
            if field != "size" and not self._source.function_around(match.start()):
                return f"`{name}{members}` is {match[1]}"
        return None
