"""Just enough of C++'s shape for the audit: functions, brackets and argument lists.

Nothing is preprocessed, so both branches of an #if are seen, and no header is needed.
"""

import re
from dataclasses import dataclass

_NOISE = re.compile(
    r'//[^\n]*|/\*.*?\*/|R"(\w*)\(.*?\)\1"|"(?:\\.|[^"\\\n])*"|(?<!\w)\'(?:\\.|[^\'\\\n])+\'', re.S
)
_DIRECTIVE = re.compile(r"^[ \t]*#[ \t]*(\w*)(?:[^\n]*\\\n)*[^\n]*", re.M)
_TEMPLATE = re.compile(r"\btemplate\s*<")
_CLASS = re.compile(r"\b(?:struct|class|union)\s+(?:\w+::)*(\w+)[^()=]*$")
_CALLABLE = re.compile(r"((?:\w+\s*::\s*)*(?:operator\s*(?:\(\)|[^\w\s(]+)|~?\w+))\s*\(")
_ATTRIBUTE = re.compile(r"__\w+__|decltype|noexcept|alignas|(TF|ABSL)_\w*(LOCK|GUARDED)\w*")
_CLOSER = {"(": ")", "[": "]", "{": "}", "<": ">"}


def _blank(match: re.Match[str]) -> str:
    return re.sub(r"[^\n]", " ", match[0])


def _blank_noise(match: re.Match[str]) -> str:
    """Keeps line continuations, because a comment can span lines inside a macro."""
    return re.sub(r"[^\n\\]|\\(?!\n)", " ", match[0])


def closing(text: str, start: int) -> int:
    """Returns the position of the bracket that closes the one at start, or the text's end."""
    opener, depth = text[start], 0
    for match in re.compile(rf"[\{opener}\{_CLOSER[opener]}]").finditer(text, start):
        depth += 1 if match[0] == opener else -1
        if depth == 0:
            return match.start()
    return len(text)


def expression(text: str, start: int) -> str:
    """Returns the text from start to the next comma, semicolon or unmatched closing bracket."""
    position = start
    while position < len(text) and text[position] not in ",;)]}":
        if text[position] in "([{":
            position = closing(text, position)
        elif text[position] == "<" and re.match(r"\w<[^<=]", text[position - 1 : position + 2]):
            end = closing(text, position)
            if ";" not in text[position:end] and end < len(text):
                position = end
        position += 1
    return text[start:position]


def arguments(text: str, start: int) -> list[str]:
    """Splits the list whose opening bracket is at start."""
    inside, parts, position = text[start + 1 : closing(text, start)], [], 0
    while position < len(inside):
        part = expression(inside, position)
        parts.append(" ".join(part.split()))
        position += len(part) + 1
    return parts


def _without_angles(text: str) -> str:
    while (shorter := re.sub(r"(?<!operator)<[^<>]*>", "", text)) != text:
        text = shorter
    return text


@dataclass
class Scope:
    """A function, a class, a macro, or some other pair of braces outside all functions."""

    kind: str
    name: str
    start: int  # of the heading
    body: int
    end: int
    parent: "Scope | None"
    template_parameters: list[str]

    @property
    def qualified_name(self) -> str:
        if self.parent and self.parent.kind == "class":
            return f"{self.parent.qualified_name}::{self.name}"
        return self.name


def _open_scope(text: str, start: int, brace: int, parent: Scope | None) -> Scope:
    heading, parameters = text[start:brace], []
    for match in _TEMPLATE.finditer(heading):
        listed = arguments(heading, match.end() - 1)
        parameters += [re.split(r"\W+", item.split("=")[0].strip())[-1] for item in listed]
    heading = _without_angles(heading)
    kind, name = "other", ""
    if named := _CLASS.search(heading):
        kind, name = "class", named[1]
    elif not re.search(r"\bnamespace\b[^()]*$", heading):
        # The last call before any initialiser list: earlier ones are macros with no semicolon.
        heading, position = re.split(r"(?<=\))\s*(?::(?!:)|->)", heading)[0], 0
        while call := _CALLABLE.search(heading, position):
            if not _ATTRIBUTE.fullmatch(call[1]):
                kind, name = "function", "".join(call[1].split())
            position = closing(heading, call.end() - 1)
    return Scope(kind, name, start, brace, len(text), parent, parameters)


class Source:
    """One file. `text` is its code, with comments, strings and directives blanked in place."""

    def __init__(self, raw: str) -> None:
        code = _NOISE.sub(_blank_noise, raw)
        self.scopes: list[Scope] = []
        self._find_scopes(code)
        self.text = _DIRECTIVE.sub(self._keep_macro_body, code).replace("\\\n", " \n")

    def _keep_macro_body(self, match: re.Match[str]) -> str:
        head = re.match(r"\s*#\s*define\s+(\w+)(\([^)]*\))?", match[0])
        if not head:
            return _blank(match)
        if not self.function_at(match.start()):
            start, end = match.span()
            self.scopes.append(Scope("function", head[1], start, start, end, None, []))
        return _blank(head) + match[0][head.end() :]

    def _find_scopes(self, code: str) -> None:
        text = _DIRECTIVE.sub(_blank, code)
        events = [(m.start(), m[1]) for m in _DIRECTIVE.finditer(code)]
        events += [(m.start(), m[0]) for m in re.finditer(r"[{};()]", text)]
        # The open brackets. None stands for a parenthesis, or a brace inside a function.
        stack: list[Scope | None] = []
        branches: list[list[Scope | None]] = []
        start = 0
        for position, event in sorted(events):
            outside = not stack or (stack[-1] is not None and stack[-1].kind != "function")
            if event in ("if", "ifdef", "ifndef"):
                branches.append(stack.copy())
            elif event in ("else", "elif") and branches:
                stack = branches[-1].copy()  # Each branch may open the same bracket.
            elif event == "endif" and branches:
                branches.pop()
            elif event == "{" and outside:
                self.scopes.append(_open_scope(text, start, position, stack[-1] if stack else None))
                stack.append(self.scopes[-1])
                start = position + 1
            elif event in ("{", "("):
                stack.append(None)
            elif event in ("}", ")") and stack and (scope := stack.pop()):
                scope.end, start = position, position + 1
            elif event == ";" and outside:
                start = position + 1

    def function_at(self, position: int) -> Scope | None:
        """Returns the function or macro whose body holds the position."""
        for scope in self.scopes:
            if scope.kind == "function" and scope.body <= position <= scope.end:
                return scope
        return None

    def function_around(self, position: int) -> Scope | None:
        """Like function_at, but the position may also be among the parameters."""
        functions = (scope for scope in self.scopes if scope.kind == "function")
        return self.function_at(position) or next(
            (scope for scope in functions if scope.start <= position < scope.body), None
        )

    def line(self, position: int) -> int:
        return self.text.count("\n", 0, position) + 1

    def statement_end(self, start: int) -> int:
        """Returns where the block or single statement that follows start ends."""
        match = re.compile(r"\s*\{|[^;]*").match(self.text, start)
        assert match
        return closing(self.text, match.end() - 1) if match[0].strip() == "{" else match.end()

    def conditions(self, position: int, function: Scope) -> list[str]:
        """Returns the condition of each `if` that has the position in one of its two branches."""
        found = []
        heads = re.compile(r"\bif\s*(?:constexpr\s*)?\(")
        for head in heads.finditer(self.text, function.body, position):
            close = closing(self.text, head.end() - 1)
            end = self.statement_end(close + 1)
            if other := re.compile(r"\s*else\b(?!\s*if\b)").match(self.text, end + 1):
                end = self.statement_end(other.end())
            if close < position <= end:
                found.append(self.text[head.end() : close])
        return found
