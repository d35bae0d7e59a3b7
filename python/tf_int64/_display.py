"""Tables and progress, for every command. No text is read as markup."""

import contextlib
import io
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import TextIO

from rich import progress
from rich.console import Console
from rich.table import Column, Table

# No cell is wrapped or cut, so that a row can be searched for.
_WIDTH = 10_000


def table(
    rows: Iterable[Sequence[str]], header: Sequence[str] = (), numbers: Collection[str] = ()
) -> str:
    """`numbers` names the columns that are set flush right."""
    columns = (Column(name, justify="right" if name in numbers else "left") for name in header)
    made = Table(*columns, box=None, pad_edge=False, show_header=bool(header))
    for row in rows:
        made.add_row(*row)
    text = io.StringIO()
    Console(
        file=text, width=_WIDTH, color_system=None, markup=False, emoji=False, force_jupyter=False
    ).print(made)
    return "\n".join(line.rstrip() for line in text.getvalue().splitlines())


@contextlib.contextmanager
def showing_progress(file: TextIO, steps: int, done: int = 0) -> Iterator[Callable[[str], None]]:
    """Gives a function that starts the next step. Only a terminal shows them, and keeps none."""
    columns = (
        progress.BarColumn(20),
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.description}", markup=False),
    )
    console = Console(file=file, emoji=False)
    with progress.Progress(
        *columns,
        console=console,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
        disable=not file.isatty(),
    ) as bar:
        task = bar.add_task("", total=steps, completed=done - 1)
        yield lambda text: bar.update(task, description=text, advance=1, refresh=True)
