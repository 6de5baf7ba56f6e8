"""Reads and writes one run's records. The store is a search's only state."""

import threading
from typing import Any

from sgpo.common.logs import get_logger
from sgpo.project import Project
from sgpo.store.history import recent_candidates
from sgpo.store.records import Candidate, Record, Round, Run

log = get_logger(__name__)


class RunState:
    """One run's view of the store. It caches no record, and is safe from any thread.

    Attributes:
        harness: Loads the harness of a snapshot.
    """

    def __init__(self, project: Project, run_id: str) -> None:
        self.project, self.id = project, run_id
        self.database, self.snapshots = project.database, project.snapshots
        self.harness = project.harness
        self._updating = threading.RLock()

    def run(self) -> Run:
        """Return the run as it is stored now."""
        return self.database.one(Run, id=self.id)

    def round(self, number: int) -> Round | None:
        """Return a round, or None if its requests have not been made."""
        return self.database.get(Round, run=self.id, number=number)

    def candidates(self, number: int) -> list[Candidate]:
        """Return a round's candidates, in the order of their slots."""
        return self.database.find(Candidate, run=self.id, round=number)

    def earlier_candidates(self, number: int, limit: int) -> list[Candidate]:
        """Return the newest judged candidates with a patch from before a round, of any night."""
        own = len(self.candidates(number))
        found = recent_candidates(self.database, self.run(), limit + own)
        return [c for c in found if (c.run, c.round) != (self.id, number)][:limit]

    def parent_of(self, candidate: Candidate) -> str:
        """Return the snapshot that a candidate's patch applies to."""
        if candidate.merge:
            return candidate.merge.onto
        return self.database.one(Round, run=candidate.run, number=candidate.round).parent

    def save(self, *records: Record) -> None:
        """Write rounds and candidates in one transaction."""
        self.database.save(*records)

    def update(self, *records: Record, **changes: Any) -> None:
        """Change fields of the run, and write `records` in the same transaction."""
        with self._updating:
            self.database.save(self.run().replace(**changes), *records)

    def warn(self, message: str) -> None:
        """Log a warning and keep it for the summary, unless the run has it already."""
        with self._updating:
            warnings = self.run().warnings
            if message not in warnings:
                log.warning(message)
                self.update(warnings=[*warnings, message])
