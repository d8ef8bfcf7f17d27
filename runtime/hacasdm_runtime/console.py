"""What commands print: results on standard output, progress on standard error."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import PurePath
from typing import Any

import msgspec


def print_json(result: Any) -> None:
    """Print one JSON object. It may hold dataclasses, structs, paths and numpy values; NaN and infinity become null."""
    print(msgspec.json.format(to_json(result), indent=2))


def to_json(value: Any) -> str:
    """`value` as compact JSON, by the rules of `print_json`."""
    return msgspec.json.encode(value, enc_hook=_plain).decode()


def print_table(rows: Iterable[Sequence[object]], header: Sequence[str] = ()) -> None:
    """Print rows in aligned columns. Cells are plain text, never markup."""
    from rich.console import Console
    from rich.table import Table

    table = Table(*header, box=None, show_header=bool(header), pad_edge=False)
    for row in rows:
        table.add_row(*map(str, row))
    for column in table.columns:
        column.overflow = "fold"
    Console(markup=False, emoji=False, highlight=False).print(table)


@contextmanager
def progress_bar(title: str, total: float, done: float = 0) -> Iterator[Callable[..., None]]:
    """Show a bar with the time left. Yields `advance(amount=1, note="")`; the note stands after the bar."""
    from rich import progress
    from rich.console import Console

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(elapsed_when_finished=True),
        progress.TextColumn("{task.fields[note]}", markup=False),
    )
    with progress.Progress(*columns, console=Console(stderr=True), redirect_stdout=False, refresh_per_second=4) as bar:
        task = bar.add_task(title, total=total, completed=int(done), note="")

        def advance(amount: float = 1, note: str = "") -> None:
            bar.update(task, advance=amount, note=note)

        yield advance


def _plain(value: Any) -> Any:
    return str(value) if isinstance(value, PurePath) else value.tolist()
