"""How a task reaches the harness: a command, a function, a server or the built-in runtime."""

import inspect
import json
from dataclasses import replace
from typing import Any

from sgpo.common.text import as_text
from sgpo.config import HarnessConfig
from sgpo.config.harness import INPUT
from sgpo.errors import InputError
from sgpo.harness.layout import Harness
from sgpo.sandbox import guest_function
from sgpo.sandbox.job import Job, Resident
from sgpo.tasks.task import Task

_FUNCTION_SERVER = inspect.getsource(guest_function)
_RESTART = {None: "auto", True: "always", False: "never"}


def input_for(config: HarnessConfig, task: Task) -> str:
    """Return a task as the harness gets it: JSON for a function or a server, and else text.

    Raises:
        InputError: `harness.body` names a column that the task's input lacks.
    """
    if not (config.function or config.server):
        return task.input_text
    value = _filled(json.loads(config.body), task) if config.body else task.input
    return json.dumps(value, ensure_ascii=False)


def entered(job: Job, harness: Harness, python: list[str], held_out: bool) -> Job:
    """Return the job with the command that runs the harness.

    `python` is the guest's. No copy of a server gets both `held_out` tasks and others, so that
    whatever it keeps of one cannot reach a proposer.
    """
    config = harness.config
    if config.command:
        return replace(job, command=config.command)
    if not config.entry:
        paths = [harness.routing_path or "", *(agent.path for agent in harness.agents.values())]
        return replace(job, command=[*python, "-m", "sgpo.harness.runtime", *paths], fork=True)
    answer = config.answer or ""
    request = [*python, "-m", "sgpo.sandbox.guest_request", config.route]
    serving = ["python3", "-c", _FUNCTION_SERVER, config.entry, answer, _RESTART[config.restart]]
    resident = Resident(
        name=config.entry,
        command=config.server or [*serving, *harness.source_folders],
        env={"PYTHONUNBUFFERED": "1", **job.env},
        start_seconds=config.start_seconds,
        port=config.port,
        forks=bool(config.function),
        restart=config.restart,
        held_out=held_out and bool(config.server),
    )
    command = [*request, answer] if config.server else request
    return replace(job, command=command, fork=True, resident=resident)


def _filled(template: Any, task: Task) -> Any:
    """Put the input into a template's strings. One that is only `{input}` becomes the value."""
    if isinstance(template, dict):
        return {key: _filled(value, task) for key, value in template.items()}
    if isinstance(template, list):
        return [_filled(item, task) for item in template]
    if not isinstance(template, str):
        return template
    if whole := INPUT.fullmatch(template):
        return _part(task, whole[1])
    return INPUT.sub(lambda found: as_text(_part(task, found[1])), template)


def _part(task: Task, column: str | None) -> Any:
    if not column:
        return task.input
    if not isinstance(task.input, dict) or column not in task.input:
        raise InputError(
            f"harness.body holds {{input.{column}}}, and the input of task {task.id} has no "
            f"{column}. List that column in tasks.input, or write {{input}}."
        )
    return task.input[column]
