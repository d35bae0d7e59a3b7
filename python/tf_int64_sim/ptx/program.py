"""Assembles the C++ source of one kernel, to the interface in `kernel_abi.h`."""

from collections.abc import Callable
from functools import partial

from . import flow
from .inlining import InlinedModule
from .statements import ORDERING, Translator, callee, identifier
from .syntax import Function, Instruction, Label, Module, Unsupported, Variable, width

_DYNAMIC_SHARED_ALIGNMENT = 128


class _Layout:
    """Gives variables their offsets in one address space."""

    def __init__(self) -> None:
        self.size = 0
        self._offsets: dict[tuple[str, str], int] = {}

    def place(self, variable: Variable, owner: str = "") -> int:
        key = (owner, variable.name)
        if key not in self._offsets:
            self._offsets[key] = _round_up(self.size, variable.align)
            self.size = self._offsets[key] + variable.size
        return self._offsets[key]


def _round_up(value: int, multiple: int) -> int:
    return -(-value // multiple) * multiple


def register_type(ptx_type: str) -> str:
    return "bool" if ptx_type == "pred" else f"u{width(ptx_type)}"


def _describe_globals(variables: list[Variable]) -> str:
    """A null-terminated table, as `Global` in `kernel_abi.h`."""
    rows = []
    for variable in variables:
        start = variable.initial_bytes()
        text = "".join(f"\\{byte:o}" for byte in start)
        rows.append(f'{{"{variable.name}",{variable.size},"{text}",{len(start)}}},')
    return f'extern "C" const Global globals[]={{{"".join(rows)}{{}}}};'


class Program:
    """The form that runs one thread at a time."""

    _HEADER = "matrices.h"

    def __init__(self, module: InlinedModule, kernel: Function) -> None:
        self._module, self._kernel = module, kernel
        self._parameters, self._shared, self._local = _Layout(), _Layout(), _Layout()
        self._globals: list[Variable] = []
        self._definitions: list[str] = []
        self._translated: set[str] = set()
        self._seen: list[Instruction] = []

    def source(self) -> str:
        kernel = self._kernel
        parameters = "".join(
            f"{{{self._parameters.place(p)},{p.size}}}," for p in kernel.parameters
        )
        run, step, frame_bytes, lanes = self._entry()
        shared = _round_up(self._shared.size, _DYNAMIC_SHARED_ALIGNMENT)
        memory = [item for item in self._seen if flow.touches_global_memory(item)]
        atomic = any(item.opcode in ("atom", "red") for item in memory)
        polls = any(item.opcode == "ld" and ORDERING & set(item.modifiers) for item in memory)
        cooperative = any(item.opcode in flow.COOPERATIVE for item in self._seen)
        doubles = any("f64" in item.types for item in self._seen)
        return "\n".join(
            [
                f'#include "{self._HEADER}"',
                f"constexpr u32 kDynamicShared={shared};",
                *self._definitions,
                run,
                _describe_globals(self._globals),
                f"static const Parameter parameters[]={{{parameters}{{}}}};",
                f'extern "C" const KernelInfo kernel={{{step}<Frame,Run>,parameters,{frame_bytes},'
                f"{_round_up(self._local.size, 16)},kDynamicShared,{kernel.max_threads},"
                f"{int(cooperative)},{int(atomic)},{int(polls)},{int(doubles)},{lanes}}};",
            ]
        )

    def _entry(self) -> tuple[str, str, str, str]:
        """`Frame` and `Run`; the template that steps them; a thread's frame bytes; the lanes."""
        kernel = self._kernel
        slices = flow.time_slices(kernel)
        meetings = {
            at
            for at, item in enumerate(kernel.body)
            if isinstance(item, Instruction) and item.opcode in flow.COOPERATIVE
        }
        saved = flow.surviving_registers(kernel, slices | meetings)
        members = "".join(
            f"{register_type(kernel.registers[name])} {identifier(name)};"
            for name in sorted(saved, key=lambda name: (-width(kernel.registers[name]), name))
        )
        if any(item.opcode == "mma" for item in kernel.instructions()):
            members += "Fragments fragments;"
        run = (
            f"struct Frame{{{members}}};\n"
            "SIM_INLINE State Run(Block*__restrict b,Thread*__restrict t,Frame*__restrict f)"
        )
        return run + self._body(kernel, saved, slices), "Step", "sizeof(Frame)", "1"

    def _translator(self, resolve: Callable[[str], str]) -> Translator:
        return Translator(resolve)

    def _define_callees(self, function: Function) -> None:
        instructions = function.instructions()
        self._seen += instructions
        for instruction in instructions:
            if instruction.opcode == "call":
                self._define(callee(instruction))

    def _body(self, function: Function, saved: set[str], slices: set[int]) -> str:
        self._define_callees(function)
        declarations: dict[str, str] = {}
        translator = self._translator(partial(self._resolve, function, saved, declarations))
        lines = [
            f"{identifier(item.name)}:;"
            if isinstance(item, Label)
            else translator.statement(item, time_slice=at in slices)
            for at, item in enumerate(function.body)
        ]
        cases = "".join(f"case {n}:goto resume{n};" for n in range(1, translator.pauses + 1))
        return "\n".join(
            [
                "{u64 sink;bool carry=0;int turns=kTurns;",
                *declarations.values(),
                f"switch(t->resume){{{cases}}}" if cases else "",
                *lines,
                "return kDone;}",
            ]
        )

    def _define(self, name: str) -> None:
        if name in self._translated:
            return
        self._translated.add(name)
        function = self._module.function(name)
        if name == "cudaGraphSetConditional":  # A condition's handle is its address.
            parameters = ",u64 handle,u64 value"
            body = "{Store(Load<u8*>((u8*)handle),Load<u32>((u8*)value));return kDone;}"
        elif function is None:
            # Such as a failed assertion's report. Only a call that is reached stops the run.
            parameters, body = ",...", f'{{b->fault(b,kUnknownCall,(u64)"{name}");return kDone;}}'
        else:
            parameters = "".join(f",u64 {identifier(p.name)}" for p in function.parameters)
            body = self._body(function, set(), set())
        self._definitions.append(
            f"static State {identifier(name)}(Block*b,Thread*t{parameters}){body}"
        )

    def _resolve(
        self, function: Function, saved: set[str], declarations: dict[str, str], name: str
    ) -> str:
        spelled = identifier(name)
        if name in saved:
            return f"f->{spelled}"
        if name in function.registers:
            declarations[name] = f"{register_type(function.registers[name])} {spelled};"
            return spelled
        for parameter in function.parameters:
            if parameter.name == name:
                if function is not self._kernel:
                    return spelled
                return f"(b->parameters+{self._parameters.place(parameter)})"
        variable = function.variables.get(name) or self._module.variables.get(name)
        if variable is None:
            raise Unsupported(f"the operand {name}")
        owner = function.name if name in function.variables else ""
        if variable.space == "param":
            declarations[name] = f"alignas(16) u8 {spelled}[{variable.size}];"
            return f"(u64){spelled}"
        if variable.space == "local":
            return f"(t->local+{self._local.place(variable, owner)})"
        if variable.space == "shared":
            return f"{self._shared.place(variable, owner)}u" if variable.size else "kDynamicShared"
        if variable not in self._globals:
            self._globals.append(variable)
        return f"b->globals[{self._globals.index(variable)}]"


def kernel_source(module: Module, name: str, form: type[Program] = Program) -> str:
    """The source of a library that exports `kernel` and the `globals` that it uses."""
    inlined = InlinedModule(module)
    kernel = inlined.function(name)
    if kernel is None:
        raise Unsupported(f"no kernel named {name}")
    return form(inlined, kernel).source()


def globals_source(module: Module) -> str:
    """The source of a library that exports only `globals`: all of the module's."""
    variables = [v for v in module.variables.values() if v.space != "shared"]
    return f'#include "kernel_abi.h"\nusing namespace sim;\n{_describe_globals(variables)}'
