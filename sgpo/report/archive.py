"""A run's archive: the document that `sgpo archive --json` prints."""

from datetime import UTC, datetime, timedelta

from sgpo.errors import InputError
from sgpo.project import Project
from sgpo.store.records import Candidate, Entry, Record, Run


class ArchivedSnapshot(Record):
    """One slot's entry. Its scores are on validation."""

    slot: str
    snapshot: str
    domain: str  # that it is kept for, or else the one on which it does best against the incumbent
    domain_score: float | None
    score: float
    domains: dict[str, float]
    category: str
    edit: str | None  # its last one; None for the version that an island began with
    run: str  # that made it
    round: int | None
    age_days: float  # since that run started
    is_incumbent: bool


class ArchiveListing(Record):
    """The archive as one run left it, or has it now."""

    run: str
    policy: str
    simulated: bool
    incumbent: str
    incumbent_score: float | None
    entries: list[ArchivedSnapshot]


def list_archive(project: Project, run: Run) -> ArchiveListing:
    """Return a run's archive, with its entries in the order of their slots."""
    slots = sorted(run.archive.slots.items())
    return ArchiveListing(
        run=run.id,
        policy=run.archive.policy or "none",
        simulated=run.simulated,
        incumbent=run.incumbent,
        incumbent_score=run.incumbent_score,
        entries=[_describe(project, run, slot, entry) for slot, entry in slots],
    )


def find_entry(listing: ArchiveListing, name: str) -> ArchivedSnapshot:
    """Return the entry in a slot, or with a snapshot whose id starts so, or raise `InputError`."""
    found = [entry for entry in listing.entries if entry.slot == name]
    found = found or [e for e in listing.entries if name and e.snapshot.startswith(name)]
    if len({entry.snapshot for entry in found}) != 1:
        slots = ", ".join(repr(short_slot(entry)) for entry in listing.entries)
        fix = f"Use one of: {slots}" if slots else "It is empty"
        raise InputError(f"The archive of run {listing.run} has no slot {name!r}. {fix}.")
    return found[0]


def short_slot(entry: ArchivedSnapshot) -> str:
    """Return a slot's name to type. The `random` archive names a slot for its snapshot."""
    return entry.slot[:8] if entry.slot in (entry.snapshot, "") else entry.slot


def _describe(project: Project, run: Run, slot: str, entry: Entry) -> ArchivedSnapshot:
    database, domains = project.database, entry.standing.domains
    made = [
        (database.one(Run, id=candidate.run), candidate)
        for candidate in database.find(Candidate, snapshot=entry.snapshot)
    ]
    maker, candidate = min(made, key=lambda pair: pair[0].started_at) if made else (run, None)
    to_beat = run.incumbent_domains or {}
    strongest = max(sorted(domains), key=lambda d: domains[d] - to_beat.get(d, 0), default="")
    domain = slot if run.archive.policy == "domain" else strongest
    return ArchivedSnapshot(
        slot=slot,
        snapshot=entry.snapshot,
        domain=domain,
        domain_score=domains.get(domain),
        score=entry.standing.score,
        domains=domains,
        category=entry.category,
        edit=candidate.edit if candidate else None,
        run=maker.id,
        round=candidate.round if candidate else None,
        age_days=round((datetime.now(UTC) - maker.started_at) / timedelta(days=1), 3),
        is_incumbent=entry.snapshot == run.incumbent,
    )
