"""`sgpo import`: adding the tasks of other tools to a task file."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from sgpo.common.logs import get_logger
from sgpo.common.text import count, join_with_and
from sgpo.errors import InputError
from sgpo.setup.importing.destination import Destination, find_destination
from sgpo.setup.importing.inputs import shape_inputs
from sgpo.setup.importing.privacy import exposed, keep_private
from sgpo.setup.importing.repeats import merged, without_known
from sgpo.setup.importing.scoring import adapt_checks, scorable
from sgpo.store.records import Record
from sgpo.tasks.exports import Harvest, Source, read_source
from sgpo.tasks.exports.formats import READERS, format_of
from sgpo.tasks.task import Task

log = get_logger(__name__)
SLOW_BYTES = 5_000_000  # from which each step is announced


class Left(Record):
    """Something that was not carried over."""

    where: str
    what: str
    why: str


class Imported(Record):
    """What an import did. Its fields are the keys of its `--json`."""

    format: str
    file: Path
    added: int
    with_target: int  # of those that were added
    with_assertions: int
    with_rubric: int
    repeats: int  # of a task in the file, or of an earlier one in the import
    tasks: int  # now in the file
    listed: list[Left]
    notes: list[str]


class Options(NamedTuple):
    """What the user has said about an import."""

    form: str | None = None
    rubric: str | None = None  # for the tasks that nothing else can score
    by_people: Collection[str] = ()  # the names of further scores that people gave


class Plan(NamedTuple):
    """An import that is worked out and checked, and not yet written."""

    result: Imported
    destination: Destination
    data: bytes  # of the task file afterwards
    tasks: list[Task]  # all that it then holds
    files: set[Path]  # those that were read

    def write(self) -> None:
        if self.result.added:
            self.destination.replace_with(self.data)


def import_tasks(
    config: Path, files: Sequence[Path], output: Path | None, options: Options
) -> Imported:
    """Add the files' tasks to `output`, or else to the project's task file.

    Args:
        config: The path of `sgpo.toml`, which need not exist yet.
        files: One tool's files.
        output: Another task file, which may be new.
        options: The user's choices.

    Raises:
        InputError: A file cannot be read, or the task file cannot be added to. Nothing is written.
    """
    config = config / "sgpo.toml" if config.is_dir() else config
    destination, sources = find_destination(config, output), []
    for file in files:
        if not file.is_file():
            raise InputError(f"{file} is not a file. Name an export, or a promptfoo configuration.")
        if file.resolve() == destination.file.resolve():
            raise InputError(f"{file} is the task file itself. Name a new one with -o tasks.jsonl.")
        if file.stat().st_size > SLOW_BYTES:
            log.info(f"Reading {file.name} ({file.stat().st_size // 10**6} MB)")
        sources.append(read_source(file))
    plan = plan_import(sources, destination, options)
    paths = exposed(plan.files, destination.harness_folder, config.parent) if plan.tasks else []
    notes = plan.result.notes
    if config.exists() and (new := keep_private(config, paths)):  # or else `init` will list them
        notes = [*notes, f"tasks.private now keeps {join_with_and(new)} from the harness."]
    plan.write()
    return plan.result.replace(notes=notes)


def plan_import(sources: Sequence[Source], destination: Destination, options: Options) -> Plan:
    """Work out what the task file becomes. It raises as `import_tasks` does."""
    form = options.form or _format_of_all(sources)
    harvest = Harvest(files={source.file.resolve() for source in sources})
    READERS[form].read(sources, harvest, options.by_people)
    if not (harvest.drafts or harvest.listed):
        raise InputError(f"{sources[0].file.name} holds no tasks in the format of {form}.")
    if len(harvest.drafts) > 10_000:
        log.info(f"Checking {count(len(harvest.drafts), 'task')}")
    shaped = shape_inputs(harvest.drafts, destination, harvest)
    distinct = merged(shaped, harvest)
    adapt_checks(distinct, destination, harvest)
    new = without_known(distinct, destination.tasks, harvest)
    drafts = scorable(new, destination, harvest, options.rubric)
    data, tasks = destination.extended(drafts, form, harvest)
    if drafts and destination.is_unused:
        harvest.note(f"Runs use {destination.file.name} only once tasks.path names it.")
    result = Imported(
        format=form,
        file=destination.file,
        added=len(drafts),
        with_target=sum(draft.target is not None for draft in drafts),
        with_assertions=sum(bool(draft.assertions) for draft in drafts),
        with_rubric=sum(bool(draft.rubric) for draft in drafts),
        repeats=len(shaped) - len(new),
        tasks=len(tasks),
        listed=[Left(**listed._asdict()) for listed in dict.fromkeys(harvest.listed)],
        notes=list(harvest.notes),
    )
    return Plan(result, destination, data, tasks, harvest.files)


def _format_of_all(sources: Sequence[Source]) -> str:
    found = {form: source for source in sources if (form := format_of(source))}
    if len(found) > 1:
        each = " and ".join(f"{source.file.name} is from {form}" for form, source in found.items())
        raise InputError(f"{each}. Import them one at a time.")
    if not found:
        raise InputError(
            f"It is not clear which tool wrote {sources[0].file.name}. Say so with --from: "
            f"{', '.join(READERS)}. A plain file of tasks needs no import: name it in tasks.path."
        )
    return next(iter(found))
