"""Copies into a kernel the device functions in which a thread meets others or ends.

A thread can pause or end only in the kernel's own body, since it has no stack of its own.
"""

import dataclasses
import functools

from . import flow
from .statements import call_arguments, callee
from .syntax import Function, Instruction, Label, Module, Unsupported, Variable, rename

_ONLY_IN_KERNEL = {*flow.COOPERATIVE, "exit"}


class InlinedModule:
    """A module as one kernel sees it. Each function is parsed once."""

    def __init__(self, module: Module) -> None:
        self._module = module
        self._callers: list[str] = []
        self.function = functools.cache(self._expanded)

    @property
    def variables(self) -> dict[str, Variable]:
        return self._module.variables

    def _expanded(self, name: str) -> Function | None:
        """The function with those calls replaced, or None if the module only declares it."""
        if name in self._callers:
            raise Unsupported(f"the recursive function {name}")
        function = self._module.function(name)
        if function is None:
            return None
        self._callers.append(name)
        items, function.body = function.body, []
        for at, item in enumerate(items):
            if isinstance(item, Instruction) and item.opcode == "call":
                called = self.function(callee(item))
                if called and any(x.opcode in _ONLY_IN_KERNEL for x in called.instructions()):
                    _append(function, item, called, f"$call{at}")
                    continue
            function.body.append(item)
        self._callers.pop()
        return function


def _append(caller: Function, call: Instruction, called: Function, suffix: str) -> None:
    """Adds the called body to the caller's. The suffix makes its names unique there."""
    arguments = call_arguments(call)
    for argument in arguments:  # A parameter is lost in a pause, and local memory is not.
        caller.variables[argument].space = "local"
    names = {x.name: argument for x, argument in zip(called.parameters, arguments, strict=True)}
    names |= {x.name: x.name + suffix for x in called.body if isinstance(x, Label)}
    for name, ptx_type in called.registers.items():
        names[name] = name + suffix
        caller.registers[names[name]] = ptx_type
    for name, variable in called.variables.items():
        # Every call of a function sees the same shared memory.
        names[name] = name if variable.space == "shared" else name + suffix
        caller.variables[names[name]] = dataclasses.replace(variable, name=names[name])

    end = f"{suffix}$end"
    if call.guard:
        otherwise = call.guard[1:] if call.guard[0] == "!" else f"!{call.guard}"
        caller.body.append(Instruction("bra", [], [end], otherwise))
    for item in called.body:
        if isinstance(item, Label):
            caller.body.append(Label(names[item.name]))
            continue
        copy = dataclasses.replace(item)
        rename(copy, names)
        caller.body.append(
            Instruction("bra", [], [end], copy.guard) if item.opcode == "ret" else copy
        )
    caller.body.append(Label(end))
