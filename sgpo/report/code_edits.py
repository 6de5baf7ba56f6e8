"""Edit diagnostics: structural edits against tuning ones, and the patches that were flagged."""

from sgpo.common.text import trim
from sgpo.project import Project
from sgpo.report.tables import Table
from sgpo.report.timeline import Timeline
from sgpo.store.records import Candidate

MOST_CHEATS, CHEAT_CHARACTERS = 20, 8_000


def kinds_table(course: Timeline) -> Table:
    rows = []
    for kind in ("structural", "tuning"):
        own = [c for c in course.candidates if c.code and c.code.kind == kind]
        valid = sum(c.outcome != "invalid" for c in own)
        won = [c for c in own if c.outcome == "admitted"]
        rate = len(won) / len(own) if own else None
        rows.append((kind, len(own), valid, len(won), rate, sum(c.gain or 0 for c in won)))
    columns = [("edits", ""), ("written", ","), ("valid", ","), ("admitted", ",")]
    columns += [("success rate", ".0%"), ("gain on validation", "+z.3f")]
    return Table("code-edits", columns, rows if any(row[1] for row in rows) else [])


def flagged(project: Project, course: Timeline) -> list[tuple[Candidate, list[str]]]:
    """The latest, each with the lines of its patch."""
    cheats = [c for c in course.candidates if c.fault == "cheat"][-MOST_CHEATS:]
    return [(c, patch_lines(project, str(c.snapshot), CHEAT_CHARACTERS)) for c in cheats]


def patch_lines(project: Project, snapshot: str, characters: int) -> list[str]:
    patch = project.snapshots.patch(f"{snapshot}^", snapshot).decode(errors="replace")
    return trim(patch, characters).rstrip("\n").split("\n")
