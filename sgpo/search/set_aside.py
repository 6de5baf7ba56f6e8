"""Sets aside the tasks on which the judge declines your version, or the incumbent."""

from collections.abc import Sequence

from sgpo.common.logs import get_logger
from sgpo.evaluation.unscored import require_few, unscored_in
from sgpo.search.state import RunState
from sgpo.store.history import tasks_tried
from sgpo.store.scored import ScoredRollout

log = get_logger(__name__)


def set_aside(state: RunState, results: Sequence[ScoredRollout]) -> list[ScoredRollout]:
    """Store the tasks that have an unscored result, and return the results of the others.

    Raises:
        ScorerError: Too many tasks are unscored.
    """
    if not (found := unscored_in(results)):
        return list(results)
    known = state.run().unscored
    tried = max(tasks_tried(state.database, state.id), len({r.task.id for r in results} | {*known}))
    require_few(state.project, known | found, tried)
    for task in found.keys() - known.keys():
        log.info(f"Task {task} is set aside: {found[task]}")
    state.update(unscored=known | found)
    return [result for result in results if result.task.id not in found]
