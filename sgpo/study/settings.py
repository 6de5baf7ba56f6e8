"""The settings, the tasks and the place in the store that each part of a study works with."""

from collections.abc import Mapping

from sgpo.config import Config
from sgpo.project import Project
from sgpo.store.studies import Study, StudyRun

SHARED_CAPS = ("tokens", "usd", "rollouts")  # budget.minutes stays a cap on each run


def condition_project(project: Project, study: Study, condition: str) -> Project:
    """Return the project for a condition's forecast, and for its scores on the test split."""
    return project.apart(project.config.overridden(**study.conditions[condition]), study.id)


def phase_project(project: Project, study: Study, study_run: StudyRun, phase: int) -> Project:
    """Return the project for one phase of one run, with its seed, tasks and share of the caps."""
    config = project.config.overridden(**study.conditions[study_run.condition])
    phases = study.orders[study_run.order]
    config = config.overridden(
        search={"seed": config.search.seed + study_run.seed, "rounds": phases[phase].rounds},
        sandbox={"concurrency": config.sandbox.concurrency // study.parallel or 1},
    )
    config = with_caps(config, {cap: share / len(phases) for cap, share in study.shares.items()})
    return project.apart(config, study.place(study_run), phases[phase].family)


def with_caps(config: Config, caps: Mapping[str, float | None]) -> Config:
    """Return the config with these caps."""
    whole = {
        cap: size and (size if cap == "usd" else max(int(size), 1)) for cap, size in caps.items()
    }
    budget = config.budget.model_copy(update=whole)
    return config.model_copy(update={"budget": budget})


def scoring_rollouts(project: Project, study: Study, phase: int) -> int:
    """Return about how many rollouts one phase's scoring takes. `project` is that phase's."""
    snapshots = 2 if "equal_tokens" in study.measures else 1
    if phase and phase == len(study.orders[0]) - 1:
        snapshots += 1 + project.config.search.rounds // 2  # for forgetting, and for adaptation
    return snapshots * len(project.splits.final) * project.config.release.replays
