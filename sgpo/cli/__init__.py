"""The `sgpo` command: it registers the commands, and turns errors into exit statuses."""

import gc
import io
import signal
import sys
from importlib import import_module

import typer

from sgpo.cli.terminal import ConsoleHandler, print_error
from sgpo.common.logs import logging_to
from sgpo.errors import SgpoError, full_disk_as_outage

# Each is a file in `commands`. They are in the order of `sgpo --help`, under these headings.
COMMANDS = {
    "Set up": ("init", "check", "eval"),
    "Improve the harness": ("run", "resume", "serve", "study"),
    "Review the results": ("runs", "show", "diff", "report", "promote", "reject"),
    "Maintain the store": ("export", "gc"),
}

app = typer.Typer(
    help="Improve an LLM agent harness, and learn honestly whether it got better.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # they would print local variables, keys among them
)
for heading, names in COMMANDS.items():
    for name in names:
        module = import_module(f"sgpo.cli.commands.{name}")
        app.command(name, rich_help_panel=heading)(module.command)


def main() -> None:
    """Run the program. Only here does sgpo change settings of the whole process."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a cron job's locale may be ASCII
        sys.stdout.reconfigure(errors="backslashreplace")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # Imports and tasks make many objects that all stay, so frequent collections free nothing.
    gc.set_threshold(50_000)
    try:
        with logging_to(ConsoleHandler()), full_disk_as_outage():
            app()
    except SgpoError as error:
        print_error(str(error))
        sys.exit(error.exit_status)
