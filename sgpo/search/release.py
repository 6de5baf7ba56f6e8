"""The verdict: whether to spend a look at the test split, and what the look means."""

import math
from datetime import UTC, datetime

from sgpo.logs import get_logger
from sgpo.report.edits import holds
from sgpo.search.context import Search
from sgpo.search.looks import Prospect, marks
from sgpo.search.significance import tasks_needed
from sgpo.search.testing import release_tasks, tested
from sgpo.search.wear import wear_of, worn_warning
from sgpo.seeds import digest
from sgpo.store.history import runs_finished_since
from sgpo.store.records import Look, Release, Run, Spent, TestResult, Verdict
from sgpo.text import count

log = get_logger(__name__)


def release(search: Search) -> None:
    run, look, note = search.run(), None, Release(look="none", reason="nothing was admitted")
    if run.incumbent != run.baseline:
        look, note = _look(search, run)
    new = [look] if look and look.run == run.id else []
    wear = wear_of(search.project, *new)
    if warning := worn_warning(search.project, wear):
        search.warn(warning)
    finished = search.run().but(
        status="finished",
        stopped_by=run.stopped_by or "rounds",
        verdict=_verdict(search, run, look.result if look else None),
        test=look.result if look else None,
        release=note.but(looks=len(wear.looks), next_level=wear.level, worn=wear.level is None),
    )
    search.database.save(finished, *new)


def _verdict(search: Search, run: Run, result: TestResult | None) -> Verdict:
    if run.incumbent == run.baseline:
        return "unchanged"
    convincing = result and result.convinces(search.config.release.min_gain)
    return "confirmed" if convincing else "unconfirmed"


def _look(search: Search, run: Run) -> tuple[Look | None, Release]:
    baseline, incumbent = map(search.snapshots.tree_id, (run.baseline, run.incumbent))
    about = sorted((t.key, t.group, t.must_pass) for t in release_tasks(search))
    pair = digest(baseline, incumbent, search.replayer.identity, about)
    if earlier := search.database.get(Look, pair=pair):
        return earlier, Release(look="earlier", reason=f"run {earlier.run} tested this very pair")
    if not (level := search.wear.level):
        return None, Release(look="none", reason="the test split is worn")
    prospect = _prospect(search, run, baseline)
    if note := _postponed(search, prospect, level):
        return None, note
    log.info("Testing the incumbent against the baseline on the test split")
    search.budget.set_aside(Spent())
    if not (result := tested(search, level, prospect.gain)):
        return None, Release(look="none", reason="the budget did not cover the test")
    look = Look(
        run=run.id,
        made_at=datetime.now(UTC),
        pair=pair,
        baseline=baseline,
        tasks=marks(search.splits.test),
        level=level,
        validation_gain=prospect.gain,
        result=result,
    )
    number = len(search.wear.looks) + 1
    return look, Release(look="spent", reason=f"look {number} at this test split")


def _prospect(search: Search, run: Run, baseline: str) -> Prospect:
    replays = 1 if run.form and run.form.steady else search.config.release.replays
    # Edits that were carried to a new baseline are no news, or daily commits would wear the split.
    earlier = [
        look
        for look in search.wear.looks
        if look.baseline == baseline
        or holds(search.project, run, search.database.one(Run, id=look.run))
    ]
    return Prospect(
        gain=(run.incumbent_score or 0) - (run.baseline_score or 0),
        error=(run.noise or 0) / math.sqrt(len(search.splits.test) * replays),
        groups=len({task.group for task in search.splits.test}),
        gain_at_last_look=earlier[-1].validation_gain if earlier else None,
    )


def _postponed(search: Search, prospect: Prospect, level: float) -> Release | None:
    """Why not to look now, if there is a reason. A run of no rounds is a request for a look."""
    settings, looks = search.config.release, search.wear.looks
    waited = runs_finished_since(search.database, looks[-1].made_at if looks else None) + 1
    if prospect.deserves_a_look(level, settings, waited) or not search.config.search.rounds:
        return None
    if prospect._replace(gain_at_last_look=None).may_succeed(level, settings.min_gain):
        reason, needed = "validation shows little progress since the last look", None
    else:
        reason = "the gain on validation is too small for a look to succeed"
        tasks = len(search.splits.test)
        needed = tasks_needed(tasks, prospect.error * math.sqrt(tasks), prospect.gain, level)
    left = count(settings.every - waited, "run")
    return Release(look="none", reason=f"{reason}; one is due in {left}", tasks_needed=needed)
