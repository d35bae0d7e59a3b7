"""Checks a step at its batch, and searches for the largest batches that fit."""

import collections
import functools
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import tensorflow as tf

from .. import _activation, _settings
from . import limits, values
from .counts import LIMIT
from .evaluation import Evaluator
from .memory import Estimator
from .program import Program
from .report import GIB, Allocation, CheckError, Crossing, Memory, Report, first_line
from .tracing import Tracer

#: What TensorFlow, CUDA and its libraries keep of a card for themselves.
RESERVED = 3 * GIB // 2
_LISTED_TENSORS = 8


@dataclass
class Step:
    tracer: Tracer
    #: One whose first size is None takes the batch there.
    specs: list[Any]
    description: str
    is_compiled: bool = False
    notes: list[str] = field(default_factory=list)
    #: Why XLA may be used after all, or may not. The report then has the other outcome too.
    doubt: str = ""


def prepare() -> None:
    """Without a driver the import has changed nothing, but a trace is to be as on a GPU."""
    _activation.check_release(tf.__version__)
    if not (_activation.hook() or _settings.is_disabled()):
        from .. import _fixes, _runtime

        _runtime.split_at(_settings.split_at())
        _fixes.apply()


def is_batched(spec: Any) -> bool:
    return bool(spec.shape.rank) and spec.shape[0] is None


def _at(batch: int | None, spec: Any) -> Any:
    shape = tf.TensorShape([batch, *spec.shape[1:]]) if is_batched(spec) else spec.shape
    if not shape.is_fully_defined():
        raise CheckError(
            f"an input has the shape {spec.shape}; give its sizes with --shape, or as a TensorSpec"
        )
    return tf.TensorSpec(shape, spec.dtype)


def largest_batch(size_at: Callable[[int], int], batch: int, limit: int = LIMIT) -> int:
    """`size_at` is slow. It never falls as the batch grows, and mostly lies on a line."""
    fits, fails = 0, LIMIT + 1
    seen = [(0, 0)]
    while fits + 1 < fails:
        size = size_at(batch)
        fits, fails = (batch, fails) if size <= limit else (fits, batch)
        before, earlier = seen[-1]
        if size == earlier and not fits:  # The weights are too large, it seems.
            guess = 1
        elif len(seen) < 8 and size != earlier:
            guess = batch + (limit - size) * (batch - before) // (size - earlier)
        else:
            guess = math.isqrt(max(fits, 1) * fails)
        seen.append((batch, size))
        batch = min(max(guess, fits + 1), fails - 1)
    return fits


class Trial:
    """A step at any batch. It is traced once, unless its Python needs to know the batch."""

    def __init__(self, step: Step, batch: int | None) -> None:
        self.step, self.has_batch = step, any(map(is_batched, step.specs))
        self.at_batch(batch)
        self._evaluator, self._forecast = Evaluator(), limits.Forecaster()
        self._estimators: dict[int, Estimator] = {}
        self._evaluated = functools.cache(self._evaluate)
        try:
            self._open: Program | None = step.tracer(step.specs)
        except Exception:  # The trace at the batch itself has the same error, or has none.
            self._open = None
        self.program = self._evaluated(batch)[0]

    def at_batch(self, batch: int | None) -> "Trial":
        """Makes that the batch to report on."""
        specs = self.step.specs
        if self.has_batch and batch is None:
            raise CheckError("give the batch size")
        if (
            not self.has_batch
            and batch is not None
            and batch not in {x.shape[0] for x in specs if x.shape.rank}
        ):
            shapes = ", ".join(str(spec.shape) for spec in specs) or "none"
            raise CheckError(
                f"it takes no batch of {batch}, because its inputs are fixed: {shapes}"
            )
        self._specs_at(batch)
        self.batch = batch
        return self

    def _specs_at(self, batch: int | None) -> list[Any]:
        return [_at(batch, spec) for spec in self.step.specs]

    def _evaluate(self, batch: int | None) -> tuple[Program, list[values.Value], list[Crossing]]:
        """The last is the count for which a correction to Python raises as the step is traced."""
        specs = self._specs_at(batch)
        arguments = list(map(values.of_spec, specs))
        try:
            program = self._open or self.step.tracer(specs)
        except tf.errors.InvalidArgumentError as error:
            if "int32" not in (cause := first_line(error)):
                raise
            return Program(), arguments, [Crossing("Python", "", False, (), 0, "count", cause)]
        return program, self._evaluator.values(program, arguments), []

    def largest_tensor(self, batch: int | None) -> int:
        _, known, raising = self._evaluated(batch)
        return max([x.content.elements for x in known] + [LIMIT + 1 if raising else 0])

    def crossings(self, batch: int | None) -> tuple[list[Crossing], list[str]]:
        program, known, raising = self._evaluated(batch)
        found, notes = limits.crossings(program, known, self._forecast)
        return raising + found, program.notes + notes

    def at_peak(self, batch: int | None) -> list[Allocation]:
        program, known, _ = self._evaluated(batch)
        if id(program) not in self._estimators:
            self._estimators[id(program)] = Estimator(program, self._forecast)
        return self._estimators[id(program)].at_peak(known)

    def peak(self, batch: int | None) -> int:
        return sum(x.bytes for x in self.at_peak(batch))

    def largest_that_runs(self, room: int) -> int:
        fitting = largest_batch(self.peak, self.batch or 1, room)

        def is_refused(batch: int) -> bool:
            return batch > fitting or any(x.raises for x in self.crossings(batch)[0])

        if not fitting or not is_refused(fitting):
            return fitting
        return largest_batch(is_refused, self.batch or 1, limit=0)

    def in_other_mode(self) -> str:
        program, known, _ = self._evaluated(self.batch)
        other = program.with_xla(not self.step.is_compiled)
        raising = sorted(
            {x.op for x in limits.crossings(other, known, self._forecast)[0] if x.raises}
        )
        peak = sum(x.bytes for x in Estimator(other, self._forecast).at_peak(known))
        outcome = f"{', '.join(raising)} would raise" if raising else "no op would raise"
        return (
            f"{'Without' if self.step.is_compiled else 'With'} XLA {outcome}, and it needs "
            f"about {peak / GIB:,.1f} GiB."
        )


def survey(trial: Trial, card: int, progress: Callable[[str], None] = lambda _: None) -> Report:
    step, batch = trial.step, trial.batch
    progress("Following the shapes")
    crossings, notes = trial.crossings(batch)
    notes = step.notes + notes + ([f"{step.doubt} {trial.in_other_mode()}"] if step.doubt else [])
    under_limit = runs = None
    progress("Searching for the largest batch")
    if trial.has_batch and batch:
        try:
            under_limit = largest_batch(trial.largest_tensor, batch)
            runs = trial.largest_that_runs(card - RESERVED)
        except (ValueError, TypeError, tf.errors.OpError) as error:
            notes.append(f"The largest batch is unknown, as some fail: {first_line(error)}")
    live = trial.at_peak(batch)
    by_role: collections.Counter[str] = collections.Counter()
    for x in live:
        by_role[x.role] += x.bytes
    peak = by_role.total()
    memory = Memory(
        peak,
        card,
        peak <= card - RESERVED,
        runs,
        dict(by_role.most_common()),
        live[:_LISTED_TENSORS],
    )
    largest = trial.largest_tensor(batch) if trial.program.nodes else 0
    return Report(
        batch, crossings, under_limit, largest, notes, step.is_compiled, step.description, memory
    )
