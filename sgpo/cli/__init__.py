"""The `sgpo` command. Each command imports what it needs as it runs, so that all start quickly."""

import io
import signal
import sys

import typer

from sgpo.cli import evolving, looking, operating, reviewing, starting, studying
from sgpo.cli.terminal import ConsoleHandler, complain
from sgpo.common.logs import logging_to
from sgpo.errors import SgpoError, full_disk_as_outage

app = typer.Typer(
    help="Improve an LLM agent harness, and learn honestly whether it got better.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # they would print local variables, keys among them
)
app.command()(starting.init)
app.command()(starting.check)
app.command("eval")(evolving.evaluate)
app.command()(evolving.run)
app.command()(evolving.resume)
app.command()(looking.runs)
app.command()(looking.show)
app.command()(looking.diff)
app.command()(reviewing.promote)
app.command()(reviewing.reject)
app.command()(studying.report)
app.command()(studying.study)
app.command()(operating.serve)
app.command()(operating.export)
app.command()(operating.gc)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a cron job's locale may be ASCII
        sys.stdout.reconfigure(errors="backslashreplace")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with logging_to(ConsoleHandler()), full_disk_as_outage():
            app()
    except SgpoError as error:
        complain(str(error))
        sys.exit(error.exit_status)
