"""What can be known to be wrong from the files alone, before anything starts or is spent."""

import os

from sgpo.errors import InputError
from sgpo.harness.layout import HOW_TO_NAME
from sgpo.project import Project
from sgpo.sandbox.supplies import check_supplies
from sgpo.text import count

FEWEST_TEST_GROUPS = 5


def check_rollouts(project: Project) -> None:
    config, models = project.config, project.config.models
    if not (config.harness.command or models.agent or models.routes):
        raise InputError(
            "The built-in runtime needs a model. Add [models.agent], or set harness.command."
        )
    if config.scorer.kind == "rubric" and not (models.judge or models.agent):
        raise InputError("The rubric scorer needs a model. Add [models.judge] or [models.agent].")
    if config.scorer.kind not in ("rubric", "command", "tests") and not config.scorer.pattern:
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
    if (groups := len({task.group for task in project.splits.test})) >= FEWEST_TEST_GROUPS:
        return []
    return [
        f"The test split has {count(groups, 'group')}, and no gain can be confirmed with "
        f"fewer than {FEWEST_TEST_GROUPS}. Add tasks."
    ]


def check_search(project: Project) -> list[str]:
    """Returns warnings."""
    config, warnings = project.config, []
    check_rollouts(project)
    if config.proposer.kind == "model" and not (config.models.proposer or config.models.agent):
        raise InputError(
            "The model proposer needs a model. Add [models.proposer] or [models.agent], "
            'or set proposer.kind = "examples", which needs none.'
        )
    if config.proposer.kind == "examples":
        _need_targets(project, "The examples proposer")
    if idle := project.own_harness.idle_patterns():
        warnings.append(f"In harness.agents, {', '.join(idle)} matches no agent. {HOW_TO_NAME}")
    if config.harness.code:
        warnings.append("No edit in the vocabulary changes code, so harness.code stays as it is.")
    return warnings


def _need_targets(project: Project, who: str) -> None:
    if project.splits.validation[0].target is None:
        raise InputError(
            f"{who} needs targets, and {project.config.tasks.path} has no column that is "
            "clearly theirs. Name it in tasks.target."
        )
