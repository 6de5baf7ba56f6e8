"""What can be known to be wrong from the files alone, before anything starts or is spent."""

import os
from importlib.util import find_spec

from sgpo.config import Config
from sgpo.errors import InputError
from sgpo.harness.code.numbers import MARK, knobs_of
from sgpo.harness.layout import HOW_TO_NAME
from sgpo.project import Project
from sgpo.sandbox.supplies import check_supplies
from sgpo.tasks.milestones import declared_for
from sgpo.text import count
from sgpo.vocabulary import VOCABULARY, applying_to, operations_of

FEWEST_TEST_GROUPS = 5


def check_rollouts(project: Project) -> None:
    config, models = project.config, project.config.models
    if not (config.harness.command or models.agent or models.routes):
        raise InputError(
            "The built-in runtime needs a model. Add [models.agent], or set harness.command."
        )
    if config.scorer.kind == "rubric" and not (models.judge or models.agent):
        raise InputError("The rubric scorer needs a model. Add [models.judge] or [models.agent].")
    if config.scorer.kind == "milestones":
        _check_milestones(project)
    elif config.scorer.kind not in ("rubric", "command", "tests") and not config.scorer.pattern:
        _need_targets(project, f"The {config.scorer.kind} scorer")
    agents = project.own_harness.agents.values()
    if not config.harness.command and any(agent.place for agent in agents):
        raise InputError("The built-in runtime runs only prompt files. Set harness.command.")
    if not (config.harness.command or config.harness.routing) and len(agents) > 1:
        raise InputError(
            f"The built-in runtime needs harness.routing to run {len(agents)} agents. "
            "Add a routing file, or set harness.command to run them your own way."
        )
    if config.scorer.kind == "tests" and not all(t.workspace for t in project.splits.everything()):
        raise InputError("The tests scorer needs a `workspace` folder for every task. Add them.")
    check_supplies(config, project.private)
    for section, model in models.configured().items():
        if (variable := model.api_key_env) and not os.environ.get(variable, "").strip():
            # One that is not in capitals may be the key itself, pasted in the wrong place.
            name = variable if variable.isupper() else "The variable"
            raise InputError(f"{name} is not set. Export it, or change {section}.api_key_env.")


def check_release(project: Project) -> list[str]:
    """Returns warnings."""
    groups = len({task.group for task in project.splits.test})
    if groups >= FEWEST_TEST_GROUPS or project.config.tasks.single:
        return []
    return [
        f"The test split has {count(groups, 'group')}, and no gain can be confirmed with "
        f"fewer than {FEWEST_TEST_GROUPS}. Add tasks."
    ]


def check_search(project: Project) -> list[str]:
    """Returns warnings."""
    config, warnings = project.config, []
    check_rollouts(project)
    _check_operations(project)
    _check_proposers(project)
    if config.search.targeting == "blame":
        check_credit(config)
    if idle := project.own_harness.idle_patterns():
        warnings.append(f"In harness.agents, {', '.join(idle)} matches no agent. {HOW_TO_NAME}")
    if config.harness.code and not config.harness.command:
        warnings.append("The built-in runtime runs no code, so harness.code stays as it is.")
    elif idle := project.own_harness.idle_code_patterns():
        warnings.append(f"In harness.code, {', '.join(idle)} matches no text file.")
    return warnings


def _check_operations(project: Project) -> None:
    proposer = project.config.proposer
    possible = operations_of(proposer)
    for operation, kind in proposer.operations.items():
        if operation not in VOCABULARY:
            raise InputError(
                f"proposer.operations.{operation} is no operation. Use: {', '.join(VOCABULARY)}."
            )
        if operation not in possible:
            raise InputError(
                f"The {kind} proposer cannot write {operation}. Correct proposer.operations."
            )
    if not any(category.operation in possible for category in applying_to(project.config.harness)):
        lacking = "harness.code and a command" if proposer.kind == "tune" else "harness.agents"
        raise InputError(f"The {proposer.kind} proposer has nothing to edit. Set {lacking}.")


def _check_proposers(project: Project) -> None:
    config, code = project.config, project.own_harness.code
    proposer, kinds = config.proposer, config.proposer.kinds
    for kind in (
        kinds & {"model", "agent"} if not (config.models.proposer or config.models.agent) else ()
    ):
        raise InputError(
            f"The {kind} proposer needs a model. Add [models.proposer] or [models.agent], "
            f'or set proposer.kind = "{"tune" if code else "examples"}", which needs none.'
        )
    if "examples" in kinds:
        _need_targets(project, "The examples proposer")
    if "agent" in kinds and not proposer.agent_command and not find_spec("minisweagent"):
        raise InputError(
            "The agent proposer needs mini-swe-agent. Install sgpo[agent], or name another coding "
            "agent in proposer.command."
        )
    knobs = [knob for path, text in code.items() for knob in knobs_of(path, text)]
    if kinds == {"tune"} and not knobs:
        raise InputError(
            f"There is no number to tune in {', '.join(code)}. End a line that holds some with a "
            f"comment such as `{MARK} 0.1 10`."
        )
    least = 2 * min(proposer.tasks, len(project.splits.optimisation))
    if "tune" in kinds and proposer.rollouts < least:
        raise InputError(
            f"The tune proposer compares settings. Set proposer.rollouts to {least} or more."
        )


def _check_milestones(project: Project) -> None:
    for task in project.splits.everything():
        try:
            declared_for(task, project.config.scorer)
        except ValueError as error:
            raise InputError(f"Task {task.id} cannot be scored: {error}.") from None


def check_credit(config: Config) -> None:
    if config.search.credit != "admire":
        return
    if not (config.models.proposer or config.models.agent):
        raise InputError("admire distils milestones with a model. Add [models.proposer].")
    if not (config.models.embedding or find_spec("onnxruntime")):
        raise InputError(
            "admire compares steps by their embeddings. Add [models.embedding], or install "
            "sgpo[embeddings] for a small local model."
        )


def _need_targets(project: Project, who: str) -> None:
    if project.splits.validation[0].target is None:
        raise InputError(
            f"{who} needs targets, and {project.config.tasks.path} has no column that is "
            "clearly theirs. Name it in tasks.target."
        )
