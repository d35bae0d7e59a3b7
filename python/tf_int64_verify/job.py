"""One run of a case, and its result."""

from dataclasses import dataclass
from typing import Literal

Mode = Literal["eager", "function", "xla", "kernel"]
Status = Literal["right", "wrong", "refused", "crashed", "skipped"]
#: The detail of a run that was skipped for this reason, and not for want of memory.
NO_XLA_KERNEL = "XLA has no kernel for it"


@dataclass(frozen=True)
class Job:
    case: str
    size: str
    mode: Mode
    stock: bool


@dataclass
class Result:
    status: Status
    detail: str = ""
    #: The kind of plan that ran, if any, and the pieces that it wrote the output in.
    plan: str | None = None
    pieces: int = 0
    #: On the simulator with a stock TensorFlow: the op's kernel launches, by whose code they ran.
    overlay_launches: int | None = None
    stock_launches: int | None = None
