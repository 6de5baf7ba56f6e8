"""The settings, the tasks and the place in the store that each part of a study works with."""

from sgpo.config import Config
from sgpo.project import Project
from sgpo.store.studies import Study, StudyRun

SHARED_CAPS = ("tokens", "usd", "rollouts")  # budget.minutes stays a cap on each run


def condition_project(project: Project, study: Study, condition: str) -> Project:
    """For the study's own rollouts: its forecast, and its scores on the test split."""
    return project.apart(project.config.overridden(**study.conditions[condition]), study.id)


def phase_project(project: Project, study: Study, entrant: StudyRun, phase: int) -> Project:
    config = project.config.overridden(**study.conditions[entrant.condition])
    phases = study.orders[entrant.order]
    config = config.overridden(
        search={"seed": config.search.seed + entrant.seed, "rounds": phases[phase].rounds},
        sandbox={"concurrency": config.sandbox.concurrency // study.parallel or 1},
    )
    config = with_caps(config, {cap: share / len(phases) for cap, share in study.shares.items()})
    return project.apart(config, study.place(entrant), phases[phase].family)


def with_caps(config: Config, caps: dict[str, float | None] | dict[str, float]) -> Config:
    """Without the monthly ones, which the study as a whole has been held to."""
    whole = {
        cap: size and (size if cap == "usd" else max(int(size), 1)) for cap, size in caps.items()
    }
    budget = config.budget.model_copy(update=whole | {"monthly_tokens": None, "monthly_usd": None})
    return config.model_copy(update={"budget": budget})


def test_rollouts(project: Project, study: Study, phase: int) -> int:
    """About how many the scoring of one phase's incumbents takes. `project` is that phase's."""
    snapshots = 1 + ("equal_tokens" in study.measures)
    if phase and phase == len(study.orders[0]) - 1:
        snapshots += 1 + project.config.search.rounds // 2  # for forgetting, and for adaptation
    return snapshots * len(project.splits.final) * project.config.release.replays
