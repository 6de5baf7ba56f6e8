"""`sgpo run --from`: the stored snapshot that a run starts from, in place of the last result."""

from sgpo.edits.lineage import brings_back
from sgpo.errors import InputError
from sgpo.project import Project
from sgpo.store.history import all_runs
from sgpo.store.records import Candidate, Objection, Run


def with_incumbent(project: Project, last: Run | None, name: str) -> Run:
    """Return the run to continue, as if a snapshot had been its result.

    That is the last run if the snapshot builds on its baseline, and else the run that made it.

    Args:
        project: The open project.
        last: The last finished run.
        name: A slot of the latest run's archive, or a start of a snapshot's id.

    Raises:
        InputError: No run has measured that snapshot, or it holds an edit that was rejected.
    """
    database, runs = project.database, all_runs(project.database)
    entry = runs[0].archive.slots.get(name) if runs else None
    snapshot = entry.snapshot if entry else project.snapshots.resolve(name)
    if not snapshot:
        raise InputError(
            f"{name!r} is no snapshot, and no slot of the archive. `sgpo archive` lists both."
        )
    made = {c.run: c for c in database.find(Candidate, snapshot=snapshot) if c.standing}
    source = next((r for r in runs if r.id in made or snapshot in (r.incumbent, r.baseline)), None)
    if not source:
        raise InputError(
            f"No run has measured the snapshot {snapshot[:8]} as a valid candidate. "
            "`sgpo archive` lists some to start from."
        )
    for objection in database.find(Objection):
        if brings_back(project, source.baseline, snapshot, objection):
            raise InputError(
                f"The snapshot {snapshot[:8]} holds an edit that was rejected ({objection.edit}: "
                f"{objection.reason}). `sgpo archive` lists others to start from."
            )
    is_same_line = last and (last.lineage, last.baseline) == (source.lineage, source.baseline)
    return (last if last and is_same_line else source).replace(
        incumbent=snapshot,
        noise=made[source.id].noise if source.id in made else source.noise,
        generation=max(run.generation for run in runs if run.lineage == source.lineage),
    )
