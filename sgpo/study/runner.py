"""Runs a stored study: the searches of all its runs side by side, and then their scoring."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from structlog.contextvars import bound_contextvars

from sgpo.common.logs import get_logger, json_file_handler, logging_to
from sgpo.common.parallel import map_parallel
from sgpo.errors import Halted, RunBlocked
from sgpo.project import Project
from sgpo.search.lifecycle import open_run, track_status
from sgpo.search.loop import evolve
from sgpo.search.outages import Patience, Waiting, quietly
from sgpo.search.perform import Perform
from sgpo.search.release.deferred import DeferredTest
from sgpo.search.services import OpenServices, Services, open_services
from sgpo.search.start import create_run
from sgpo.store.records import Run
from sgpo.store.studies import Study, StudyRun
from sgpo.study.scoring import score_condition, with_equal_tokens
from sgpo.study.settings import phase_project, scoring_rollouts
from sgpo.study.shares import hold_month, is_done

log = get_logger(__name__)


@contextmanager
def study_lock(project: Project) -> Iterator[None]:
    """Hold the project's study lock.

    Raises:
        RunBlocked: Another process holds it.
    """
    with project.study_lock.as_runner() as alone:
        if not alone:
            raise RunBlocked("Another study is at work on this harness. Wait for it, or stop it.")
        yield


class StudyRunner:
    """Takes one stored study to its end. `opener` starts the services of each of its runs."""

    def __init__(
        self, project: Project, study_id: str, opener: OpenServices = open_services
    ) -> None:
        self._project, self._id, self._opener = project, study_id, opener
        self._halts: list[Callable[[], None]] = []  # of the services that are open
        self._lock, self._halted = threading.Lock(), False
        self._patience = Patience.of(project, project.config.outages.wait_seconds)

    def study(self) -> Study:
        """Return the study as it is stored now."""
        return self._project.database.one(Study, id=self._id)

    @contextmanager
    def tracking(self) -> Iterator[None]:
        """Write the study's log file, and keep its status true to how the block ends."""
        with (
            bound_contextvars(study=self._id),
            track_status(self._project, self._id, Study),
            logging_to(json_file_handler(self._project.config.log_file(self._id))),
        ):
            yield

    def run(self, perform: Perform, waiting: Waiting = quietly) -> None:
        """Do what is left of the study, with `perform` running each search and each scoring.

        The first error stops all the searches. To resume is to call this again.

        Raises:
            RunBlocked: A monthly cap is reached.
            Outage: Something that the runs need stayed down for `outages.wait_seconds`.
        """
        self._patience.outlast(partial(self._attempt, perform), waiting)

    def _attempt(self, perform: Perform) -> None:
        with self._lock:
            self._halted = self._patience.halted.is_set()
        project, study = self._project, self.study()
        hold_month(project, study)
        searches = [
            partial(perform, "run", study_run.name, partial(self._search, study, study_run))
            for study_run in study.study_runs()
            if not is_done(project, study, study_run)
        ]
        map_parallel(searches, study.parallel, self._halt_searches)
        project.database.save(with_equal_tokens(project, study))
        for condition in study.conditions:
            log.info(f"Scoring {condition} on the test split")
            score = partial(score_condition, project, self.study(), condition, self._open_services)
            perform("score", f"score · {condition}", score)
        project.database.save(self.study().replace(status="finished"))

    def halt(self) -> None:
        """End all work in flight, from any thread."""
        self._patience.halted.set()
        self._halt_searches()

    def _halt_searches(self) -> None:
        with self._lock:
            self._halted, halts = True, list(self._halts)
        for halt in halts:
            halt()

    def _search(self, study: Study, study_run: StudyRun) -> None:
        """Run each phase as a run that continues the last, as one night continues another."""
        last = None
        for phase in range(len(study.orders[study_run.order])):
            own = phase_project(self._project, study, study_run, phase)
            name, baseline = f"{study_run.name}#{phase + 1}", study.baselines[study_run.condition]
            run = own.database.get(Run, id=name) or create_run(own, name, baseline, last, [])
            if run.status != "finished":
                self._evolve(own, name, scoring_rollouts(own, study, phase))
            last = own.database.one(Run, id=name)
        done = [is_done(self._project, study, other) for other in study.study_runs()]
        log.info(f"Run {sum(done)} of {len(done)} is done: {study_run.name}")

    def _evolve(self, project: Project, run_id: str, rollouts: int) -> None:
        forecast = self.study().forecast
        with open_run(project, run_id, opener=self._open_services) as services:
            services.budget.set_by_month = forecast.set_by_month if forecast else ()
            evolve(
                project,
                run_id,
                services,
                release=lambda _project, state, _evaluator, _budget: DeferredTest(state, rollouts),
                prepare=lambda *_: None,  # all its runs use the same tasks, under one forecast
            )

    @contextmanager
    def _open_services(self, project: Project, account: str) -> Iterator[Services]:
        with self._opener(project, account) as services:
            with self._lock:
                if self._halted:
                    raise Halted
                self._halts.append(services.halt)
            try:
                yield services
            finally:
                with self._lock:
                    self._halts.remove(services.halt)
