"""What commands print: results on standard output, progress on standard error."""

import os
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import PurePath
from typing import Any

import msgspec

FIRST_LINE_S = 1.0
"""Into a pipe or a file, progress is first reported after this long, and then after twice the last wait."""
LONGEST_SILENCE_S = 30.0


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
    """Show progress and the time left: as a bar on a terminal, and as plain lines anywhere else.

    Yields `advance(amount=1, note="")`; the note stands after the figures.
    """
    show = _bar if sys.stderr.isatty() and os.environ.get("TERM") != "dumb" else _lines
    with show(title, total, done) as advance:
        yield advance


@contextmanager
def _lines(title: str, total: float, done: float) -> Iterator[Callable[..., None]]:
    began_s, at_start, last_note, ended = time.monotonic(), done, "", threading.Event()

    def advance(amount: float = 1, note: str = "") -> None:
        nonlocal done, last_note
        done, last_note = done + amount, note

    def report() -> None:
        elapsed_s, share = time.monotonic() - began_s, min(done / total, 1.0) if total else 1.0
        parts = [f"{title}: {share:.0%} after {timedelta(seconds=round(elapsed_s))}"]
        if at_start < done < total and not ended.is_set():
            parts.append(f"{timedelta(seconds=round(elapsed_s * (total - done) / (done - at_start)))} left")
        with suppress(OSError):  # the work matters more than the news of it
            print(", ".join(filter(None, [*parts, last_note])), file=sys.stderr, flush=True)

    def keep_reporting() -> None:
        wait_s = FIRST_LINE_S
        while not ended.wait(wait_s):
            report()
            wait_s = min(2 * wait_s, LONGEST_SILENCE_S)

    reporter = threading.Thread(target=keep_reporting, name="progress", daemon=True)
    reporter.start()
    try:
        yield advance
    finally:
        ended.set()
        reporter.join()
    report()


@contextmanager
def _bar(title: str, total: float, done: float) -> Iterator[Callable[..., None]]:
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
