"""A confirmed result's way to its reviewers: a branch, and then `after_promote`."""

from sgpo.logs import get_logger
from sgpo.nightly.hooks import run_hook
from sgpo.project import Project
from sgpo.report.edits import confirmed_within
from sgpo.report.summary import summarise
from sgpo.review.promote import promote_run
from sgpo.store.history import last_finished
from sgpo.store.records import Objection, Run

log = get_logger(__name__)


def undelivered(project: Project) -> Run | None:
    """The newest confirmed result that is still pending, unless it has its branch.

    It need not be tonight's, so one that a kill or a failed command held up goes out next time.
    """
    if not (project.config.nightly.promote and (last := last_finished(project.database))):
        return None
    confirmed = confirmed_within(project, last)
    same = confirmed and confirmed[-1].incumbent == last.incumbent
    if last.verdict == "confirmed" and not same:
        confirmed.append(last)
    if not confirmed or confirmed[-1].branch:
        return None
    refused = (o.made_at > confirmed[-1].started_at for o in project.database.find(Objection))
    return None if any(refused) else confirmed[-1]


def deliver(project: Project, run: Run) -> None:
    promotion = promote_run(project, run, force=False)
    log.info(f"The result of run {run.id} is on the branch {promotion.branch}")
    for warning in promotion.warnings:
        log.warning(warning)
    env = {
        "SGPO_RUN": run.id,
        "SGPO_BRANCH": promotion.branch,
        "SGPO_SUPERSEDES": " ".join(promotion.supersedes),
    }
    run = run.but(branch=promotion.branch)
    run_hook(project.config, "after_promote", env, summarise(project, run).model_dump_json())
    project.database.save(run)
