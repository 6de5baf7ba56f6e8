"""The names by which a user refers to a version of the harness."""

from sgpo.errors import InputError
from sgpo.project import Project
from sgpo.store.history import find_run


def find_snapshot(project: Project, name: str | None, run: str | None = None) -> str:
    """Return the snapshot of a version.

    Args:
        project: The open project.
        name: "baseline" or "incumbent", a snapshot's commit, a revision of the user's repository,
            or None for the user's files.
        run: Whose baseline or incumbent is meant. By default the latest run's.

    Raises:
        InputError: There is no such version, or today's settings do not fit its files.
    """
    if name in ("baseline", "incumbent"):
        return str(getattr(find_run(project.database, run), name))
    if name is None:
        return project.snapshot_baseline()
    if not (snapshot := project.snapshots.resolve(name) or project.snapshot_revision(name)):
        raise InputError(
            f"There is no snapshot or git revision {name!r}. `sgpo show --json` lists a run's "
            "snapshots. In a shallow clone, fetch the revision first."
        )
    try:
        project.harness(snapshot)
    except InputError as error:
        raise InputError(f"{project.config.file.name} does not fit {name}: {error}") from None
    return snapshot
