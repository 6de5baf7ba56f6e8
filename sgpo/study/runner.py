"""A study at work: every entrant's search, side by side, and then their scores."""

import contextvars
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from functools import partial

from structlog.contextvars import bound_contextvars

from sgpo.common.logs import get_logger, json_file_handler, logging_to
from sgpo.errors import Halted, RunBlocked
from sgpo.evaluation.resources import RunResources
from sgpo.project import Project
from sgpo.search.beginning import begin_from
from sgpo.search.lifecycle import at_work, tracked
from sgpo.search.loop import Perform, directly, play_rounds
from sgpo.store.records import Run
from sgpo.store.studies import Study, StudyRun
from sgpo.study.funds import is_done, require_room
from sgpo.study.scoring import score_condition, with_equal_tokens
from sgpo.study.settings import phase_project, test_rollouts

log = get_logger(__name__)


@contextmanager
def sole_study(project: Project) -> Iterator[None]:
    with project.study_lock.as_runner() as alone:
        if not alone:
            raise RunBlocked("Another study is at work on this harness. Wait for it, or stop it.")
        yield


class StudyRunner:
    def __init__(self, project: Project, study_id: str) -> None:
        self._project, self._id = project, study_id
        self._benches: list[RunResources] = []
        self._lock, self._halted = threading.Lock(), False

    def study(self) -> Study:
        return self._project.database.one(Study, id=self._id)

    @contextmanager
    def at_work(self) -> Iterator[None]:
        with (
            bound_contextvars(study=self._id),
            tracked(self._project, self._id, Study),
            logging_to(json_file_handler(self._project.config.log_file(self._id))),
        ):
            yield

    def conduct(self, perform: Perform) -> None:
        """To resume is to conduct again."""
        project, study = self._project, self.study()
        waiting = [e for e in study.study_runs() if not is_done(project, study, e)]
        jobs = [partial(perform, "run", e.name, partial(self._search, study, e)) for e in waiting]
        self._side_by_side(jobs, study.parallel)
        project.database.save(with_equal_tokens(project, study))
        for condition in study.conditions:
            log.info(f"Scoring {condition} on the test split")
            perform("score", f"score · {condition}", partial(self._score, condition))
        project.database.save(self.study().replace(status="finished"))

    def halt(self) -> None:
        """Ends all work in flight, from any thread."""
        with self._lock:
            self._halted, benches = True, list(self._benches)
        for resources in benches:
            resources.halt()

    def _search(self, study: Study, entrant: StudyRun) -> None:
        """Each phase continues the last, as a night does, so the archive is rescored."""
        require_room(self._project, study, entrant)
        last = None
        for phase in range(len(study.orders[entrant.order])):
            own = phase_project(self._project, study, entrant, phase)
            name, baseline = f"{entrant.name}#{phase + 1}", study.baselines[entrant.condition]
            run = own.database.get(Run, id=name) or begin_from(own, name, baseline, last, [])
            if run.status != "finished":
                with at_work(own, name) as search, self._attending(search.resources):
                    search.test_rollouts = test_rollouts(own, study, phase)
                    play_rounds(search, directly)
                    search.update(status="finished", stopped_by=search.run().stopped_by or "rounds")
            last = own.database.one(Run, id=name)
        done = sum(is_done(self._project, study, other) for other in study.study_runs())
        log.info(f"Run {done} of {len(list(study.study_runs()))} is done: {entrant.name}")

    def _score(self, condition: str) -> None:
        score_condition(self._project, self.study(), condition, self._attending)

    @contextmanager
    def _attending(self, resources: RunResources) -> Iterator[None]:
        with self._lock:
            if self._halted:
                raise Halted
            self._benches.append(resources)
        try:
            yield
        finally:
            with self._lock:
                self._benches = [other for other in self._benches if other is not resources]

    def _side_by_side(self, jobs: Sequence[Callable[[], None]], width: int) -> None:
        """The first error stops them all, and each has cleaned up before it is raised."""
        with ThreadPoolExecutor(width) as threads:
            try:
                futures = [threads.submit(contextvars.copy_context().run, job) for job in jobs]
                for future in as_completed(futures):
                    future.result()
            except BaseException:
                threads.shutdown(wait=False, cancel_futures=True)
                self.halt()
                raise
