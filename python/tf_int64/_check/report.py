"""The result of a check, for programs and for people."""

import dataclasses
import re
from dataclasses import dataclass
from typing import Any

from .. import _display

GIB = 2**30
#: A longer table would push the verdict off the screen.
_MOST_ROWS = 20
_ESCAPES = re.compile(r"\x1b\[\d+m")
# What TensorFlow and Keras put before an error's cause, and after it.
_BEFORE_CAUSE = re.compile(
    r"(?s).*in user code:\n\n(?: {4}File .*?\n\n)?|Exception encountered when calling [^\n]*\n\n"
)
_AFTER_CAUSE = re.compile(
    r"(?s)\s*(Call arguments received|Arguments received|Full object config|Config:).*"
)


class CheckError(ValueError):
    """The model can't be checked as it was given. The message is one line."""


def first_line(error: BaseException) -> str:
    """The cause that another library's error gives, short enough for one of ours."""
    text = _ESCAPES.sub("", str(getattr(error, "message", error)))
    text = text.rpartition("\n\nException encountered: ")[2]
    callers = re.findall(r"Exception encountered when calling (?:layer )?([^\n]*?)\.?\n", text)
    lines = _AFTER_CAUSE.sub("", _BEFORE_CAUSE.sub("", text)).strip().splitlines()
    cause = " ".join(filter(None, map(str.strip, lines[:3])))[:400] or type(error).__name__
    return f"{cause} (in {callers[-1]})" if callers else cause


def printable(text: str) -> str:
    """A name from a file may hold a newline, or a terminal's control codes."""
    return "".join(x if x.isprintable() else repr(x)[1:-1] for x in text)


def _amount(size: float) -> str:
    return f"{size / GIB:,.1f} GiB" if size >= GIB else f"{size / 2**20:,.1f} MiB"


def _direction(backward: bool) -> str:
    return "backward" if backward else "forward"


@dataclass(frozen=True)
class Crossing:
    """An op that crosses a limit."""

    op: str
    #: The Keras layer's path, or else the op's name scope.
    layer: str
    backward: bool
    #: Of its largest tensor.
    shape: tuple[int, ...]
    elements: int
    #: The kind of plan, or "pass", "guard", "count", "cpu", "xla" or "patched".
    kind: str
    #: Why it raises, where there is more to say than its size.
    reason: str = ""

    @property
    def raises(self) -> bool:
        return self.kind in ("guard", "count")

    @property
    def action(self) -> str:
        others = {
            "guard": "raises ResourceExhaustedError",
            "count": "raises InvalidArgumentError",
            "pass": "runs as it is",
            "cpu": "runs on the CPU",
            "xla": "is compiled by XLA",
            "patched": "goes to the patched kernels",
        }
        return others.get(self.kind, f"runs by the {self.kind} plan")


@dataclass(frozen=True)
class Allocation:
    """Device memory that is in use at the step's peak."""

    #: "weight", "input", "activation" or "scratch".
    role: str
    #: These three are of the op that makes it, if one does.
    op: str
    layer: str
    backward: bool
    shape: tuple[int, ...]
    dtype: str
    bytes: int


@dataclass(frozen=True)
class Memory:
    """An estimate, in bytes."""

    peak: int
    card: int
    #: Whether the peak is within what TensorFlow takes of the card.
    fits: bool
    #: The largest batch that fits, and at which no op raises; 0 or None as in the report.
    largest_batch: int | None
    by_role: dict[str, int]
    #: The largest that make up the peak.
    tensors: list[Allocation]

    def __str__(self) -> str:
        parts = ", ".join(
            f"{_amount(size)} of {role}" + "s" * (role != "scratch")
            for role, size in self.by_role.items()
        )
        rows = [
            (
                printable(x.layer) or x.role,
                x.op,
                _direction(x.backward) * bool(x.op),
                f"{x.dtype} {list(x.shape)}" if x.dtype else x.role,
                _amount(x.bytes),
            )
            for x in self.tensors
        ]
        header = "Layer", "Op", "Pass", "Tensor", "Size"
        return (
            f"At the peak there are {parts}. The largest:\n{_display.table(rows, header, ['Size'])}"
        )


@dataclass(frozen=True)
class Report:
    """What `tf_int64.check` found. `print` shows the verdict, and then the tables."""

    batch: int | None
    crossings: list[Crossing]
    #: The largest batch at which every tensor is under 2^31 elements. It is 0 if there is none,
    #: and None if the model takes no other batch.
    largest_batch: int | None
    #: The size of the largest tensor at `batch`.
    largest_tensor: int
    #: What the check could not see.
    notes: list[str]
    #: Whether XLA compiles the whole step.
    jit_compile: bool
    #: What was checked, in words.
    step: str
    memory: Memory

    @property
    def ok(self) -> bool:
        """Whether no op would be refused."""
        return not any(crossing.raises for crossing in self.crossings)

    def as_dict(self) -> dict[str, Any]:
        crossings = [dataclasses.asdict(x) | {"action": x.action} for x in self.crossings]
        return {"ok": self.ok, **dataclasses.asdict(self), "crossings": crossings}

    def _verdict(self) -> list[str]:
        memory, raising = self.memory, [x for x in self.crossings if x.raises]
        subject = f"At batch {self.batch}, the step" if self.batch else "The step"
        outcome = "raises an error" if raising else "runs" if memory.fits else "does not fit"
        doubt = ", as far as the check can see" * bool(self.notes and outcome == "runs")
        lines = [
            f"{subject} {outcome}{doubt}. It needs about {_amount(memory.peak)}, and the "
            f"card has {_amount(memory.card)}."
        ]
        for x in raising[:3]:
            reason = (
                x.reason
                or f"{list(x.shape)} has {x.elements:,} elements, and no plan takes this call."
            )
            lines.append(
                printable(f"{x.op}{f' in {x.layer}' * bool(x.layer)} {x.action}: {reason}")
            )
        if memory.largest_batch:
            lines.append(
                f"The largest batch that runs on this card is about {memory.largest_batch}."
            )
        elif memory.largest_batch == 0:
            lines.append("No batch runs on this card.")
        return [*lines, *(f"Note: {printable(note)}" for note in self.notes), printable(self.step)]

    def _limits(self) -> list[str]:
        at = f"At batch {self.batch}, the" if self.batch else "The"
        lines = [f"{at} largest tensor has {self.largest_tensor:,} elements."]
        if self.largest_batch:
            lines.append(
                f"The largest batch that stays under 2^31 elements is {self.largest_batch}."
            )
        elif self.largest_batch == 0:
            lines.append("No batch stays under 2^31 elements.")
        if not self.crossings:
            return [*lines, "No op crosses a limit."]
        raising = sum(x.raises for x in self.crossings)
        rows = [
            (
                printable(x.layer),
                x.op,
                _direction(x.backward),
                str(list(x.shape)),
                f"{x.elements:,}",
                x.action,
            )
            for x in self.crossings[:_MOST_ROWS]
        ]
        header = "Layer", "Op", "Pass", "Largest tensor", "Elements", "With tf_int64 it"
        total = f"Ops that cross a limit: {len(self.crossings)}. Ops that would raise: {raising}."
        lines += [total, _display.table(rows, header, ["Elements"])]
        if left := len(self.crossings) - len(rows):
            lines.append(f"{left} more are in the report's crossings, which --json prints.")
        return lines

    def __str__(self) -> str:
        parts = [
            "\n".join(self._verdict()),
            str(self.memory) * bool(self.memory.peak),
            "\n".join(self._limits()),
        ]
        return "\n\n".join(filter(None, parts))
