"""The form of a kernel that runs 8 or 16 threads at once, if its threads don't cooperate.

The code runs from top to bottom under `m`, the mask of active lanes. A lane that branches waits at
its label for the code to get there; a branch back takes only its own lanes along.
"""

import re

from . import arithmetic, flow, lane_arithmetic
from .lane_arithmetic import Value, choose, narrow
from .program import Program, register_type
from .statements import Translator, identifier, space_of
from .syntax import Instruction, Label, elements, literal, width


def _storage(ptx_type: str) -> str:
    return "Mask" if ptx_type == "pred" else "Wide" if width(ptx_type) == 64 else "Vu32"


class LockstepProgram(Program):
    _HEADER = "lanes.h"

    def _entry(self) -> tuple[str, str, str, str]:
        kernel = self._kernel
        self._define_callees(kernel)
        self._slices = flow.time_slices(kernel)
        self._lasting = flow.registers_between_blocks(kernel)
        self._declarations: dict[str, str] = {}
        body = self._control()
        # What outlives a block of instructions must also outlive a pause.
        lasting = "".join(
            f"{_storage(kernel.registers[name])} {identifier(name)};"
            for name in sorted(self._lasting)
        )
        waiting = f"Mask waiting[{len(self._stops) + 1}]={{}},resumed;"
        cases = "".join(f"case {at}:m=f->resumed;goto resume{at};" for at in sorted(self._slices))
        run = [
            f"struct Group{{{lasting}{waiting}}};",
            f"using Frame={'Group' if self._slices else 'char'};",
            "SIM_INLINE State Run(Block*__restrict b,Thread*__restrict lead,Frame*frame,Mask m){",
            "Group*__restrict f=frame;" if self._slices else "Group own,*f=&own;",
            "u64 sink;bool carries[kLanes];int turns=kTurns;",
            *self._declarations.values(),
            f"switch(lead->resume){{{cases}}}",
            *body,
            "return kDone;}",
        ]
        return "\n".join(run), "StepInLockstep", "sizeof(Frame)+64", "kLanes"

    def _control(self) -> list[str]:
        """The body. Lanes can wait at each label, and after each branch back."""
        body, labels = self._kernel.body, flow.label_places(self._kernel)
        loops = {
            at
            for at, item in enumerate(body)
            if isinstance(item, Instruction)
            and item.opcode == "bra"
            and labels[item.operands[0]] < at
        }
        self._stops = sorted({*labels.values(), *loops})
        lines = []
        for at, item in enumerate(body):
            skip = f"if(!m)goto stop{next((s for s in self._stops if s > at), len(body))};"
            if isinstance(item, Instruction):
                lines.append(self._statement(item, at, labels, skip))
            if isinstance(item, Label) or at in loops:
                waiting = f"f->waiting[{self._stops.index(at)}]"
                lines.append(f"stop{at}:m|={waiting};{waiting}=0;{skip}run{at}:;")
        return [*lines, f"stop{len(body)}:;"]

    def _statement(self, item: Instruction, at: int, labels: dict[str, int], skip: str) -> str:
        on = f"Mask(m&{self._read(item.guard, 'pred')[0]})" if item.guard else "m"
        if item.opcode in ("ret", "exit"):
            return f"m&=~{on};{skip}"
        if item.opcode != "bra":
            try:
                code = self._at_once(item)
            except KeyError:
                code = self._lane_by_lane(item)
            return f"{{const Mask on={on};{code}}}"
        target = labels[item.operands[0]]
        if target > at:
            return f"f->waiting[{self._stops.index(target)}]|={on};m&=~{on};{skip}"
        pause = f"if(!--turns){{f->resumed=m;lead->resume={at};return kReady;}}resume{at}:"
        return (
            f"if({on}){{f->waiting[{self._stops.index(at)}]|=m&~{on};m={on};"
            f"{pause if at in self._slices else ''}goto run{target};}}"
        )

    def _register(self, name: str) -> Value:
        ptx_type, spelled = self._kernel.registers[name], identifier(name)
        if name in self._lasting:
            spelled = f"f->{spelled}"
        else:
            self._declarations[name] = f"{_storage(ptx_type)} {spelled};"
        return [f"{spelled}.low", f"{spelled}.high"] if width(ptx_type) == 64 else [spelled]

    def _uniform(self, operand: str) -> str:
        """The scalar for an operand that is the same in all lanes. KeyError if it may not be."""
        base, plus, offset = (part.strip() for part in operand.partition("+"))
        variable = self._kernel.variables.get(base)
        if base[0] == "%" and (index := re.fullmatch(r"%(ntid|n?ctaid)\.([xyz])", base)):
            return f"b->{index[1]}[{'xyz'.index(index[2])}]"
        if base[0] in "-0123456789":
            value = f"{literal(base)}ull"
        elif (
            base[0] == "%"
            or base in (*self._kernel.registers, "WARP_SZ")
            or (variable and variable.space in ("param", "local"))
        ):
            raise KeyError(operand)
        else:
            value = self._resolve(self._kernel, set(), {}, base)
        return f"({value}+{literal(offset)}ull)" if plus else value

    def _read(self, operand: str, ptx_type: str) -> Value:
        if operand[0] == "!":
            return [f"Mask(~{self._read(operand[1:], ptx_type)[0]})"]
        wide = width(ptx_type) == 64
        if operand in self._kernel.registers:
            value = self._register(operand)
            if wide and len(value) == 1:
                raise KeyError(operand)
            return value if wide or len(value) == 1 else [narrow(value)]
        if not wide and (index := re.fullmatch(r"%tid\.([xyz])", operand)):
            return [f"ThreadIndex(b,lead,{'xyz'.index(index[1])})"]
        scalar = self._uniform(operand)
        if ptx_type == "pred":
            return [f"Mask({scalar}?kAllLanes:0)"]
        return [f"Splat64({scalar})"] * 2 if wide else [f"Splat32({scalar})"]

    def _write(self, operand: str, value: Value, signed: bool = False) -> str:
        if operand == "_":
            return ""
        register = self._register(operand)
        if len(register) > len(value):
            value = lane_arithmetic.widen(value[0], signed)
        if operand in self._lasting or self._guarded:
            value = choose("on", value, register)
        if len(value) == 1:
            return f"{register[0]}={value[0]};"
        return f"{register[0].removesuffix('.low')}=Wide{{{','.join(value)}}};"

    def _at_once(self, item: Instruction) -> str:
        """The statement for all lanes. KeyError for a form that has none."""
        self._guarded = bool(item.guard)
        op, operands = item.opcode, item.operands
        if op in ("ld", "ldu", "st"):
            return self._access(item)
        if op == "mov" or (op == "cvta" and space_of(item) != "shared"):
            return self._move(item)
        if op not in arithmetic.MODIFIERS:
            raise KeyError(op)
        types = lane_arithmetic.argument_types(item)
        if op == "setp":
            if len(operands) > 3 or "|" in operands[0] or types[0].endswith("x2"):
                raise KeyError(op)
            left, right = (self._read(operand, types[0]) for operand in operands[1:])
            test = lane_arithmetic.compare(item.modifiers[0], types[0], left, right)
            return self._write(operands[0], [test])
        arguments = [self._read(*pair) for pair in zip(operands[1:], types, strict=False)]
        value = lane_arithmetic.expression(item, arguments)
        return self._write(operands[0], value, item.types[0][0] == "s")

    def _move(self, item: Instruction) -> str:
        into, source = map(elements, item.operands)
        ptx_type = item.types[0]
        if len(into) == len(source):
            return self._write(into[0], self._read(source[0], ptx_type))
        size = width(ptx_type) // max(len(into), len(source))
        if len(source) > 1:
            words = self._pack(source, f"u{size}")
            return self._write(into[0], self._element(words, 0, ptx_type))
        words = self._pack(source, ptx_type)
        named = [f"w{i}" for i in range(len(words))]
        copies = "".join(f"const Vu32 {n}={w};" for n, w in zip(named, words, strict=True))
        return copies + self._unpack(into, named, f"u{size}")

    def _pack(self, operands: list[str], ptx_type: str) -> list[str]:
        """The 32-bit words that hold these operands side by side."""
        size, values = width(ptx_type), [self._read(operand, ptx_type) for operand in operands]
        if size == 64:
            return [narrow(value, word) for value in values for word in (0, 1)]
        parts = [f"({v}&{2**size - 1}u)<<{i * size % 32}" for i, (v,) in enumerate(values)]
        step = 32 // size
        return [f"({'|'.join(parts[at : at + step])})" for at in range(0, len(parts), step)]

    @staticmethod
    def _element(words: list[str], index: int, ptx_type: str) -> Value:
        size = width(ptx_type)
        word, shift = divmod(index * size, 32)
        if size == 64:
            return [f"Pair<{half}>({words[word]},{words[word + 1]})" for half in (0, 1)]
        kind = ptx_type if ptx_type[0] == "s" else f"u{size}"
        return [f"Vu32({lane_arithmetic.decode(kind, f'({words[word]}>>{shift})')})"]

    def _unpack(self, operands: list[str], words: list[str], ptx_type: str) -> str:
        return "".join(
            self._write(operand, self._element(words, i, ptx_type), ptx_type[0] == "s")
            for i, operand in enumerate(operands)
        )

    def _access(self, item: Instruction) -> str:
        stores, ptx_type = item.opcode == "st", item.types[0]
        listed, address = item.operands[::-1] if stores else item.operands
        registers, address = elements(listed), address.strip("[] ")
        base, _, offset = (part.strip() for part in address.partition("+"))
        size = width(ptx_type) // 8 * len(registers)
        if space_of(item) == "param" and not stores and base not in self._kernel.registers:
            kind = ptx_type if ptx_type[0] == "s" else f"u{width(ptx_type)}"
            code = ""
            for i, name in enumerate(registers):
                scalar = f"Load<{kind}>((u8*){self._uniform(address)}+{i * width(ptx_type) // 8})"
                halves = len(self._register(name))
                code += self._write(name, [f"Splat{32 * halves}({scalar})"] * halves)
            return code
        if space_of(item) == "shared" or size > 16:
            raise KeyError(address)
        at = ",".join(f"{half}+{literal(offset or '0')}ull" for half in self._read(base, "u64"))
        if stores:
            words = ",".join(self._pack(registers, ptx_type))
            return f"StoreLanes<{size}>(b,{at},on,{{{{{words}}}}});"
        loaded = [f"w.at[{i}]" for i in range(4)]
        return f"auto w=LoadLanes<{size}>(b,{at},on);{self._unpack(registers, loaded, ptx_type)}"

    def _lane_by_lane(self, item: Instruction) -> str:
        """The thread-at-a-time statement, on copies of its registers."""
        kernel, used = self._kernel, {}

        def resolve(name: str) -> str:
            variable, spelled = kernel.variables.get(name), identifier(name)
            if name in kernel.registers:
                used[name] = self._register(name)[0].removesuffix(".low")
                return f"s{spelled}"
            if variable and variable.space == "param":
                size = -(-variable.size // 16) * 16
                self._declarations[name] = f"alignas(16) u8 {spelled}[kLanes][{size}];"
                return f"(u64){spelled}[l]"
            return self._resolve(kernel, set(), {}, name)

        unguarded = Instruction(item.opcode, item.modifiers, item.operands, None)
        statement = Translator(resolve).statement(unguarded)
        results, _ = flow.results_and_arguments(item)
        before = loads = stores = after = ""
        for name, register in used.items():
            ptx_type, spelled = kernel.registers[name], identifier(name)
            before += f"auto c{spelled}={register};"
            lane = f"((u{max(width(ptx_type), 32)}*)&c{spelled})[l]"
            store = f"{lane}=s{spelled};"
            if ptx_type == "pred":
                lane = f"c{spelled}>>l&1"
                store = f"c{spelled}=Choose(Mask(1<<l),Mask(-s{spelled}),c{spelled});"
            loads += f"{register_type(ptx_type)} s{spelled}={lane};"
            if name in results:
                stores += store
                after += f"{register}=c{spelled};"
        thread = "Thread*t=lead+l;bool&carry=carries[l];"
        return f"{before}SIM_EACH_LANE(on){{{thread}{loads}{statement}{stores}}}{after}"
