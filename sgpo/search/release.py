"""The verdict: whether to spend a look at the test split, and what the look means."""

import math
from datetime import UTC, datetime

from sgpo.common.logs import get_logger
from sgpo.common.seeds import digest
from sgpo.common.text import count
from sgpo.edits.lineage import includes_result
from sgpo.search.context import Search
from sgpo.search.looks import PowerEstimate, marks
from sgpo.search.significance import tasks_needed
from sgpo.search.testing import release_tasks, tested
from sgpo.search.verification import verified
from sgpo.search.wear import wear_of, worn_warning
from sgpo.store.history import runs_finished_since
from sgpo.store.records import NO_TEST_SPLIT, Look, Release, Run, Spent, TestResult, Verification

log = get_logger(__name__)


def release(search: Search) -> None:
    (_verify if search.config.tasks.single else _test)(search)


def _verify(search: Search) -> None:
    run = search.run()
    result = verified(search, run) if run.incumbent != run.baseline else None
    note = Release(look="none", reason=NO_TEST_SPLIT)
    search.database.save(_finished(search, result).replace(verification=result, release=note))


def _test(search: Search) -> None:
    run, look, note = search.run(), None, Release(look="none", reason="nothing was admitted")
    if run.incumbent != run.baseline:
        look, note = _look(search, run)
    new, result = [look] if look and look.run == run.id else [], look.result if look else None
    wear = wear_of(search.project, *new)
    if warning := worn_warning(search.project, wear):
        search.warn(warning)
    note = note.replace(looks=len(wear.looks), next_level=wear.level, worn=wear.level is None)
    search.database.save(_finished(search, result).replace(test=result, release=note), *new)


def _finished(search: Search, result: TestResult | Verification | None) -> Run:
    run, convincing = search.run(), result and result.convinces(search.config.release.min_gain)
    verdict = "confirmed" if convincing else "unconfirmed"
    return run.replace(
        status="finished",
        stopped_by=run.stopped_by or "rounds",
        verdict="unchanged" if run.incumbent == run.baseline else verdict,
    )


def _look(search: Search, run: Run) -> tuple[Look | None, Release]:
    baseline, incumbent = map(search.snapshots.tree_id, (run.baseline, run.incumbent))
    about = sorted((t.key, t.group, t.must_pass) for t in release_tasks(search))
    pair = digest(baseline, incumbent, search.evaluator.identity, about)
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


def _prospect(search: Search, run: Run, baseline: str) -> PowerEstimate:
    replays = 1 if run.form and run.form.steady else search.config.release.replays
    # Edits that were carried to a new baseline are no news, or daily commits would wear the split.
    earlier = [
        look
        for look in search.wear.looks
        if look.baseline == baseline
        or includes_result(search.project, run, search.database.one(Run, id=look.run))
    ]
    return PowerEstimate(
        gain=(run.incumbent_score or 0) - (run.baseline_score or 0),
        error=(run.noise or 0) / math.sqrt(len(search.splits.test) * replays),
        groups=len({task.group for task in search.splits.test}),
        gain_at_last_look=earlier[-1].validation_gain if earlier else None,
    )


def _postponed(search: Search, prospect: PowerEstimate, level: float) -> Release | None:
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
