"""A confirmed result's way to its reviewers: a branch, and then `after_promote`."""

from sgpo.common.logs import get_logger
from sgpo.delivery.hooks import run_hook
from sgpo.delivery.promote import branches_of, promote_run
from sgpo.edits.lineage import included_confirmed_runs
from sgpo.project import Project
from sgpo.report.summary import summarise
from sgpo.store.history import last_finished
from sgpo.store.records import Objection, Run

log = get_logger(__name__)


def undelivered(project: Project) -> Run | None:
    """The newest confirmed result that is still pending, unless it has its branch.

    It need not be tonight's, so one that a kill or a failed command held up goes out next time.
    """
    if not (project.config.nightly.promote and (last := last_finished(project.database))):
        return None
    confirmed = included_confirmed_runs(project, last)
    same = confirmed and confirmed[-1].incumbent == last.incumbent
    if last.verdict == "confirmed" and not same:
        confirmed.append(last)
    if not confirmed or confirmed[-1].branch:
        return None
    refused = (o.made_at > confirmed[-1].started_at for o in project.database.find(Objection))
    return None if any(refused) else confirmed[-1]


def deliver(project: Project, run: Run) -> None:
    """A branch from an earlier attempt stands, though the repository may have moved on."""
    if not branches_of(project, [run.id]):
        for warning in promote_run(project, run, force=False).warnings:
            log.warning(warning)
    summary = summarise(project, run := run.replace(branch=f"sgpo/{run.id}"))
    log.info(f"The result of run {run.id} is on the branch {run.branch}")
    env = {
        "SGPO_RUN": run.id,
        "SGPO_BRANCH": str(run.branch),
        "SGPO_SUPERSEDES": " ".join(branches_of(project, summary.builds_on)),
    }
    run_hook(project.config, "after_promote", env, summary.model_dump_json())
    project.database.save(run)
