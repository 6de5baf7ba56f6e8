"""Printing. Results go to standard output; progress and errors go to standard error."""

import json
import logging
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from rich.console import Console
from rich.live import Live
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from sgpo.common.text import duration, printable, redact
from sgpo.errors import Outage

# Markup is off, so that a model's text cannot style the output.
out = Console(markup=False, highlight=False, emoji=False)
err = Console(markup=False, highlight=False, emoji=False, stderr=True)
RETRY_NOTICE_SECONDS = 5  # the least time between two notices of a retry
QUIET_SECONDS = 20  # after which long work says where it stands, if no spinner can


class ConsoleHandler(logging.Handler):
    """Prints sgpo's log to standard error, without the lines that would flood it."""

    _last_retry = last_line = -float("inf")

    def emit(self, record: logging.LogRecord) -> None:
        bound = getattr(record, "bound", {})
        if {"study", "run"} <= bound.keys() and "retry" not in bound:
            return  # a study has many runs at once, and its log file has their lines
        if "retry" in bound:  # every call in flight reports the same outage
            if time.monotonic() - self._last_retry < RETRY_NOTICE_SECONDS:
                return
            self._last_retry = time.monotonic()
        message, ConsoleHandler.last_line = record.getMessage(), time.monotonic()
        if record.levelno >= logging.WARNING:
            err.print(f"Warning: {message}", style="yellow", soft_wrap=True)
        else:
            err.print(message, style="green" if ": admitted," in message else "", soft_wrap=True)


def say(text: str = "", style: str = "") -> None:
    """Print a line to standard output, with control characters made harmless."""
    out.print(printable(text), style=style, soft_wrap=True)


def print_error(message: str) -> None:
    err.print(f"Error: {printable(redact(message))}", style="red", soft_wrap=True)


def print_json(document: Any) -> None:
    print(json.dumps(document, indent=2))


def print_facts(rows: Sequence[tuple[str, str]], console: Console | None = None) -> None:
    """Print labels and values in two columns. A value may have several lines."""
    width = max(len(label) for label, _ in rows) + 2
    for label, value in rows:
        text = printable(value).replace("\n", "\n" + " " * width)
        (console or out).print(Text.assemble((label.ljust(width), "dim"), text), soft_wrap=True)


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a table. None is an empty cell."""
    table = Table(*headers, box=None, pad_edge=False, header_style="dim")
    for column in table.columns:
        column.overflow = "fold"
    table.columns[0].no_wrap = True
    for row in rows:
        table.add_row(*(Text(printable("" if cell is None else str(cell))) for cell in row))
    print_wide(table)


def print_wide(table: Table) -> None:
    """Print a table as wide as the terminal, or wider if the output goes elsewhere."""
    (out if out.is_terminal else Console(width=200)).print(table)


@contextmanager
def live_status(describe: Callable[[], object]) -> Iterator[None]:
    """Show the latest text of `describe`: by a spinner, or in a log as a line now and then."""
    if not err.is_terminal:
        with _status_lines(describe):
            yield
        return
    spinner = Spinner("dots")

    def refreshed() -> Spinner:
        with suppress(Outage):
            spinner.update(text=Text(str(describe())))
        return spinner

    with Live(get_renderable=refreshed, console=err, transient=True, redirect_stdout=False):
        yield


@contextmanager
def _status_lines(describe: Callable[[], object]) -> Iterator[None]:
    done, began = threading.Event(), time.monotonic()

    def report() -> None:
        while not done.wait(QUIET_SECONDS):
            if (now := time.monotonic()) - ConsoleHandler.last_line >= QUIET_SECONDS:
                with suppress(Outage):
                    err.print(f"{describe()} · {duration(now - began)} so far", soft_wrap=True)

    threading.Thread(target=report, daemon=True).start()
    try:
        yield
    finally:
        done.set()
