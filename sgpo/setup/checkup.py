"""`sgpo check`: what a run would use, what would stop it, and what it could show."""

import math

from sgpo.errors import InputError
from sgpo.preflight import FEWEST_TEST_GROUPS, check_search
from sgpo.project import Project
from sgpo.replay.matching import MATCHES
from sgpo.setup.findings import Checkup
from sgpo.setup.trial import try_out
from sgpo.store.records import Target
from sgpo.tasks.task import SPLITS
from sgpo.text import count

# With one task in five changing its result either way, 5% one-sided and 80% power.
_TYPICAL_NOISE = (1.645 + 0.842) * math.sqrt(0.2)


def check_project(project: Project, offline: bool) -> Checkup:
    config, splits = project.config, project.splits
    harness = project.own_harness
    groups, span = len({task.group for task in splits.test}), config.scorer.span
    checkup = Checkup(
        agents=[Target(name=name, path=agent.path) for name, agent in harness.agents.items()],
        tasks={split: len(splits[split]) for split in SPLITS},
        test_groups=groups,
        # One task fixed in each of five groups, and none broken, is the least that reaches 5%.
        smallest_gain=span * FEWEST_TEST_GROUPS / len(splits.test)
        if groups >= FEWEST_TEST_GROUPS
        else None,
        likely_gain=min(
            span, span * max(_TYPICAL_NOISE / math.sqrt(groups), 1.4 * FEWEST_TEST_GROUPS / groups)
        ),
        sandbox=config.sandbox.kind,
        simulated=config.models.simulated,
        configured={section: model.name for section, model in config.models.configured().items()},
        warnings=[],
    )
    try:
        warnings = check_search(project) + _small_split(checkup, span)
        _check_targets(project)
    except InputError as problem:  # offline, a key or a model may well be for another machine
        return checkup.but(**{"warnings" if offline else "problems": [str(problem)]})
    if offline:
        return checkup.but(warnings=warnings)
    return try_out(project, harness, checkup.but(warnings=warnings))


def _small_split(checkup: Checkup, span: float) -> list[str]:
    if checkup.smallest_gain is None or checkup.smallest_gain <= 0.25 * span:
        return []
    return [
        f"The test split is small: with {count(checkup.tasks['test'], 'task')}, a pass/fail gain "
        f"below {checkup.smallest_gain:.2f} can never be confirmed. Add tasks."
    ]


def _check_targets(project: Project) -> None:
    """Free to do, and better found now than in the release test."""
    scorer = project.config.scorer
    for task in project.splits.everything() if scorer.kind in MATCHES else ():
        try:
            MATCHES[scorer.kind](scorer, task, "")
        except ValueError as error:
            raise InputError(
                f"The {scorer.kind} scorer cannot score task {task.id}: {error}. "
                "Correct the task, or choose another scorer.kind."
            ) from None
