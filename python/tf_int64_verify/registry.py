"""The set of cases: their kinds, what each says of where it runs, and how one is registered."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any, ClassVar, TypeVar

from .comparison import Arrays, Call
from .problem import EMPTY, FIXED, SIZES, Builder, Maker, Problem


@dataclass(frozen=True)
class _CaseOfAnyKind:
    op: str
    variant: str
    dtype: str
    _: KW_ONLY
    #: Whether only the patched kernels run it. The hook refuses it, or differs by design.
    needs_patches: bool = False
    #: Whether only the hook runs it.
    needs_hook: bool = False
    #: Whether its problem has a `program`. It then has no empty or XLA form.
    is_program: bool = False
    needs_two_gpus: bool = False
    needs_nccl: bool = False

    @property
    def name(self) -> str:
        return "/".join(filter(None, [self.op, self.variant, self.dtype]))


@dataclass(frozen=True)
class Case(_CaseOfAnyKind):
    """A call that can be made at each of `sizes`, with an oracle for any element of its result."""

    build: Builder
    sizes: tuple[str, ...] = (EMPTY, *SIZES)

    def problem(self, size: str, run: int = 0) -> Problem:
        """Each `run` has other data, so that memory left by an earlier one can't look right."""
        return self.build(Maker(size, self.dtype, seed=100 * run))


@dataclass(frozen=True)
class FixedCase(_CaseOfAnyKind):
    """A small call in one particular form, all of whose outputs are compared."""

    build: Callable[[Arrays], Call]
    sizes: ClassVar[tuple[str, ...]] = (FIXED,)

    def call(self) -> Call:
        return self.build(Arrays(self.op, self.dtype))


#: By name. Importing `cases` fills it.
CASES: dict[str, Case | FixedCase] = {}


def add(made: Case | FixedCase) -> None:
    if made.name in CASES:
        raise ValueError(f"there are two cases named {made.name}")
    CASES[made.name] = made


def case(
    op: str, variant: str = "", *, dtypes: tuple[str, ...] = ("float16",), **needs: Any
) -> Callable[[Builder], Builder]:
    """Registers a problem, once for each type. `needs` are fields of the case."""

    def register(build: Builder) -> Builder:
        for dtype in dtypes:
            add(Case(op, variant, dtype, build, **needs))
        return build

    return register


#: For a case that the patched kernels are not held to.
hook_case = partial(case, needs_hook=True)

_CallBuilder = TypeVar("_CallBuilder", bound=Callable[..., Call])


def fixed_case(
    op: str,
    variant: str,
    *,
    dtype: str = "float32",
    needs_patches: bool = False,
    **form: Any,
) -> Callable[[_CallBuilder], _CallBuilder]:
    """Registers a fixed call. The function takes an `Arrays`, and `form` as keyword arguments."""

    def register(build: _CallBuilder) -> _CallBuilder:
        add(FixedCase(op, variant, dtype, partial(build, **form), needs_patches=needs_patches))
        return build

    return register
