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
from sgpo.setup.task_discovery import TaskFile, find_task_file, guess_scorer, read_task_file
from sgpo.store.capture import is_private, list_files
from sgpo.store.git import git

DEFAULT_MODEL = "openai/gpt-4o-mini"
MAX_SOURCE_BYTES = 500_000
_VENDORED_FOLDERS = {"node_modules", "venv", "site-packages", "vendor"}


class Guess(NamedTuple):
    """One setting that `init` chose, with the comment that it writes beside it."""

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
    """Write a first `sgpo.toml`, and return the settings that were chosen.

    Args:
        file: The file to write. Its folder is searched for the harness.
        example: Copy this example into the folder, and do not search it.
        tasks: The task file. By default it is searched for.
        command: The harness's command. By default it is guessed.
        model: The agents' model. By default it is the one that the code names.

    Raises:
        InputError: The file exists already, or no agent or no task file was found.
    """
    folder = file.parent.resolve()
    if file.exists():
        raise InputError(f"{file} exists already. Edit it, or delete it to start again.")
    if tasks:
        if not tasks.exists() and (folder / tasks).exists():
            tasks = folder / tasks
        tasks = tasks.resolve()
    if example:
        guesses = _task_settings(folder, read_task_file(tasks)) if tasks else []
        if command:
            guesses.append(Guess(("harness",), "command", command, ""))
        document = tomlkit.parse(copy_example(example, folder))
        if model:  # none of the example's settings for its own model apply to another
            document.get("models", {}).get("agent", {}).clear()
            guesses += _model_settings([], model)
    elif folder.is_dir():
        guesses = _guess_settings(folder, tasks, command, model)
        document = tomlkit.parse("version = 1\n")
    else:
        raise InputError(f"{folder} is not a folder. Name your harness's, or add --example agentx.")
    _write(file, guesses, document)
    return guesses


def _guess_settings(
    folder: Path, tasks: Path | None, command: str | None, model: str | None
) -> list[Guess]:
    paths = _users_files(folder)
    task_file = read_task_file(tasks) if tasks else find_task_file(folder, paths)
    sources = _read_sources(folder, [path for path in paths if folder / path != task_file.path])
    guesses = [_agents_setting(folder, sources, command)]
    if routing := discovery.find_routing(sources):
        guesses.append(Guess(("harness",), "routing", routing, "editable at level 3"))
    has_command = bool(command) or not routing  # a routing file is for the built-in runtime
    if has_command:
        guesses.append(_command_setting(command or discovery.find_command(sources)))
    guesses += _task_settings(folder, task_file)
    scorer, why = guess_scorer(task_file.tasks)
    for key, value in scorer.items():
        guesses.append(Guess(("scorer",), key, value, why if key == "kind" else ""))
    guesses += _model_settings(discovery.find_models(sources), model)
    if has_command:
        for key, file in discovery.find_dependencies(sources).items():
            guesses.append(Guess(("sandbox",), key, file, "an image is built from it, once"))
    why = "a hard cap for each run; you can also cap usd and minutes"
    return [*guesses, Guess(("budget",), "tokens", 2_000_000, why)]


def _agents_setting(folder: Path, sources: discovery.Sources, command: str | None) -> Guess:
    agents, notes = discovery.find_agents(sources, command or "")
    if not agents:
        raise InputError(
            f"No agent was found in {folder}. sgpo looks for prompt files, .claude/agents, "
            "CrewAI's YAML, and prompts in Python source. Write sgpo.toml yourself, "
            "or see one with `sgpo init DIR --example agentx`."
        )
    why = "take out any that your command does not read"
    if notes:
        why += f"; left out: {', '.join(notes)}"
    return Guess(("harness",), "agents", agents, why)


def _command_setting(command: str | None) -> Guess:
    why = "it must read a task on standard input, and print the answer"
    return Guess(("harness",), "command", command, why if command else f"none was found; {why}")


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
    why = "all that the harness gets"
    if isinstance(found.columns.input, list):
        why += ", as a JSON object"
    if found.unused:
        why += f"; not used: {' '.join(', '.join(found.unused).split())}"
    guesses = [
        Guess(("tasks",), "path", where, count(len(found.tasks), "task")),
        Guess(("tasks",), "input", found.columns.input, why),
    ]
    if found.columns.target:
        guesses.append(Guess(("tasks",), "target", found.columns.target, "only the scorer sees it"))
    return guesses


def _model_settings(asked: list[str], chosen: str | None) -> list[Guess]:
    """Give the main model `models.agent`, and each other one that the code asks for a route."""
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


def _users_files(folder: Path) -> list[str]:
    """List the folder's files, without ignored, private and vendored ones."""
    with tempfile.TemporaryDirectory() as scratch:
        git(Path(scratch), "init", "--quiet", "--bare", "--template=")
        files = [file.relative_to(folder) for file in list_files(folder, Path(scratch))]
    return [
        f.as_posix()
        for f in files
        if not is_private(f.as_posix()) and _VENDORED_FOLDERS.isdisjoint(f.parts)
    ]


def _read_sources(folder: Path, paths: list[str]) -> discovery.Sources:
    sources = {}
    for path in paths:
        file = folder / path
        with suppress(OSError, UnicodeDecodeError):
            if file.stat().st_size <= MAX_SOURCE_BYTES and not file.is_symlink():
                sources[path] = file.read_bytes().decode()
    return sources
