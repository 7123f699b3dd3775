"""Tables and progress bars. Text is printed as it is, never read as markup."""

import contextlib
import math
from collections.abc import Iterable, Iterator, Sequence

from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.table import Table

from effcom.evaluation import Estimate, sampled


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]], title: str = "") -> None:
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = 200
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for name in header:
        table.add_column(name, overflow="fold")
    for row in rows:
        table.add_row(*row)
    console.print(*[title] * bool(title), table, "")


@contextlib.contextmanager
def progress_bar(description: str) -> Iterator[sampled.Progress]:
    """On standard error. Where that is a log and not a terminal, a line for each tenth of a long job."""
    console = Console(stderr=True, markup=False, highlight=False)
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
    )
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bars:
        task, logged = bars.add_task(description, total=None), 0

        def update(done: int, total: int) -> None:
            nonlocal logged
            bars.update(task, completed=done, total=total)
            if not console.is_terminal and logged < 10 * done // total < 10:
                logged = 10 * done // total
                console.print(f"{description}: {10 * logged}%")

        yield update


def shown(estimate: Estimate, digits: int = 4) -> str:
    """A mean, and its interval if it has one, to the same decimal place."""
    mean, low, high = estimate["mean"], estimate["low"], estimate["high"]
    size = abs(mean) or abs(high) or 1
    if not 1e-4 <= size < 1e9:
        return f"{mean:.{digits}g}" + (f" [{low:.{digits}g}, {high:.{digits}g}]" if low != high else "")
    places = max(0, digits - 1 - math.floor(math.log10(size)))
    return f"{mean:.{places}f}" + (f" [{low:.{places}f}, {high:.{places}f}]" if low != high else "")
