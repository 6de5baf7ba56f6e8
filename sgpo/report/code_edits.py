"""Edit diagnostics: structural edits against tuning ones, and the patches that were flagged."""

from sgpo.common.text import trim
from sgpo.project import Project
from sgpo.report.tables import Table
from sgpo.report.timeline import Timeline
from sgpo.store.records import Candidate

MOST_CHEATS, CHEAT_CHARACTERS = 20, 8_000


def kinds_table(timeline: Timeline) -> Table:
    """Return how structural and tuning edits fared. It has no rows if no code was edited."""
    rows = []
    for kind in ("structural", "tuning"):
        edits = [c for c in timeline.candidates if c.code and c.code.kind == kind]
        valid = sum(c.outcome != "invalid" for c in edits)
        won = [c for c in edits if c.outcome == "admitted"]
        rate = len(won) / len(edits) if edits else None
        rows.append((kind, len(edits), valid, len(won), rate, sum(c.gain or 0 for c in won)))
    columns = [("edits", ""), ("written", ","), ("valid", ","), ("admitted", ",")]
    columns += [("success rate", ".0%"), ("gain on validation", "+z.3f")]
    return Table("code-edits", columns, rows if any(row[1] for row in rows) else [])


def flagged(project: Project, timeline: Timeline) -> list[tuple[Candidate, list[str]]]:
    """Return the latest candidates that were flagged as cheats, each with its patch's lines."""
    cheats = [c for c in timeline.candidates if c.fault == "cheat"][-MOST_CHEATS:]
    return [(c, patch_lines(project, str(c.snapshot), CHEAT_CHARACTERS)) for c in cheats]


def patch_lines(project: Project, snapshot: str, characters: int) -> list[str]:
    """Return the lines of a snapshot's patch to its parent, trimmed to `characters`."""
    patch = project.snapshots.patch(f"{snapshot}^", snapshot).decode(errors="replace")
    return trim(patch, characters).rstrip("\n").split("\n")
