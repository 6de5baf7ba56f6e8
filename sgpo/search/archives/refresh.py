"""Brings a stored archive up to date before it is used."""

from sgpo.search.archives import Archive
from sgpo.search.state import RunState
from sgpo.search.validation import Validator
from sgpo.store.records import Entry, Run


def refresh_archive(state: RunState, validator: Validator, archive: Archive) -> Run:
    """Return the run, after rebuilding its archive if the policy or the scores are out of date.

    A score is out of date once the validation tasks, the scorer or the model have changed. Such
    entries are measured again, and that is charged.
    """
    run = state.run()
    entries = archive.reusable(run.archive)
    fingerprint = validator.spec.fingerprint
    stale = dict.fromkeys(e.snapshot for e in entries if e.standing.basis != fingerprint)
    if archive.fits(run.archive) and not stale:
        return run
    validator.start(stale, "rescoring")
    scores = {s: validator.summarise(validator.measure(s, purpose="rescoring")) for s in stale}
    entries = [e.replace(standing=scores.get(e.snapshot, e.standing)) for e in entries]

    def incumbent() -> Entry:
        standing = validator.summarise(validator.measure(run.incumbent))
        return Entry(snapshot=run.incumbent, category="start", standing=standing)

    state.update(archive=archive.rebuild(entries, incumbent))
    return state.run()
