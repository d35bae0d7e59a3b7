"""Changes what another package's function does.

The function object stays the same and gets other code, so gradient registries, dispatch tables and
earlier imports all see the change. Fixes compose: each works on the code that the last one left.
"""

import ast
import copy
import functools
import importlib
import inspect
import itertools
import linecache
import re
import sys
import textwrap
import weakref
from collections.abc import Callable, Mapping
from types import CodeType, FunctionType
from typing import Any

from . import empty, replicas, wide

_serial_numbers = itertools.count()
_stock_code: weakref.WeakKeyDictionary[FunctionType, CodeType] = weakref.WeakKeyDictionary()


class Unfit(Exception):
    """A function is not what its correction expects. The message says how."""


class Fix:
    """`module` may name several, with spaces between, of which a release has one."""

    def __init__(self, module: str, name: str) -> None:
        self.module, self.name = module, name
        #: The function's code before any fix, once this one has been applied.
        self.stock: CodeType | None = None
        self._number = next(_serial_numbers)
        #: It is added to the file name of the corrected code.
        self._mark = f"<tf_int64:{name}:{self._number}>"

    def __repr__(self) -> str:
        return f"{self.module.split()[0]}.{self.name}"

    def moved_to(self, package: str) -> "Fix":
        """The same fix, for the same code under another package's name."""
        moved = copy.copy(self)
        moved.module = " ".join(f"{package}.{x.partition('.')[2]}" for x in self.module.split())
        moved.stock = None
        return moved

    def function(self) -> Any:
        for module in self.module.split():
            try:
                owner: Any = importlib.import_module(module)
                return inspect.unwrap(functools.reduce(getattr, self.name.split("."), owner))
            except (AttributeError, ModuleNotFoundError):
                continue
        raise Unfit("this release has no such function")

    def is_applied(self) -> bool:
        return self._mark in self.function().__code__.co_filename

    def apply(self) -> None:
        """Raises Unfit, and changes nothing, if it can't be applied. It does nothing twice."""
        if self.is_applied():
            return
        function = self.function()
        before = function.__code__
        function.__code__ = _compile(self._definition(function), before, self._mark)
        self.stock = _stock_code.setdefault(function, before)

    def _definition(self, function: FunctionType) -> str:
        """The new source. The names that it needs are added to the function's module."""
        raise NotImplementedError


class Wrapper(Fix):
    """Has `around` called in the function's place, with the stock function before its arguments.

    Every parameter that can be positional is passed so, also one that takes its default.
    """

    def __init__(self, module: str, name: str, around: Callable[..., Any]) -> None:
        super().__init__(module, name)
        self._around = around

    def _definition(self, function: FunctionType) -> str:
        code = function.__code__
        stock = FunctionType(
            code, function.__globals__, None, function.__defaults__, function.__closure__
        )
        stock.__kwdefaults__ = function.__kwdefaults__
        found = inspect.getargs(code)
        positional, named = found.args[: code.co_argcount], found.args[code.co_argcount :]
        try:
            inspect.signature(self._around).bind(stock, *positional, **dict.fromkeys(named))
        except TypeError as error:
            raise Unfit(f"its parameters have changed: {error}") from None
        more = [f"*{found.varargs}"] if found.varargs else []
        options = [f"**{found.varkw}"] if found.varkw else []
        taken = [*positional, *(more or ["*"] * bool(named)), *named, *options]
        given = [*positional, *more, *(f"{name}={name}" for name in named), *options]
        hook = f"_tf_int64_{self._number}"
        function.__globals__[hook] = functools.partial(self._around, stock)
        # The new code must have the old one's free variables.
        uses_closure = "".join(f"    if False: {name}\n" for name in code.co_freevars)
        call = f"    return {hook}({', '.join(given)})"
        return f"def {code.co_name}({', '.join(taken)}):\n{uses_closure}{call}"


def wraps(fixes: list[Fix], module: str, *names: str) -> Callable[[Callable[..., Any]], Any]:
    """A decorator that adds a Wrapper of each of these functions to `fixes`."""

    def add(around: Callable[..., Any]) -> Any:
        fixes.extend(Wrapper(module, name, around) for name in names)
        return around

    return add


class Edit(Fix):
    """Replaces expressions inside the function, or puts a statement `first` in it.

    It is for a fault in the middle of a long function, which a wrapper could cure only by a copy of
    that function, and for the eager calls to which a wrapper would add over 2%.

    `edits` maps text, as `ast.unparse` writes it, to its replacement. A replacement has `{}` for
    the text that it replaces, and `_wide`, `_empty` and `_replicas` for those modules. It may use
    further `names`. Edits of a function must come before its wrappers, which hide its text.
    """

    def __init__(
        self,
        module: str,
        name: str,
        edits: Mapping[str, str] = {},
        *,
        first: str = "",
        names: Mapping[str, object] = {},
    ) -> None:
        super().__init__(module, name)
        self.edits, self._first = edits, first
        self._names = {"_wide": wide, "_empty": empty, "_replicas": replicas, **names}

    def _definition(self, function: FunctionType) -> str:
        definition = _parsed(function.__code__)
        definition.decorator_list = []
        has_docstring = ast.get_docstring(definition, clean=False) is not None
        definition.body[:has_docstring] = ast.parse(self._first).body
        text = _unparsed(definition)
        if missing := [old for old in self.edits if old not in text]:
            raise Unfit(f"it has no `{missing[0]}`")
        for old, new in self.edits.items():
            text = text.replace(old, new.replace("{}", old))
        function.__globals__.update(self._names)
        return text


def _unparsed(definition: ast.FunctionDef) -> str:
    """As Python 3.11 writes it. 3.10 has a space in `lambda :`, and brackets a tuple of targets."""
    text = ast.unparse(definition)
    if sys.version_info < (3, 11):
        text = re.sub(r"(?m)^( *)\((\w+(?:, \w+)+)\) = ", r"\1\2 = ", text)
        text = text.replace("lambda :", "lambda:")
    return text


def _parsed(code: CodeType) -> ast.FunctionDef:
    source = _source(code)
    try:
        # A method may hold a string with lines further left than its own, so it can't be dedented.
        tree = ast.parse(f"if 1:\n{source}" if source[0].isspace() else source)
    except SyntaxError:
        raise Unfit("its source has changed since it was loaded") from None
    definition = next((x for x in ast.walk(tree) if isinstance(x, ast.FunctionDef)), None)
    if definition is None or definition.name != code.co_name:
        raise Unfit("its source has changed since it was loaded")
    return definition


def _source(code: CodeType) -> str:
    """As `inspect.getsource`, which would take most of the import's time."""
    lines = linecache.getlines(code.co_filename)
    first, end = code.co_firstlineno - 1, max(line or 0 for _, _, line in code.co_lines())
    if len(lines) < end:
        raise Unfit("its source is not installed")
    inside = " " * (len(lines[first]) - len(lines[first].lstrip()) + 1)
    while end < len(lines) and (lines[end].startswith(inside) or lines[end].isspace()):
        end += 1
    return "".join(lines[first:end])


def _compile(definition: str, stock: CodeType, mark: str) -> CodeType:
    """The function's code, with the same free variables as `stock`."""
    body = textwrap.indent(f"global {stock.co_name}\n{definition}\n", "    ")
    source = f"def _({', '.join(stock.co_freevars)}):\n{body}"
    # AutoGraph and tracebacks read the source by this name.
    name = stock.co_filename + mark
    linecache.cache[name] = (len(source), None, source.splitlines(keepends=True), name)
    try:
        code = compile(source, name, "exec", dont_inherit=True)
    except SyntaxError as error:
        raise Unfit(f"the corrected source is not Python: {error}") from None
    for _ in range(2):
        code = next(item for item in code.co_consts if isinstance(item, CodeType))
    if sys.version_info >= (3, 11):
        code = code.replace(co_qualname=stock.co_qualname)
    return code
