"""`sgpo import`."""

import shlex
from collections import defaultdict
from collections.abc import Iterator
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from sgpo.cli.options import DEFAULT_CONFIG, ConfigFile, Json, with_config
from sgpo.cli.terminal import live_status, print_facts, print_json, say
from sgpo.common.text import count, trim

if TYPE_CHECKING:
    from sgpo.setup.importing import Imported

SHOWN_FOR_A_REASON = 10


class Format(StrEnum):
    promptfoo = "promptfoo"
    langfuse = "langfuse"
    langsmith = "langsmith"
    otel = "otel"


def command(
    files: Annotated[
        list[Path],
        Argument(metavar="FILE...", help="An export, with any file of its scores or feedback."),
    ],
    form: Annotated[
        Format | None, Option("--from", help="The tool that wrote it. By default it is detected.")
    ] = None,
    output: Annotated[
        Path | None,
        Option(
            "--output",
            "-o",
            metavar="FILE",
            help="The task file to add to. By default tasks.path, or else tasks.jsonl.",
        ),
    ] = None,
    rubric: Annotated[
        str | None,
        Option(metavar="TEXT", help="Also add the tasks that nothing scores, with this rubric."),
    ] = None,
    feedback: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help="A score that people gave, whose top mark approves an output. May be repeated.",
        ),
    ] = None,
    config: ConfigFile = DEFAULT_CONFIG,
    as_json: Json = False,
) -> None:
    """Add tasks from promptfoo, Langfuse, LangSmith or OpenTelemetry."""
    with live_status(lambda: "Importing"):
        from sgpo import api
        from sgpo.setup.importing import Options

        options = Options(form and form.value, rubric and rubric.strip(), feedback or ())
        result = api.import_tasks(config, files, output, options)
    if as_json:
        print_json(result.model_dump(mode="json"))
        return
    say(f"Added {count(result.added, 'task')} from {result.format} to {result.file}", "bold")
    rows = [(label, text) for label, text in _facts(result) if text]
    if result.added and not config.exists():
        rows.append(
            ("Next", with_config(f"sgpo init --tasks {shlex.quote(str(result.file))}", config))
        )
    elif result.added:
        rows.append(("Next", with_config("sgpo check", config)))
    print_facts(rows)


def _facts(result: "Imported") -> Iterator[tuple[str, str]]:
    kinds = {
        "a target": result.with_target,
        "assertions": result.with_assertions,
        "a rubric": result.with_rubric,
    }
    yield "New", ", ".join(f"{number:,} with {kind}" for kind, number in kinds.items() if number)
    yield "Repeats", f"{result.repeats:,}, not added again" if result.repeats else ""
    yield "In all", count(result.tasks, "task")
    reasons = defaultdict(list)
    for left in result.listed:
        reasons[left.why].append(f"  {left.where}: {trim(left.what, 100)}")
    for why, lines in reasons.items():
        shown = lines[:SHOWN_FOR_A_REASON]
        if more := len(lines) - len(shown):
            shown.append(f"  and {more:,} more, which --json lists")
        yield "Left out", "\n".join([f"{len(lines):,}, because {why}", *shown])
    for note in result.notes:
        yield "Note", note
