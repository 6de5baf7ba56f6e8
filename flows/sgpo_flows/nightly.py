"""One night as a flow: resume, pull, run, promote, tell the team, and tidy up."""

from contextlib import suppress
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any
from uuid import UUID

from prefect import flow, states
from prefect.client.schemas.objects import FlowRun, State
from prefect.runtime import flow_run

from sgpo.common.logs import get_logger, logging_to, stderr_handler
from sgpo.config import ArchivePolicy, Config, load_config
from sgpo.delivery.hooks import run_hook
from sgpo.delivery.nightly import deliver, undelivered
from sgpo.errors import Cancelled, Outage, RunBlocked, SgpoError, full_disk_as_outage
from sgpo.maintenance.pruning import prune
from sgpo.project import Project
from sgpo.report.summary import summarise
from sgpo.report.summary_text import plain_text, subject_line
from sgpo.search.beginning import begin
from sgpo.search.lifecycle import run_lock, tracked
from sgpo.store.history import all_runs
from sgpo.store.records import Run
from sgpo_flows import notices
from sgpo_flows.calendar import is_overtaken
from sgpo_flows.contact import prefect_client
from sgpo_flows.evolve import as_task, conduct, evolve, prefects_errors_as_ours, shown

log = get_logger("sgpo.flows")
Ending = State[Any]


def _tell_of_crash(flow: object, flow_run: FlowRun, state: Ending) -> None:
    """`sgpo serve` calls this, since the night's own process is gone."""
    night = _Night(Path(flow_run.parameters["config"]), flow_run.parameters.get("notify"))
    night.tell("crashed", f"{state.message}\nThe next night resumes its run.")


@flow(
    name="sgpo-nightly",
    flow_run_name=lambda: f"night of {datetime.now():%Y-%m-%d %H:%M}",
    persist_result=False,
    on_crashed=[_tell_of_crash],
)
def nightly(
    config: str,
    rounds: int | None = None,
    tokens: int | None = None,
    archive: ArchivePolicy | None = None,
    seed: int | None = None,
    notify: str | None = None,
) -> Ending:
    """Evolves one harness, going on from the night before.

    Args:
        config: The path of its sgpo.toml.
        rounds: Overrides search.rounds.
        tokens: Overrides budget.tokens.
        archive: Overrides search.archive.
        seed: Overrides search.seed.
        notify: The notification block, as in slack-webhook/ops.
    """
    night = _Night(Path(config), notify, rounds=rounds, tokens=tokens, archive=archive, seed=seed)
    with logging_to(stderr_handler(night.title)):
        try:
            if is_overtaken(UUID(flow_run.id)):
                return states.Cancelled(name="Skipped", message="A later night is due as well.")
            with full_disk_as_outage():
                return night.spend()
        except Cancelled as cancelled:
            return states.Cancelled(message=str(cancelled))
        except RunBlocked as reason:
            night.tell("skipped", str(reason))
            return states.Cancelled(name="Skipped", message=str(reason))
        except Outage as outage:
            night.tell("paused", f"{outage}\nThe next night resumes it, as `sgpo resume` would.")
            return states.Failed(name="Outage", message=str(outage))
        except SgpoError as error:
            night.tell("failed", str(error))
            return states.Failed(message=str(error))
        except Exception as error:
            night.tell("failed", repr(error))
            raise


class _Night:
    def __init__(self, file: Path, block: str | None, **overrides: Any) -> None:
        self._file, self._block, self._overrides = file, block, overrides
        self.title = f"{file.parent.name}/{file.name}".removesuffix("/sgpo.toml")

    def spend(self) -> Ending:
        with Project(self._config()) as project, run_lock(project):
            self._resume(project)
            if project.config.nightly.before_run:
                as_task("before_run", "before_run", partial(run_hook, project.config, "before_run"))
            with Project(self._config()) as pulled:
                ending = self._run(pulled)
                if pulled.config.nightly.gc:
                    with suppress(RunBlocked):  # an eval is at work, and tomorrow will do
                        as_task("gc", "gc", lambda: log.info(str(prune(pulled))))
        return ending

    def tell(self, state: str, body: str) -> None:
        log.warning(text := f"{state.capitalize()}: {body}")
        notices.notify(self._block, f"sgpo · {self.title} · {state}", text)

    def _config(self) -> Config:
        return load_config(self._file).for_run(**self._overrides)

    def _resume(self, project: Project) -> None:
        """A run that cannot be finished does not hold up tonight's, unless an outage is why."""
        last = next(iter(all_runs(project.database)), None)
        if last and last.status in ("paused", "interrupted"):
            log.info(f"Resuming run {last.id}")
            try:
                with prefects_errors_as_ours():
                    evolve(str(self._file), last.id)
                self._conclude(project, last.id)
            except (Outage, Cancelled):
                raise
            except SgpoError as error:
                self.tell("not resumed", f"Run {last.id}: {error}")

    def _run(self, project: Project) -> Ending:
        run = begin(project, fresh=False).id
        with tracked(project, run), prefect_client() as client:
            client.set_flow_run_name(UUID(flow_run.id), run)
        with shown(project, run) as artifacts:
            conduct(project, run, artifacts)
            return self._conclude(project, run)

    def _conclude(self, project: Project, run: str) -> Ending:
        problem, delivered = "", ""
        if pending := undelivered(project):
            try:
                as_task("promote", "promote", partial(deliver, project, pending))
                delivered = f"sgpo/{pending.id} is ready for review"
            except SgpoError as error:
                problem = f"Run {pending.id} is confirmed, but was not delivered: {error}"
                log.error(problem)
        summary = summarise(project, project.database.one(Run, id=run))
        parts = (subject_line(summary), delivered, problem and "not delivered")
        subject = " · ".join(filter(None, parts))
        body = "\n".join(filter(None, [problem, delivered, plain_text(summary)]))
        notices.notify(self._block, f"sgpo · {self.title} · {subject}", body)
        log.info(f"Run {run} is {subject}")
        if problem:
            return states.Failed(message=problem)
        return states.Completed(message=subject)
