"""Writing a first sgpo.toml for an existing harness."""

import os
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import tomlkit

from sgpo.common.text import count
from sgpo.errors import InputError
from sgpo.setup import discovery
from sgpo.setup.example import copy_example
from sgpo.setup.task_guess import TaskFile, find_task_file, guess_scorer, read_task_file
from sgpo.store.capture import is_private, list_files
from sgpo.store.git import git

DEFAULT_MODEL = "openai/gpt-4o-mini"
LARGEST_SOURCE_BYTES = 500_000
_NOT_THEIRS = {"node_modules", "venv", "site-packages", "vendor"}


class Guess(NamedTuple):
    section: tuple[str, ...]
    key: str
    value: Any
    why: str

    @property
    def name(self) -> str:
        return ".".join([*self.section, self.key])


def initialise(
    file: Path, example: str | None, tasks: Path | None, command: str | None, model: str | None
) -> list[Guess]:
    folder = file.parent.resolve()
    if file.exists():
        raise InputError(f"{file} exists already. Edit it, or delete it to start again.")
    if tasks:
        tasks = (
            tasks if tasks.exists() or not (folder / tasks).exists() else folder / tasks
        ).resolve()
    if example:
        guesses = _task_settings(folder, read_task_file(tasks)) if tasks else []
        guesses += [Guess(("harness",), "command", command, "")] * bool(command)
        document = tomlkit.parse(copy_example(example, folder))
        if model:  # none of the example's settings for its own model apply to another
            document.get("models", {}).get("agent", {}).clear()
            guesses += _models([], model)
    elif folder.is_dir():
        guesses, document = (
            _guess_settings(folder, tasks, command, model),
            tomlkit.parse("version = 1\n"),
        )
    else:
        raise InputError(f"{folder} is not a folder. Name your harness's, or add --example agentx.")
    _write(file, guesses, document)
    return guesses


def _guess_settings(
    folder: Path, tasks: Path | None, command: str | None, model: str | None
) -> list[Guess]:
    paths = _paths(folder)
    found = read_task_file(tasks) if tasks else find_task_file(folder, paths)
    sources = _sources(folder, [path for path in paths if folder / path != found.path])
    agents, notes = discovery.find_agents(sources, command or "")
    if not agents:
        raise InputError(
            f"No agent was found in {folder}. sgpo looks for prompt files, .claude/agents, "
            "CrewAI's YAML, and prompts in Python source. Write sgpo.toml yourself, "
            "or see one with `sgpo init DIR --example agentx`."
        )
    why = "take out any that your command does not read" + f"; left out: {', '.join(notes)}" * bool(
        notes
    )
    guesses = [Guess(("harness",), "agents", agents, why)]
    if routing := discovery.find_routing(sources):
        guesses.append(Guess(("harness",), "routing", routing, "editable at level 3"))
    if command or not routing:
        command = command or discovery.find_command(sources)
        why = "it must read a task on standard input, and print the answer"
        guesses.append(
            Guess(("harness",), "command", command, "none was found; " * (not command) + why)
        )
    guesses += _task_settings(folder, found)
    scorer, why = guess_scorer(found.tasks)
    guesses += [
        Guess(("scorer",), key, value, why * (key == "kind")) for key, value in scorer.items()
    ]
    guesses += _models(discovery.find_models(sources), model)
    for key, file in discovery.find_dependencies(sources).items() if command or not routing else ():
        guesses.append(Guess(("sandbox",), key, file, "an image is built from it, once"))
    return [
        *guesses,
        Guess(("budget",), "tokens", 2_000_000, "a hard cap; usd and minutes are others"),
    ]


def _write(file: Path, guesses: list[Guess], document: tomlkit.TOMLDocument) -> None:
    for section, key, value, why in guesses:
        table: Any = document
        for name in section:
            table = table.setdefault(
                name, tomlkit.table(is_super_table=name in ("models", "routes"))
            )
        if value is None:
            table.add(tomlkit.comment(f'{key} = ""  # {why}'))
            continue
        item = tomlkit.item(value)
        if isinstance(item, tomlkit.items.Array):
            item.multiline(len(value) > 2)
        table[key] = item.comment(why) if why else item
    try:
        file.write_text(tomlkit.dumps(document), encoding="utf-8")
    except OSError as error:
        raise InputError(f"{file} cannot be written: {error.strerror}.") from None


def _task_settings(folder: Path, found: TaskFile) -> list[Guess]:
    where = Path(os.path.relpath(found.path, folder)).as_posix()
    why = "all that the harness gets" + ", as a JSON object" * isinstance(found.columns.input, list)
    why += f"; not used: {' '.join(', '.join(found.unused).split())}" * bool(found.unused)
    guesses = [
        Guess(("tasks",), "path", where, count(len(found.tasks), "task")),
        Guess(("tasks",), "input", found.columns.input, why),
    ]
    if found.columns.target:
        guesses.append(Guess(("tasks",), "target", found.columns.target, "only the scorer sees it"))
    return guesses


def _models(asked: list[str], chosen: str | None) -> list[Guess]:
    chats = [name for name in asked if "embed" not in name]
    name = chosen or (discovery.with_provider(chats[0]) if chats else DEFAULT_MODEL)
    source = "yours" if chosen else "your code names it" if chats else "a default"
    guesses = [
        Guess(("models", "agent"), "name", name, f"{source}; for a local server, add base_url")
    ]
    for route in asked:
        if route not in (chats if chosen else chats[:1]):
            why = "your code asks for it too; it has its own base_url and key"
            guesses.append(
                Guess(("models", "routes", route), "name", discovery.with_provider(route), why)
            )
    return guesses


def _paths(folder: Path) -> list[str]:
    with tempfile.TemporaryDirectory() as scratch:
        git(Path(scratch), "init", "--quiet", "--bare", "--template=")
        files = [file.relative_to(folder) for file in list_files(folder, Path(scratch))]
    return [
        f.as_posix()
        for f in files
        if not is_private(f.as_posix()) and _NOT_THEIRS.isdisjoint(f.parts)
    ]


def _sources(folder: Path, paths: list[str]) -> discovery.Sources:
    sources = {}
    for path in paths:
        with suppress(OSError, UnicodeDecodeError):
            if (
                file := folder / path
            ).stat().st_size <= LARGEST_SOURCE_BYTES and not file.is_symlink():
                sources[path] = file.read_bytes().decode()
    return sources
